"""`cuprobe.load`: a tuned kernel as a function of PyTorch's or CuPy's arrays."""

from __future__ import annotations

import ctypes
import operator
import re
import struct
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _arguments, _native
from ._errors import Error, bad_param, bare, error_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import Options

_Arg = Mapping[str, Any]

# What NumPy and PyTorch call each type of a spec, where that differs.
_DTYPES = {"int": "int32", "unsigned": "uint32", "half": "float16", "float": "float32"}
_DTYPES |= {"double": "float64"}
_REALS: dict[str, Any] = {"float32": ctypes.c_float, "float64": ctypes.c_double}


def _half_bits(value: float) -> int:
    return int.from_bytes(struct.pack("<e", value), "little")


def _bfloat16_bits(value: float) -> int:
    """Rounded to the nearest, and to even from a tie."""
    bits = int.from_bytes(struct.pack("<f", value), "little")
    return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16


def _whole(name: str, dtype: str, size: int) -> Callable[[Any], int]:
    """ctypes would wrap a number that does not fit."""
    half = 1 << (8 * size - 1)
    least, end = (-half, half) if dtype.startswith("int") else (0, 2 * half)

    def check(value: Any) -> int:
        whole = operator.index(value)
        if not least <= whole < end:
            raise bad_param(f"{name} is {whole}, which is no {dtype}", "pass a smaller number")
        return whole

    return check


def _struct(name: str, size: int) -> Callable[[Any], bytes]:
    def check(value: Any) -> bytes:
        data = memoryview(value).tobytes()
        if len(data) != size:
            raise bad_param(f"{name} has {len(data)} bytes", f"pass a struct of {size}")
        return data

    return check


def _scalar(arg: _Arg) -> tuple[Any, Callable[[Any], Any]]:
    """Its type for ctypes, and how a value becomes that."""
    dtype = _DTYPES.get(arg["data_type"], str(arg["data_type"]))
    if arg["kind"] == "struct":
        return ctypes.c_char_p, _struct(arg["name"], arg["bytes"])
    if dtype in _REALS:
        return _REALS[dtype], float
    if dtype == "bool":
        return ctypes.c_bool, bool
    if dtype in ("float16", "bfloat16"):
        return ctypes.c_uint16, _half_bits if dtype == "float16" else _bfloat16_bits
    return getattr(ctypes, f"c_{dtype}"), _whole(arg["name"], dtype, arg["bytes"])


class _Buffer:
    """A parameter that takes an array."""

    def __init__(self, arg: _Arg) -> None:
        self.name: str = arg["name"]
        self.dtype: str | None = _DTYPES.get(arg["data_type"], arg["data_type"])
        self.known_dtypes: set[Any] = set()

    def check_type(self, dtype: Any) -> None:
        name = _arguments.element_type(dtype)
        # Bytes stand for any type, and the bits of an integer serve with or without a sign.
        if self.dtype not in (None, "uint8") and name.lstrip("u") != str(self.dtype).lstrip("u"):
            raise bad_param(f"{self.name} is of {name}", f"it was tuned for {self.dtype}")
        self.known_dtypes.add(dtype)

    def address(self, array: Any) -> tuple[int, int]:
        """With the number of its device."""
        if hasattr(array, "data_ptr"):
            address, is_contiguous = array.data_ptr(), array.is_contiguous()
            device = array.get_device() if array.is_cuda else -1
        elif hasattr(array, "get") and hasattr(array, "device"):
            address, is_contiguous = array.data.ptr, array.flags.c_contiguous
            device = array.data.device_id
        else:
            device = -1
        if device < 0:
            raise bad_param(f"{self.name} is not on a GPU", "pass an array of PyTorch or CuPy")
        if array.dtype not in self.known_dtypes:
            self.check_type(array.dtype)
        if not is_contiguous:
            raise bad_param(f"{self.name} is not contiguous", "pass a contiguous copy")
        return address, device


def _failure(message: bytes) -> Error:
    text = message.decode(errors="replace")
    code, fix = "bad-param", "pass what the kernel was tuned with"
    if "not tuned for" in text or text.startswith("no winner"):
        code, fix = "not-tuned", "add a winner to the tuned file, with save="
    elif "no driver" in text:
        code, fix = "no-driver", "run `cuprobe doctor`"
    elif text.startswith("cu") and " gave " in text:
        code, fix = "variant-failed", "`cuprobe explain` knows CUDA's errors"
    return error_of({"code": code, "message": text, "fix": fix})


