"""`ttllcap evaluate`. Its name hides Hugging Face's `evaluate`, so when imported it puts that library in its place."""

import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    from ttllcap_hf.cli import main

    sys.exit(main(["evaluate", *sys.argv[1:]]))

search_path = sys.path[:]
sys.path[:] = [entry for entry in search_path if Path(entry).resolve() != Path(__file__).resolve().parent]
try:
    del sys.modules["evaluate"]
    import_module("evaluate")
finally:
    sys.path[:] = search_path
