"""A cached property that is safe across a fork."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

Value = TypeVar("Value")


class cached_property(Generic[Value]):  # noqa: N801
    """Takes no lock, as in Python 3.12's functools, so two threads may both compute the value.

    In 3.11 functools has one lock for all instances, and a child that is forked while another
    thread holds that lock would deadlock.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:  # as when the class is inspected
            return cast(Value, self)
        value: Value = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value
