"""Finding photos, and loading them as upright RGB."""
