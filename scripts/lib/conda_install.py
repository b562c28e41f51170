"""Installs one conda-forge package with its dependencies: conda_install.py SPEC PREFIX CACHE."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def create(spec: str, prefix: Path, cache: Path) -> None:
    records = await solve(
        ["conda-forge"],
        [spec],
        gateway=Gateway(cache_dir=cache / "repodata"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
    # The library's threads can still call into the interpreter while it shuts down.
    os._exit(0)
