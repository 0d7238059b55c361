"""Whether this process can use gRPC, which survives neither a fork nor green threads."""

import _thread
import asyncio
import inspect
import os
import queue
from threading import Thread

from asc_client.remote.pool import Pool
from asc_contract.errors import AscError
from asc_protos.event_loop import on_loop

# gRPC's own support for forks is not enough: now and then a child that connects crashes or hangs.
FORKED = (
    "this process was forked from one that had connected to daemons, and gRPC does not survive a "
    "fork. Connect only after forking (in gunicorn, without --preload or from post_fork), or use "
    "multiprocessing's 'spawn' method"
)
GREEN_THREADS = (
    "gRPC needs real threads and queues, but this process has replaced them, as gevent and "
    "eventlet do. With gevent, call monkey.patch_all(thread=False, queue=False); in gunicorn, use "
    "the gthread or uvicorn worker"
)

_grpc_owner: int | None = None  # the process that first connected
_inherited_pools: list[Pool] = []


def claim_grpc() -> None:
    """Call this before connecting. It raises where gRPC would hang or crash."""
    global _grpc_owner
    if not inspect.isbuiltin(_thread.start_new_thread) or "gevent" in queue.SimpleQueue.__module__:
        raise AscError(GREEN_THREADS)
    if not _grpc_owner:
        _grpc_owner = os.getpid()
        on_loop(asyncio.sleep(0))  # the loop starts gRPC before it runs anything else
    if _grpc_owner != os.getpid():
        raise AscError(FORKED)


def close_forgotten(pool: Pool) -> None:
    """The garbage collector may call this on the event loop, which could not wait for itself."""
    if _grpc_owner == os.getpid():
        Thread(target=pool.close, daemon=True).start()
    else:  # in a forked child, even collecting a channel would close the parent's connection
        _inherited_pools.append(pool)
