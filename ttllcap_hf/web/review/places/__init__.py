"""Where a folder's captions are kept: in sidecars, or in one file."""
