"""The event loop on which a daemon's gRPC servers run."""

import asyncio
from collections.abc import Coroutine
from functools import cache
from threading import Thread
from typing import Any, TypeVar

import grpc
import uvloop

Outcome = TypeVar("Outcome")


def on_loop(coroutine: Coroutine[Any, Any, Outcome]) -> Outcome:
    """Runs it from another thread, and waits for it."""
    return asyncio.run_coroutine_threadsafe(coroutine, event_loop()).result()


@cache
def event_loop() -> asyncio.AbstractEventLoop:
    """One for the whole process, as gRPC wakes all the loops that use it for each event."""
    loop = uvloop.new_event_loop()
    # This keeps gRPC's poller alive. Otherwise the garbage collector would stop it, in any thread.
    loop.call_soon(grpc.aio.init_grpc_aio)
    Thread(target=loop.run_forever, name="grpc", daemon=True).start()
    return loop
