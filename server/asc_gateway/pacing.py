"""Keeps long stretches of work off the event loop, which every request shares."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

Outcome = TypeVar("Outcome")


async def without_blocking(
    is_large: bool, work: Callable[..., Outcome], *arguments: object
) -> Outcome:
    """Small work is done at once, as the change of thread would cost more than the work."""
    return await asyncio.to_thread(work, *arguments) if is_large else work(*arguments)
