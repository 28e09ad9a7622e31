"""`ttllcap train`, for `accelerate launch`."""

import sys

from ttllcap_hf.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
