"""Answers questions about a CUDA machine by compiling and running small probes.

All contact with the GPU is in child processes, so CUDA is never initialised in this one. Only a
kernel from `load` runs here.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from . import _native, _sweep, results
from ._errors import CuprobeWarning, Error, bare
from ._launch import TunedKernel, load
from ._parse import parse
from ._tune import tune

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "CuprobeWarning",
    "Error",
    "KernelHardwareInfo",
    "Options",
    "TunedKernel",
    "devices",
    "doctor",
    "emit",
    "explain",
    "features",
    "gencode",
    "inspect",
    "kernel",
    "load",
    "measure",
    "occupancy",
    "results",
    "run",
    "sm_count",
    "toolkits",
    "tune",
    "tuned",
]
__version__ = _native.VERSION

_Path = str | PathLike[str]
_Param = bool | int | float | str
_Format = Literal["nvcc", "env", "make", "cmake", "c", "rust", "torch", "cmake-package", "dispatch"]


class Options(TypedDict, total=False):
    """The keywords that every function takes. Each means what the command's flag does."""

    device: int | str | None
    arch: int | str | Sequence[int | str] | None
    gpu: str | Sequence[str] | None
    snapshot: _Path | None
    driver: str | None
    pick: Literal["min", "max"] | None
    via: Literal["auto", "nvcc", "driver", "runtime", "nvml", "os"]
    launcher: str | None
    nvcc: _Path | None
    ccbin: _Path | None
    timeout: float | None
    compile_timeout: float | None
    jobs: int | None
    refresh: bool
    no_cache: bool
    specific: bool
    fallback_arch: int | str | Sequence[int | str] | None
    fallback_gpu: str | None
    allow_stale: bool
    compile_only: bool
    strict: bool
    only: str | Sequence[str] | None
    exclude: str | Sequence[str] | None


@dataclass
class KernelHardwareInfo:
    """The CUTLASS-style helper, except that it raises `Error` instead of returning -1."""

    device_id: int = 0
    sm_count: int = 0

    @staticmethod
    def query_device_multiprocessor_count(device_id: int = 0, arch: str = "90a") -> int:
        """The SM count of a device, even if it cannot run `arch`."""
        return int(json.loads(_native.sm_count({"device": device_id, "arch": arch}))["sm_count"])


def sm_count(**options: Unpack[Options]) -> int:
    """The number of SMs of the chosen GPU, or of device 0."""
    return int(bare(_native.sm_count(options), "sm_count"))


def devices(**options: Unpack[Options]) -> results.Inventory:
    """Every visible GPU, or the chosen ones."""
    return parse(results.Inventory, json.loads(_native.devices(options)))


def toolkits(**options: Unpack[Options]) -> results.Toolkits:
    """Every nvcc that can be found."""
    return parse(results.Toolkits, json.loads(_native.toolkits(options)))


def doctor(
    file: _Path | None = None,
    *more_files: _Path,
    flags: Sequence[str] = (),
    consumers: Sequence[str] = (),
    python: _Path | None = None,
    **options: Unpack[Options],
) -> results.Report:
    """Builds and runs real programs, and reports on each step.

    It also builds your files together with `flags`, and builds as `consumers` such as "pytorch"
    would. The consumer "python" checks the CUDA packages of `python`, or else of this interpreter.
    """
    if python is None and "python" in consumers:
        python = sys.executable
    files = more_files if file is None else (file, *more_files)
    report = _native.doctor(files, flags, consumers, python, options)
    return parse(results.Report, json.loads(report))


def features(**options: Unpack[Options]) -> results.Features:
    """What each target supports, by assembling each instruction and, on a GPU, running it."""
    return parse(results.Features, json.loads(_native.features(options)))


def explain(text: str, **options: Unpack[Options]) -> results.Explanations:
    """The errors in a message or a log, or what a name or number means. Raises if there is none."""
    return parse(results.Explanations, json.loads(_native.explain(text, options)))


def gencode(**options: Unpack[Options]) -> list[str]:
    """The targets as flags for nvcc."""
    return list(bare(_native.gencode(options), "flags"))


def _torch_dir() -> str | None:
    """Where this interpreter's PyTorch is, which need not be that of the one on PATH."""
    from importlib.util import find_spec

    spec = find_spec("torch")
    return next(iter(spec.submodule_search_locations or ()), None) if spec else None


def emit(
    format: _Format = "nvcc",
    *,
    output: _Path | None = None,
    tuned: _Path | None = None,
    kernel: str | None = None,
    size: Mapping[str, int] | None = None,
    flags: Sequence[str] = (),
    toolkit_only: bool = False,
    **options: Unpack[Options],
) -> str:
    """The targets and constants as the text of a file, which `output` gets too if it would change.

    The formats "nvcc" and "torch" are one value, and come with no end of line.
    """
    choice = (kernel, dict(size or {}))
    if format == "dispatch" and tuned is not None:
        return str(bare(_native.dispatch(tuned, choice, flags, output, None, options), "text"))
    if format == "dispatch" or flags or (tuned is None and (kernel or size)):
        raise TypeError('"dispatch", kernel= and size= need tuned=, and only "dispatch" has flags=')
    torch_dir = _torch_dir() if format == "torch" else None
    answer = _native.emit(format, output, tuned, choice, toolkit_only, torch_dir, options)
    text = str(bare(answer, "text"))
    return text.rstrip() if format in ("nvcc", "torch") else text


