#!/usr/bin/env python3
"""The `patchbay` command. In a checkout, `python manage.py X` is `patchbay X`."""

import gc
import sys
from pathlib import Path


def main() -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parent))
    # Looking for garbage, during the imports and at the exit, takes a fifth of a short command.
    gc.disable()
    from web.cli import run

    gc.freeze()
    gc.enable()
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
