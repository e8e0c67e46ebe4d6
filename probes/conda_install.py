"""Installs packages of conda-forge with the conda project's library, py-rattler.

Usage: conda_install.py DIRECTORY SPEC...
"""

from __future__ import annotations

import asyncio
import importlib
import os
import sys
from pathlib import Path


async def install(directory: str, specs: list[str]) -> None:
    # pip has just put it there, and it is no part of any environment.
    sys.path.insert(0, os.path.abspath("site"))
    rattler = importlib.import_module("rattler")
    alias = os.environ.get("CONDA_CHANNEL_ALIAS")
    channel = f"{alias.rstrip('/')}/conda-forge" if alias else "conda-forge"
    cache = Path("cache").absolute()
    print("Solving", *specs)
    # Without `__cuda`, the packages do not depend on this machine's driver.
    machine = [it for it in rattler.VirtualPackage.detect() if "cuda" not in str(it).lower()]
    gateway = rattler.Gateway(cache_dir=cache / "index")
    records = await rattler.solve([channel], specs, gateway=gateway, virtual_packages=machine)
    megabytes = sum(record.size or 0 for record in records) // 1_000_000
    print(f"Downloading {len(records)} packages ({megabytes} MB)")
    await rattler.install(
        records,
        directory,
        cache_dir=cache / "packages",
        execute_link_scripts=False,
        show_progress=False,
    )


try:
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
    status = 0
except Exception as error:
    print("error:", error, file=sys.stderr)
    status = 1
# The library's threads can crash an interpreter that is shutting down.
os._exit(status)
