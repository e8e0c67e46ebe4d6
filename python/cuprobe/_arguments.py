"""Turns Python's values into the arguments of a kernel, as the library takes them."""

import copy
import ctypes
import inspect
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from ._errors import bad_param

Size = Mapping[str, int]
Fields = dict[str, Any]

_KEYS = {"name", "type", "value", "bytes", "len", "fill", "range", "file", "expect", "check"}
_PARTS_OF_COMPLEX = {"complex64": "float32", "complex128": "float64"}


@dataclass
class Function:
    """A function of a dict that gives plain numbers. The library reads `names`."""

    call: Callable[[Fields], Any]
    names: list[str]

    def __call__(self, values: Fields) -> Any:
        return _plain(self.call(values))


class _SizeValue(int):
    """Shows which arguments are a size itself, even if two of its names have the same value."""

    name: str


def by_name(function: Callable[..., Any], names: Collection[str]) -> Function:
    """`function` takes some of `names` as its parameters, or else one dict with all of them."""
    parameters = list(inspect.signature(function).parameters.values())
    wanted = [one.name for one in parameters if one.default is one.empty]
    if any(one.kind is one.VAR_KEYWORD for one in parameters):
        return Function(lambda values: function(**values), list(names))
    if unknown := [name for name in wanted if name not in names]:
        if len(wanted) == 1:
            return Function(function, list(names))
        raise bad_param(f"a function takes {unknown[0]}", f"there are {', '.join(names)}")
    taken = [one.name for one in parameters if one.name in names]
    return Function(lambda values: function(**{name: values[name] for name in taken}), taken)


def formula(value: Any, names: Collection[str]) -> Any:
    """An expression, or a `Function`."""
    if callable(value):
        return by_name(value, names)
    if isinstance(value, list | tuple):
        return ", ".join(str(_plain(item)) for item in value)
    if isinstance(value := _plain(value), bool):
        return str(int(value))
    return None if value is None else str(value)


def _size_name(values: Sequence[Any], sizes: Sequence[Size]) -> str | None:
    """The name of the size that has these values, if that is plain."""
    if not all(isinstance(value, int) and not isinstance(value, bool) for value in values):
        return None
    names = [name for name in sizes[0] if [size[name] for size in sizes] == values]
    own = getattr(values[0], "name", None)
    return own if own in names else names[0] if len(names) == 1 else None


def _named(size: Size) -> Fields:
    values = {name: _SizeValue(value) for name, value in size.items()}
    for name, value in values.items():
        value.name = name
    return values


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.item() if hasattr(value, "item") else value


def element_type(dtype: Any) -> str:
    """What a spec calls the elements of an array of NumPy, PyTorch or CuPy."""
    name: str = getattr(dtype, "name", None) or str(dtype).removeprefix("torch.")
    return "uint8" if name.startswith(("void", "float8")) else _PARTS_OF_COMPLEX.get(name, name)


def array_bytes(array: Any, *, is_argument: bool) -> tuple[str, bytes]:
    """With the type of its elements."""
    if hasattr(array, "data_ptr"):
        is_contiguous, data = array.is_contiguous(), _torch_bytes(array)
    elif hasattr(array, "dtype") and hasattr(array, "tobytes"):
        is_contiguous, data = array.flags.c_contiguous, array.tobytes()
        if not array.dtype.isnative:
            raise bad_param("an array is big-endian", "convert it with astype")
    else:
        kinds = "an array, a number, an expression, bytes or a dict"
        raise bad_param(f"an argument cannot be a {type(array).__name__}", f"give {kinds}")
    # The kernel may or may not be meant to see it in the order that it has in memory.
    if is_argument and not is_contiguous:
        raise bad_param("an array is not contiguous", "copy it; for column-major data, pass its .T")
    return element_type(array.dtype), data


def _torch_bytes(tensor: Any) -> bytes:
    """NumPy need not be there, and has no bfloat16."""
    plain = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
    size = plain.numel() * plain.element_size()
    return bytes((ctypes.c_char * size).from_address(plain.data_ptr()))


