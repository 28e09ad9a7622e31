"""Captioning a folder, and the formats that its captions are written in."""
