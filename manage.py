#!/usr/bin/env python3
"""The `patchbay` command. In a checkout, `python manage.py X` is `patchbay X`."""

import sys
from pathlib import Path


def main() -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parent))
    from web.cli import run

    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
