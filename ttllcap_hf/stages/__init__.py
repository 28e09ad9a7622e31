"""The stages of captioning. `captioner.py` knows their order."""
