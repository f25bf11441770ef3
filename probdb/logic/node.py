"""Immutable, interned nodes: equal nodes are one object, so sharing is found and compared for free."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import MISSING, FrozenInstanceError, dataclass, fields
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform
from weakref import ref

from probdb.logic.graphs import post_order

N = TypeVar("N", bound="Node")
R = TypeVar("R")

# A WeakValueDictionary would take a tenth of the time of planning.
_INTERNED: dict[tuple[Any, ...], ref[Any]] = {}
_LOCK = threading.RLock()


def _forget(key: tuple[Any, ...], dead: ref[Any]) -> None:
    with _LOCK:
        if _INTERNED.get(key) is dead:
            del _INTERNED[key]


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """As that of functools, without the lock that makes it slow in Python 3.11."""

        def __init__(self, function):
            self._function, self._name = function, function.__name__

        def __get__(self, instance, _):
            if instance is None:
                return self
            value = instance.__dict__[self._name] = self._function(instance)
            return value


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
        node: Self | None = known() if (known := _INTERNED.get(key)) else None
        if node is not None:
            return node
        node = object.__new__(cls)
        node.__dict__.update(zip(cls.field_names, values))  # noqa: B905
        with _LOCK:
            made_meanwhile: Self | None = known() if (known := _INTERNED.get(key)) else None
            if made_meanwhile is not None:
                return made_meanwhile
            _INTERNED[key] = ref(node, partial(_forget, key))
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
