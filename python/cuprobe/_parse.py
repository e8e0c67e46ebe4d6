"""Makes result types of the library's JSON."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Generic, TypeVar, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


def parse(kind: type[T], value: Any) -> T:
    origin, args = get_origin(kind), get_args(kind)
    if value is not None and origin is UnionType:
        value = parse(args[0], value)
    elif origin is list:
        value = [parse(args[0], item) for item in value]
    elif origin is dict:
        value = {name: parse(args[1], item) for name, item in value.items()}
    elif is_dataclass(kind):
        value = kind(**{name: parse(hint, value.get(name)) for name, hint in _hints(kind).items()})
    return cast(T, value)


class Listing(Generic[T]):
    """A result that can be used as the list in its first field."""

    def _items(self) -> list[T]:
        return cast(list[T], getattr(self, fields(cast(Any, self))[0].name))

    def __iter__(self) -> Iterator[T]:
        return iter(self._items())

    def __len__(self) -> int:
        return len(self._items())

    def __getitem__(self, index: int) -> T:
        return self._items()[index]
