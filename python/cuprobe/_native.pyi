from collections.abc import Callable, Mapping, Sequence
from os import PathLike

__all__ = [
    "VERSION",
    "devices",
    "dispatch",
    "doctor",
    "emit",
    "explain",
    "features",
    "gencode",
    "inspect",
    "kernel",
    "main",
    "measure",
    "occupancy",
    "replay",
    "run",
    "sm_count",
    "toolkits",
    "tune",
    "tuned",
]

_Fields = Mapping[str, object]
_Choice = tuple[str | None, Mapping[str, int]]

VERSION: str

def main(args: Sequence[str]) -> int: ...
def sm_count(options: _Fields) -> str: ...
def devices(options: _Fields) -> str: ...
def toolkits(options: _Fields) -> str: ...
def doctor(
    files: Sequence[str | PathLike[str]],
    flags: Sequence[str],
    consumers: Sequence[str],
    python: str | PathLike[str] | None,
    options: _Fields,
) -> str: ...
def features(options: _Fields) -> str: ...
def gencode(options: _Fields) -> str: ...
def emit(
    format: str,
    output: str | PathLike[str] | None,
    tuned: str | PathLike[str] | None,
    choice: _Choice,
    toolkit_only: bool,
    torch_dir: str | None,
    options: _Fields,
) -> str: ...
def run(
    source: tuple[object, ...],
    fields: _Fields,
    options: _Fields,
    on_run: Callable[[int, str], None],
) -> str: ...
def tune(spec: object, fields: _Fields, options: _Fields, on_run: Callable[[str], None]) -> str: ...
def explain(text: str, options: _Fields) -> str: ...
def tuned(file: str | PathLike[str], choice: _Choice, options: _Fields) -> str: ...
def replay(file: str | PathLike[str], fields: _Fields, options: _Fields) -> str: ...
def dispatch(
    file: str | PathLike[str],
    choice: _Choice,
    flags: Sequence[str],
    output: str | PathLike[str] | None,
    library: str | PathLike[str] | None,
    options: _Fields,
) -> str: ...
def occupancy(shape: _Fields, options: _Fields) -> str: ...
def kernel(
    files: Sequence[object], source: tuple[object, ...], shape: _Fields, options: _Fields
) -> str: ...
def inspect(paths: Sequence[str | PathLike[str]], options: _Fields) -> str: ...
def measure(names: Sequence[str], html: str | PathLike[str] | None, options: _Fields) -> str: ...