def run(
    file: _Path | None = None,
    *,
    text: str | None = None,
    params: Mapping[str, _Param] | None = None,
    sweep: Mapping[str, Iterable[_Param]] | None = None,
    flags: Sequence[str] = (),
    kernel: _Path | None = None,
    instantiate: str | Sequence[str] = (),
    where: str | Sequence[str] = (),
    points: _Path | Iterable[Mapping[str, _Param]] | None = None,
    log: _Path | None = None,
    shard: str | None = None,
    budget: float | None = None,
    evaluations: int | None = None,
    seed: int = 0,
    min: str | None = None,
    max: str | None = None,
    save: _Path | None = None,
    on_run: Callable[[results.Run], object] | None = None,
    **options: Unpack[Options],
) -> results.Sweep:
    """Compiles and runs a probe at each point. It is code, and runs with your rights.

    `on_run` gets each run as it finishes, on another thread. If the sweep ends in an exception,
    such as `KeyboardInterrupt`, that has the finished runs as its attribute `runs`.
    """
    source = (file, text, dict(params or {}), dict(sweep or {}), flags)
    fields = {
        "kernel": kernel,
        "instantiate": instantiate,
        "where": where,
        "points": points,
        "log": log,
        "shard": shard,
        "budget": budget,
        "evaluations": evaluations,
        "seed": seed,
        "min": min,
        "max": max,
        "save": save,
    }
    return _sweep.run(source, fields, options, on_run)


def tuned(
    file: _Path,
    kernel: str | None = None,
    size: Mapping[str, int] | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """The parameters that a tuned file has for the chosen GPU."""
    return dict(bare(_native.tuned(file, (kernel, dict(size or {})), options), "tuned")["params"])


def occupancy(
    registers: int,
    block: int | None = None,
    *,
    static_smem_bytes: int = 0,
    dynamic_smem_bytes: int = 0,
    barriers: int = 1,
    carveout_percent: int | None = None,
    tiles: int | None = None,
    sm_margin: int = 0,
    cluster: int | None = None,
    **options: Unpack[Options],
) -> results.Occupancies:
    """Blocks per SM, the grid and waves. Without `block`, it recommends a size."""
    shape = {
        "registers": registers,
        "block": block,
        "static_smem_bytes": static_smem_bytes,
        "dynamic_smem_bytes": dynamic_smem_bytes,
        "barriers": barriers,
        "carveout_percent": carveout_percent,
        "tiles": tiles,
        "sm_margin": sm_margin,
        "cluster": cluster,
    }
    return parse(results.Occupancies, json.loads(_native.occupancy(shape, options)))


def kernel(
    file: _Path | Sequence[_Path] | None = None,
    *,
    text: str | None = None,
    params: Mapping[str, _Param] | None = None,
    sweep: Mapping[str, Iterable[_Param]] | None = None,
    flags: Sequence[str] = (),
    instantiate: str | Sequence[str] = (),
    filter: str | None = None,
    where: str | Sequence[str] = (),
    require: str | Sequence[str] = (),
    baseline: _Path | None = None,
    block: int | str | None = None,
    dynamic_smem_bytes: int | str | None = None,
    carveout_percent: int | None = None,
    tiles: int | str | None = None,
    grid: int | str | None = None,
    sm_margin: int = 0,
    cluster: int | None = None,
    **options: Unpack[Options],
) -> results.Kernels:
    """Each kernel's needs and launch, with no GPU. A string for a number is an expression.

    A file is a source, a compile_commands.json, or anything that `inspect` reads.
    """
    files = (
        list(file) if isinstance(file, Sequence) and not isinstance(file, str | bytes) else [file]
    )
    source = (None, text, dict(params or {}), dict(sweep or {}), flags)
    shape = {
        "instantiate": instantiate,
        "filter": filter,
        "where": where,
        "require": require,
        "baseline": baseline,
        "grid": grid,
        "block": block,
        "dynamic_smem_bytes": dynamic_smem_bytes,
        "carveout_percent": carveout_percent,
        "tiles": tiles,
        "sm_margin": sm_margin,
        "cluster": cluster,
    }
    answer = _native.kernel(files, source, shape, options)
    return parse(results.Kernels, json.loads(answer))


def inspect(
    *paths: _Path, require: Literal["native"] | None = None, **options: Unpack[Options]
) -> results.Inspection:
    """The GPU code in built files, wheels and directories, and whether each GPU runs it."""
    answer = _native.inspect(paths, {**options, "require": require})
    return parse(results.Inspection, json.loads(answer))


def measure(
    *names: str, html: _Path | None = None, **options: Unpack[Options]
) -> results.Measurements:
    """What a GPU really delivers: all figures, or those named, such as "tensor"."""
    return parse(results.Measurements, json.loads(_native.measure(names, html, options)))
