"""Reading captions and benchmarks."""
