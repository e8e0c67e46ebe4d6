"""Gathers a sweep's runs as they finish, so that an exception loses none of them."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import _native, results
from ._parse import parse


def _plain(value: Any) -> Any:
    """NumPy's numbers, as Python's."""
    if hasattr(value, "item"):
        return value.item()
    raise TypeError(f"a parameter cannot be {value!r}")


@contextmanager
def _as_file(points: Any) -> Iterator[Any]:
    if points is None or isinstance(points, str | PathLike):
        yield points
        return
    with TemporaryDirectory() as directory:
        path = Path(directory, "points")
        with path.open("w") as file:
            file.writelines(json.dumps(dict(point), default=_plain) + "\n" for point in points)
        yield path


def run(
    source: tuple[object, ...],
    fields: Mapping[str, object],
    options: Mapping[str, object],
    on_run: Callable[[results.Run], object] | None,
) -> results.Sweep:
    runs: dict[int, results.Run] = {}

    def keep(position: int, text: str) -> None:
        runs[position] = parse(results.Run, json.loads(text))
        if on_run is not None:
            on_run(runs[position])

    try:
        with _as_file(fields["points"]) as points:
            summary = json.loads(_native.run(source, {**fields, "points": points}, options, keep))
    except BaseException as stop:
        vars(stop)["runs"] = [runs[position] for position in sorted(runs)]
        raise
    positions = sorted(runs)
    return results.Sweep(
        runs=[runs[position] for position in positions],
        warnings=parse(list[results.Warning], summary["warnings"]),
        best=None if summary["best"] is None else positions.index(summary["best"]),
        left=summary["left"],
    )
