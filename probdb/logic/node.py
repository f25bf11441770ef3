"""Immutable, interned nodes: equal nodes are one object, so sharing is found and compared for free."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import MISSING, FrozenInstanceError, dataclass, fields
from functools import wraps
from typing import Any, ClassVar, Self, TypeVar, cast, dataclass_transform
from weakref import WeakValueDictionary

from probdb.logic.graphs import post_order

N = TypeVar("N", bound="Node")
R = TypeVar("R")

_INTERNED: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
_LOCK = threading.Lock()


@dataclass_transform(frozen_default=True, eq_default=False)
class Node:
    """Subclasses are frozen dataclasses whose fields are hashable."""

    field_names: ClassVar[tuple[str, ...]]
    _defaults: ClassVar[dict[str, Any]]
    identity: ClassVar[Callable[..., tuple[Any, ...]] | None] = None  # what to compare in place of the fields

    def __init_subclass__(cls) -> None:
        # Making up a docstring and methods for each class would take a tenth of a short command.
        cls.__doc__ = cls.__doc__ or cls.__name__
        declared = fields(dataclass(init=False, eq=False, repr=False)(cls))  # type: ignore[arg-type]
        cls.field_names = tuple(field.name for field in declared)
        cls._defaults = {field.name: field.default for field in declared if field.default is not MISSING}

    def __new__(cls, *values: Any, **named: Any) -> Self:
        if named or len(values) != len(cls.field_names):
            rest, given = cls.field_names[len(values) :], cls._defaults | named
            values += tuple([given[name] for name in rest])
        key = (cls, values) if cls.identity is None else (cls, cls.identity(*values))
        node: Self | None = _INTERNED.get(key)
        if node is None:
            made = object.__new__(cls)
            made.__dict__.update(zip(cls.field_names, values, strict=True))
            with _LOCK:
                return cast(Self, _INTERNED.setdefault(key, made))
        return node

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(name)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(repr(getattr(self, name)) for name in self.field_names)})"

    def children(self) -> list["Node"]:
        found: list[Node] = []
        for name in self.field_names:
            value = getattr(self, name)
            if isinstance(value, Node):
                found.append(value)
            elif isinstance(value, tuple) and value and isinstance(value[0], Node):
                found += value
        return found

    def with_children(self, change: Callable[[Any], Any]) -> Self:
        values = []
        for name in self.field_names:
            value = getattr(self, name)
            if isinstance(value, Node):
                value = change(value)
            elif isinstance(value, tuple) and value and isinstance(value[0], Node):
                value = tuple(map(change, value))
            values.append(value)
        return type(self)(*values)


def walk(*roots: Node, into: Callable[[Node], bool] = lambda _: True) -> Iterator[Node]:
    """Each distinct node once, children first. The children of a node that fails `into` are skipped."""
    return post_order(roots, lambda node: node.children() if into(node) else ())


def per_node(function: Callable[[N], R]) -> Callable[[N], R]:
    """Remember a function's value on the node itself, for as long as the node lives."""
    name = function.__qualname__

    @wraps(function)
    def remembered(node: N) -> R:
        known = node.__dict__
        if name not in known:
            known[name] = function(node)
        value: R = known[name]
        return value

    return remembered
