"""The decoder's forward pass and beam search."""