def _fields(value: Any) -> Fields:
    """One argument at one size, with the keys that it has in a spec file, or with `data`."""
    if isinstance(value, Mapping):
        if unknown := set(value) - _KEYS:
            raise bad_param(f"an argument has no key {unknown.pop()}", f"there are {sorted(_KEYS)}")
        return dict(value)
    if isinstance(value, bytes | bytearray | ctypes.Structure):
        return {"bytes": bytes(value)}
    # NumPy's scalars have no length, and its arrays have one even with no dimensions.
    if (hasattr(value, "dtype") and not hasattr(value, "__len__")) or _is_record(value):
        is_number = (
            value.dtype.kind in "biuf" and math.isfinite(value) and abs(value.item()) < 2**63
        )
        if is_number:
            return {"type": value.dtype.name, "value": value.item()}
        return {"bytes": value.tobytes()}
    if isinstance(value, float) and not math.isfinite(value):
        raise bad_param(f"{value} needs a type", f"give it as numpy.float32('{value}')")
    if value is None or isinstance(value, bool | int | float | str) or callable(value):
        return {"value": 0 if value is None else value}
    return {"data": value}


def _is_record(value: Any) -> bool:
    return type(value).__name__ in ("void", "record")


def _data(values: Sequence[Any], *, is_argument: bool = True) -> Any:
    """A file's name, or an array for each size, or one for all."""
    if values[0] is None or isinstance(values[0], str | PathLike):
        return values[0]
    distinct = values[:1] if all(value is values[0] for value in values) else values
    return [array_bytes(value, is_argument=is_argument) for value in distinct]


def _merged(each: Sequence[Fields], sizes: Sequence[Size], names: Collection[str]) -> Fields:
    """One argument, from its fields at each size."""

    def column(key: str) -> list[Any]:
        return [fields.get(key) for fields in each]

    def by_size(key: str) -> Any:
        values = column(key)
        if name := _size_name(values, sizes):
            return name
        if callable(values[0]) or all(value == values[0] for value in values):
            return formula(values[0], names)
        own = list(sizes[0])
        return Function(lambda point: values[sizes.index({it: point[it] for it in own})], own)

    first = each[0]
    if any(fields.keys() != first.keys() for fields in each):
        raise bad_param("an argument is of another kind at another size", "give each size the same")
    structs = None if "bytes" not in first else [("uint8", bytes(it)) for it in column("bytes")]
    return {
        "name": first.get("name"),
        "type": first.get("type"),
        "value": by_size("value"),
        "bytes": structs,
        "len": by_size("len"),
        "fill": first.get("fill"),
        "range": first.get("range"),
        "data": _data(column("file" if "file" in first else "data")),
        "expect": _data(column("expect"), is_argument=False),
        "check": first.get("check", True),
    }


def _copied(value: Any) -> Any:
    return value.detach().clone() if hasattr(value, "data_ptr") else copy.copy(value)


def _position(key: Any, count: int, keyword: str) -> int:
    if not isinstance(key, int) or not 0 <= key < count:
        raise bad_param(f"{keyword} names {key!r}", f"name a position from 0 to {count - 1}")
    return key


def arguments(
    args: Any, expect: Any, scratch: Collection[int], sizes: Sequence[Size], names: Collection[str]
) -> list[Fields]:
    """`args` may be a function of the size, and `expect` one of the arguments."""
    by_size = []
    for size in sizes:
        values = list(by_name(args, size).call(_named(size)) if callable(args) else args)
        own = [_fields(value) for value in values]
        # It may work in place.
        expected = expect(*map(_copied, values)) if callable(expect) else expect or {}
        for key, array in expected.items():
            own[_position(key, len(own), "expect")]["expect"] = array
        for key in scratch:
            own[_position(key, len(own), "scratch")]["check"] = False
        by_size.append(own)
    if any(len(own) != len(by_size[0]) for own in by_size):
        raise bad_param("args has another length at another size", "give each size the same")
    return [_merged(each, sizes, names) for each in zip(*by_size, strict=True)]


def constants(given: Mapping[str, Any], sizes: Sequence[Size]) -> list[Fields]:
    def fields(name: str, value: Any) -> Fields:
        return {"name": name, **(_fields(value) if isinstance(value, Mapping) else {"data": value})}

    return [_merged([fields(name, value)], sizes, ()) for name, value in given.items()]
