"""Worker processes, for the steps of a build that need the GIL.

The pools of `multiprocessing` do not suit a library: a fork is unsafe beside gRPC's or PyTorch's
threads, and a spawn runs the user's script again. These workers import only ASC, and each exits as
soon as its connection closes, so none outlives a build that is killed.
"""

import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from multiprocessing.connection import wait
from pathlib import Path
from traceback import format_exc
from typing import Any, Self, TypeVar

from asc_contract.errors import AscError, CoreError
from asc_core.cores import usable_cores

Task = TypeVar("Task")
Result = TypeVar("Result")

TASK_BYTES = 2 << 20  # about 50 ms of work
TASKS_PER_WORKER = 3  # with fewer, a worker would take longer to start than to work
AHEAD_PER_WORKER = 3  # how many results may wait for an earlier one
BROKEN = EOFError, OSError, pickle.UnpicklingError  # when the other end has gone


class _Connection:
    """Pickles straight to and from a socket, which copies far less than `multiprocessing` does."""

    def __init__(self, end: socket.socket) -> None:
        with end:
            end.setblocking(True)  # whatever default timeout the program has set
            with suppress(OSError):  # macOS refuses a size above its limit
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, TASK_BYTES)
            self._file = end.makefile("rwb")
        self.fileno = end.fileno

    def send(self, message: object) -> None:
        pickle.dump(message, self._file, protocol=5)
        self._file.flush()

    def receive(self) -> Any:
        return pickle.load(self._file)

    def close(self) -> None:
        with suppress(OSError):  # a message may be left that can no longer be sent
            self._file.close()


class Workers:
    """Starts processes only once it has been given enough work for two."""

    def __init__(self) -> None:
        # In a frozen program or an application server, `executable` is not an interpreter.
        self._most = usable_cores() if Path(sys.executable or "").name.startswith("python") else 1
        self._processes: dict[_Connection, subprocess.Popen[bytes]] = {}
        self._tasks_seen = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def map(
        self, make_job: Callable[[], Callable[[Task], Result]], tasks: Iterable[Task]
    ) -> Generator[Result, None, None]:
        """Yields the tasks' results, or raises their errors, in order.

        Each worker makes a job of its own. No result may depend on a job's earlier tasks.
        """
        tasks = iter(tasks)
        first = list(islice(tasks, TASKS_PER_WORKER * self._most))
        self._tasks_seen += len(first)
        wanted = min(self._most, self._tasks_seen // TASKS_PER_WORKER)
        is_shared = wanted > 1 and len(first) > 1
        tasks = chain((first.pop(0) for _ in range(len(first))), tasks)
        if not is_shared:
            yield from map(make_job(), tasks)
            return
        try:
            while len(self._processes) < wanted:
                self._start()
            yield from self._share_out(make_job, tasks)
        except BaseException:
            self._stop()  # or the answers that are under way would go to the next map
            raise

    def _share_out(self, make_job: object, tasks: Iterator[object]) -> Iterator[Any]:
        idle: list[Any] = list(self._processes)
        jobs = dict.fromkeys(idle, make_job)  # sent with each worker's first task
        busy: dict[Any, int] = {}
        answers: dict[int, tuple[Any, Exception | None]] = {}
        sent = done = 0
        task = next(tasks, None)
        while task is not None or done < sent:
            # Collecting comes first, so that no worker waits while the caller uses a result.
            can_send = task is not None and sent - done < AHEAD_PER_WORKER * len(self._processes)
            for worker in wait(busy, 0 if done in answers or (can_send and idle) else None):
                answers[busy.pop(worker)] = self._talk(worker, _Connection.receive)
                idle.append(worker)
            if can_send and idle:
                busy[worker := idle.pop()], sent = sent, sent + 1
                self._talk(worker, _Connection.send, (jobs.pop(worker, None), task))
                task = next(tasks, None)
            elif done in answers:
                (result, error), done = answers.pop(done), done + 1
                if error:
                    raise error
                yield result

    def _talk(self, worker: Any, step: Callable[..., Any], *message: object) -> Any:
        try:
            return step(worker, *message)
        except BROKEN as error:
            raise CoreError(
                f"a worker process ended with status {self._processes[worker].wait()}, perhaps for "
                "lack of memory; ASC_CORES=1 builds without workers"
            ) from error

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        with theirs:
            self._processes[_Connection(ours)] = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as w; w.serve({theirs.fileno()})"],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
                process_group=0,  # Ctrl-C is for the build, which then stops its workers
            )

    def _stop(self) -> None:
        while self._processes:
            connection, process = self._processes.popitem()
            process.kill()
            process.wait()
            connection.close()


def serve(descriptor: int) -> None:
    """A worker's whole life."""
    connection = _Connection(socket.socket(fileno=descriptor))
    with suppress(*BROKEN):
        while True:
            make_job, task = connection.receive()
            try:
                if make_job:
                    job = make_job()
                answer: tuple[object, Exception | None] = job(task), None
            except Exception as error:
                if not isinstance(error, AscError):
                    error.add_note(f"In a worker process:\n{format_exc()}")
                answer = None, error
            connection.send(answer)
