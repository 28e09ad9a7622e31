"""Saving, loading and uploading a checkpoint, and its format versions."""
