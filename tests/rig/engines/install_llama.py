"""Install conda-forge's CPU build of llama.cpp into a folder: install_llama.py FOLDER CACHE"""

import asyncio
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve

WANTED = "llama.cpp ==9222 cpu*"


async def main(folder: Path, cache: Path) -> None:
    gateway = Gateway(cache_dir=cache / "index")
    packages = await solve(
        ["conda-forge"], [WANTED], gateway, virtual_packages=VirtualPackage.detect()
    )
    await install(packages, folder, cache / "packages", show_progress=False)


asyncio.run(main(*map(Path, sys.argv[1:])))
