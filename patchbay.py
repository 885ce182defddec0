"""Gives a checkout the name that the wheel has, so that `patchbay.manage` imports in an editable
install too.
"""

from pathlib import Path

__path__ = [str(Path(__file__).parent)]
