"""Describes this Python and its packages in a JSON file. It imports none of them.

Usage: python_packages.py OUTPUT
"""

from __future__ import annotations

import csv
import json
import os
import re
import sys
from importlib import metadata

LIBRARY = re.compile(r"\.so(\.\d+)*$")


def libraries(package: metadata.Distribution) -> list[dict[str, object]]:
    """The shared libraries that the installer recorded, whether or not they are still there."""
    lines = (package.read_text("RECORD") or "").splitlines()
    rows = csv.reader(line for line in lines if ".so" in line)
    return [
        {
            "path": os.path.normpath(str(package.locate_file(row[0]))),
            "top": row[0].split("/")[0].split(".")[0],
            "bytes": int(row[2]) if row[2].isdigit() else None,
        }
        for row in rows
        if len(row) == 3 and LIBRARY.search(row[0])
    ]


def packages() -> list[dict[str, object]]:
    found: dict[str, dict[str, object]] = {}
    for package in metadata.distributions():
        # An interrupted install can leave a folder with no metadata.
        if not (package.read_text("METADATA") or package.read_text("PKG-INFO")):
            continue
        fields = package.metadata
        name = re.sub(r"[-_.]+", "-", fields["Name"] or "").lower()
        # The first on the search path is the one that gets imported.
        if name and name not in found:
            found[name] = {
                "name": name,
                "version": fields["Version"] or "",
                "installer": (package.read_text("INSTALLER") or "").strip(),
                "requires": fields.get_all("Requires-Dist") or [],
                "libraries": libraries(package),
            }
    return list(found.values())


with open(sys.argv[1], "w", encoding="utf-8") as output:
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    own = {"executable": sys.executable, "prefix": sys.prefix, "version": version}
    json.dump({**own, "packages": packages()}, output)
