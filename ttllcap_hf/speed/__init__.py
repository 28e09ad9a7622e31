"""Running the models faster on a CPU, and choosing their precision."""
