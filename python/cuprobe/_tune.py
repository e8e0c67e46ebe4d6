"""`cuprobe.tune`."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from . import _arguments, _native, results
from ._arguments import formula
from ._parse import parse

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import Options

_Path = str | PathLike[str]
_Formula = int | float | str | Sequence[int | str] | Callable[..., Any]


def _reference(given: str | Mapping[str, Any] | None, names: Collection[str]) -> Any:
    if given is None:
        return None
    fields = {"kernel": given} if isinstance(given, str) else dict(given)
    launch = {
        key: formula(fields.pop(key, None), names) for key in ("grid", "block", "dynamic_smem")
    }
    own = {"kernel": fields.pop("kernel"), "source": fields.pop("source", None), **launch}
    if fields:
        raise TypeError(f"reference has no key {next(iter(fields))!r}")
    return own


def tune(
    source: _Path | None = None,
    kernel: str | None = None,
    args: Sequence[Any] | Callable[..., Sequence[Any]] = (),
    space: Mapping[str, Any] | None = None,
    *,
    grid: _Formula | None = None,
    block: _Formula | None = None,
    dynamic_smem: _Formula | None = None,
    cluster: _Formula | None = None,
    where: str | Callable[..., Any] | Sequence[str | Callable[..., Any]] = (),
    sizes: Sequence[Mapping[str, int]] | None = None,
    flags: Sequence[str] = (),
    constants: Mapping[str, Any] | None = None,
    expect: Mapping[int, Any] | Callable[..., Mapping[int, Any]] | None = None,
    reference: str | Mapping[str, Any] | None = None,
    scratch: Collection[int] = (),
    rtol: float | None = None,
    atol: float | None = None,
    flops: _Formula | None = None,
    bytes: _Formula | None = None,
    warm_l2: bool = False,
    log: _Path | None = None,
    shard: str | None = None,
    budget: float | None = None,
    evaluations: int | None = None,
    seed: int = 0,
    save: _Path | None = None,
    html: _Path | None = None,
    replay: _Path | None = None,
    on_run: Callable[[results.TuneRun], object] | None = None,
    **options: Unpack[Options],
) -> results.Tuning:
    """Finds a kernel's fastest variant that is right. It is code, and runs with your rights.

    `source` is a file or its text or, with no `kernel`, a spec file. The arrays among `args` are
    copied, and stay as they are. `on_run` gets each run as it finishes, on another thread. An
    exception, such as `KeyboardInterrupt`, has the finished runs as its attribute `runs`.
    """
    fields: dict[str, object] = {"log": log, "shard": shard, "save": save, "html": html}
    fields |= {"budget": budget, "evaluations": evaluations, "seed": seed}
    if (source is None) == (replay is None) or (replay is not None and kernel is not None):
        raise TypeError("give either a source or replay=")
    spec: Any = source
    if kernel is not None:
        if grid is None:
            raise TypeError('give grid=, such as "ceil_div(n, BLOCK)" or "persistent"')
        swept = {name: it for name, it in (space or {}).items() if _is_list(it)}
        fixed = {name: it for name, it in (space or {}).items() if name not in swept}
        sizes = [dict(size) for size in ([{}] if sizes is None else sizes)]
        names = [*(space or {}), *(sizes[0] if sizes else ())]
        is_text = isinstance(source, str) and ("\n" in source or "__global__" in source)
        conditions = [where] if isinstance(where, str) or callable(where) else where
        formulas = {"grid": grid, "block": block, "dynamic_smem": dynamic_smem, "cluster": cluster}
        formulas |= {"flops": flops, "bytes": bytes}
        spec = {
            "probe": (*((None, source) if is_text else (source, None)), fixed, swept, flags),
            "kernel": kernel,
            "args": _arguments.arguments(args, expect, scratch, sizes, names) if sizes else [],
            "constants": _arguments.constants(constants or {}, sizes),
            "where": [formula(condition, names) for condition in conditions],
            "sizes": sizes,
            "reference": _reference(reference, names),
            "rtol": rtol,
            "atol": atol,
            "warm_l2": warm_l2,
            **{key: formula(value, names) for key, value in formulas.items()},
        }
    elif space or args or grid or block or where or sizes or flags or expect or reference:
        raise TypeError("give the kernel's name, or only a spec file and options")
    if replay is not None:
        return parse(results.Tuning, json.loads(_native.replay(replay, fields, options)))
    return _run(spec, fields, options, on_run)


def _is_list(values: Any) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str)


def _run(
    spec: Any,
    fields: Mapping[str, object],
    options: Mapping[str, object],
    on_run: Callable[[results.TuneRun], object] | None,
) -> results.Tuning:
    finished: list[str] = []

    def keep(text: str) -> None:
        finished.append(text)
        if on_run is not None:
            on_run(parse(results.TuneRun, json.loads(text)))

    try:
        return parse(results.Tuning, json.loads(_native.tune(spec, fields, options, keep)))
    except BaseException as stop:
        vars(stop)["runs"] = [parse(results.TuneRun, json.loads(text)) for text in finished]
        raise