class TunedKernel:
    """Launches the winner for the arrays' GPU and the nearest size, on the current stream.

    It takes the kernel's arguments, less the scalars that depend on the point. A name of the size
    that is no argument is a keyword. Buffers must be as large as that size needs.
    """

    def __init__(self, library: ctypes.CDLL, signature: Mapping[str, Any]) -> None:
        args = [arg for arg in signature["args"] if arg["kind"] != "tuned"]
        self.name: str = signature["kernel"]
        self._library, self._names = library, [arg["name"] for arg in args]
        self._sizes: list[str] = signature["sizes"]
        self._constants: list[str] = signature["constants"]
        self._buffers: list[tuple[int, _Buffer]] = []
        self._scalars: list[tuple[int, Callable[[Any], Any]]] = []
        types: list[Any] = []
        sizes = [{"name": it, "kind": "", "data_type": "int64", "bytes": 8} for it in self._sizes]
        for at, arg in enumerate(args + sizes):
            if arg["kind"] in ("buffer", "input"):
                self._buffers.append((at, _Buffer(arg)))
                types.append(ctypes.c_void_p)
            else:
                own, convert = _scalar(arg)
                self._scalars.append((at, convert))
                types.append(own)
        self._launch = library[f"launch_{self.name}"]
        self._launch.argtypes, self._launch.restype = [*types, ctypes.c_void_p], ctypes.c_char_p

    def __repr__(self) -> str:
        names = [*self._names, *(f"{name}=" for name in self._sizes)]
        return f"{self.name}({', '.join(names)})"

    def __call__(self, *args: Any, stream: Any = None, **size: int) -> None:
        if len(args) != len(self._names) or sorted(size) != self._sizes:
            raise TypeError(f"call it as {self!r}")
        values: list[Any] = [*args, *map(size.get, self._sizes)]
        for at, convert in self._scalars:
            values[at] = convert(values[at])
        array: Any = None
        device = -1
        for at, buffer in self._buffers:
            if values[at] is None and buffer.dtype is None:
                continue
            address, own = buffer.address(values[at])
            if own != device and array is not None:
                raise bad_param("the arrays are on different GPUs", "move them to one")
            array, device, values[at] = values[at], own, address
        if stream is not None:
            stream = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
        if array is None:
            error = self._launch(*values, stream)
        elif hasattr(array, "data_ptr"):
            error = self._on_torch(values, device, stream)
        else:
            error = self._on_cupy(values, array.device, stream)
        if error:
            raise _failure(error)

    def _on_torch(self, values: list[Any], device: int, stream: int | None) -> Any:
        torch = sys.modules["torch"]
        if stream is None:
            # The public way takes longer than all the rest of a call.
            raw = getattr(torch._C, "_cuda_getCurrentRawStream", None)
            stream = raw(device) if raw else torch.cuda.current_stream(device).cuda_stream
        if device == torch.cuda.current_device():
            return self._launch(*values, stream)
        with torch.cuda.device(device):
            return self._launch(*values, stream)

    def _on_cupy(self, values: list[Any], device: Any, stream: int | None) -> Any:
        with device:
            if stream is None:
                stream = sys.modules["cupy"].cuda.get_current_stream().ptr
            return self._launch(*values, stream)

    def set_constant(self, name: str, array: Any) -> None:
        """Copies an array into a variable that the kernel was tuned with, on the current GPU."""
        if name not in self._constants:
            raise bad_param(f"{self.name} has no constant {name}", f"it has {self._constants}")
        function = self._library[f"set_{self.name}_{re.sub('[^0-9A-Za-z]', '_', name)}"]
        function.argtypes, function.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_char_p
        _, data = _arguments.array_bytes(array, is_argument=True)
        if error := function(data, len(data)):
            raise _failure(error)


def load(
    file: str | PathLike[str],
    kernel: str | None = None,
    *,
    flags: Sequence[str] = (),
    **options: Unpack[Options],
) -> TunedKernel:
    """A kernel of a tuned file, as a function. It is code, and runs in this process.

    The first load compiles the winners with nvcc, and later ones find them in the cache. `flags`
    are those that gave macros their values, which a tuned file does not keep.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        path = Path(directory, "winners.dll" if sys.platform == "win32" else "winners.so")
        kernels = bare(_native.dispatch(file, (kernel, {}), flags, None, path, options), "kernels")
        if len(kernels) > 1:
            names = ", ".join(one["kernel"] for one in kernels)
            raise bad_param(f"{file} has several kernels", f"name one of {names}")
        return TunedKernel(ctypes.CDLL(str(path)), kernels[0])
