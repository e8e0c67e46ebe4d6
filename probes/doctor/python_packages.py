"""Describes this Python and its packages in a JSON file. It imports none of them.

Usage: python_packages.py OUTPUT
"""

from __future__ import annotations

import csv
import json
import os
import re
import sys
import sysconfig
from email.parser import HeaderParser
from importlib.util import find_spec
from pathlib import Path

LIBRARY = re.compile(r"\.so(\.\d+)*$")


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def recorded_libraries(info: Path, record: str) -> list[dict[str, object]]:
    """The shared libraries that the installer recorded, whether or not they are still there."""
    rows = csv.reader(line for line in record.splitlines() if ".so" in line)
    return [
        {
            "path": os.path.normpath(info.parent / row[0]),
            "top": row[0].split("/")[0].split(".")[0],
            "bytes": int(row[2]) if row[2].isdigit() else None,
        }
        for row in rows
        if len(row) == 3 and LIBRARY.search(row[0])
    ]


def found_libraries(info: Path, name: str) -> list[dict[str, object]]:
    """The shared libraries of an editable install, or of a package with no record."""
    libraries: list[dict[str, object]] = []
    for top in read(info / "top_level.txt").split() or [name.replace("-", "_")]:
        spec = find_spec(top) if top.isidentifier() and top != "__main__" else None
        if spec is None:
            continue
        paths = [Path(spec.origin or "")]
        for folder in spec.submodule_search_locations or []:
            paths.extend(Path(folder).rglob("*.so*"))
        for path in paths:
            if LIBRARY.search(path.name) and path.is_file():
                libraries.append({"path": str(path), "top": top, "bytes": path.stat().st_size})
    return libraries


def origin(info: Path) -> dict[str, object] | None:
    """Where it came from, unless that is an index."""
    try:
        direct = json.loads(read(info / "direct_url.json"))
    except ValueError:
        return None
    url = direct["url"]
    if "vcs_info" in direct:
        url = f"{direct['vcs_info']['vcs']}+{url}@{direct['vcs_info']['commit_id']}"
    if "subdirectory" in direct:
        url += f"#subdirectory={direct['subdirectory']}"
    return {"url": url, "is_editable": direct.get("dir_info", {}).get("editable", False)}


def describe(info: Path) -> dict[str, object]:
    fields = HeaderParser().parsestr(read(info / "METADATA") or read(info / "PKG-INFO"))
    name = re.sub(r"[-_.]+", "-", fields["Name"] or "").lower()
    record, source = read(info / "RECORD"), origin(info)
    libraries = recorded_libraries(info, record)
    if not libraries and (not record.strip() or (source and source["is_editable"])):
        libraries = found_libraries(info, name)
    installer = read(info / "INSTALLER").strip()
    return {
        "name": name,
        "version": fields["Version"] or "",
        "installer": installer,
        # conda's packages name the folder in which they were built.
        "origin": None if installer == "conda" else source,
        "site": str(info.parent),
        "requires": fields.get_all("Requires-Dist") or [],
        "libraries": libraries,
    }


def packages() -> list[dict[str, object]]:
    found: dict[object, dict[str, object]] = {}
    for folder in sys.path:
        # An interrupted install leaves folders that start with `~`, or have no metadata.
        for info in sorted(Path(folder).glob("[!~]*.*-info")):
            package = describe(info)
            # The first on the search path is the one that gets imported.
            if package["name"]:
                found.setdefault(package["name"], package)
    return list(found.values())


def is_managed() -> bool:
    """Whether pip refuses to install here unless it is told to."""
    marker = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED")
    return sys.prefix == sys.base_prefix and marker.is_file()


with open(sys.argv[1], "w", encoding="utf-8") as output:
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    own = {"executable": sys.executable, "prefix": sys.prefix, "version": version}
    json.dump({**own, "is_managed": is_managed(), "packages": packages()}, output)
