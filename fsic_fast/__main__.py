"""``python -m fsic_fast``."""

import sys

from fsic_fast._cli._main import main

if __name__ == "__main__":
    sys.exit(main())
