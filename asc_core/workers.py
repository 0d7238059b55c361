"""Worker processes, for the steps of a build that need the GIL.

The pools of `multiprocessing` do not suit a library: a fork is unsafe beside gRPC's or PyTorch's
threads, and a spawn runs the user's script again. These workers import only ASC, and each exits as
soon as its socket closes, so none outlives a build that is killed.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, suppress
from io import FileIO
from itertools import chain, cycle, islice
from pathlib import Path
from socket import socketpair
from traceback import format_exc
from typing import Any, Self, TypeVar

from asc_contract.errors import AscError, CoreError
from asc_core.cores import usable_cores

Task = TypeVar("Task")
Result = TypeVar("Result")

TASK_BYTES = 2 << 20  # about 50 ms of work
# A worker has this many under way, so that it never waits for its next. With fewer in all, it would
# take longer to start than to work.
TASKS_PER_WORKER = 3
READY = b"."
ADVICE = "ASC_CORES=1 builds without workers"
# What a relative entry of `sys.path` meant when ASC was imported. The program may have moved since.
FIRST_FOLDER = Path("/")
with suppress(OSError):  # the folder may have been deleted
    FIRST_FOLDER = Path.cwd()


def can_start_workers() -> bool:
    """In a frozen program or an application server, `executable` is not an interpreter."""
    return Path(sys.executable or "").name.startswith("python")


class Workers:
    """Starts processes only once it has been given enough work for two."""

    def __init__(self) -> None:
        self._most = usable_cores() if can_start_workers() else 1
        self._workers: list[Worker] = []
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
        wanted = min(self._most, self._tasks_seen // TASKS_PER_WORKER, len(first))
        tasks = chain((first.pop(0) for _ in range(len(first))), tasks)
        if wanted < 2 or not self._start(wanted):
            yield from map(make_job(), tasks)
            return
        try:
            yield from self._in_turns(make_job, tasks)
        except BaseException:
            self._stop()  # or the answers that are under way would go to the next map
            raise

    def _start(self, count: int) -> bool:
        """Returns False, from then on, if the system refuses more processes or descriptors."""
        try:
            while len(self._workers) < count:
                self._workers.append(Worker())
        except OSError:
            self._stop()
            self._most = 1
        return self._most > 1

    def _in_turns(self, make_job: object, tasks: Iterator[object]) -> Iterator[Any]:
        count, asked = len(self._workers), deque[Worker]()
        for number, (task, worker) in enumerate(zip(tasks, cycle(self._workers))):
            if len(asked) == TASKS_PER_WORKER * count:
                yield asked.popleft().answer()
            worker.ask(make_job if number < count else None, task)
            asked.append(worker)
        for worker in asked:
            yield worker.answer()

    def _stop(self) -> None:
        while self._workers:
            self._workers.pop().stop()


class Worker:
    """Tasks and answers lie in files in memory, which are used in turn, and a byte on a socket says
    that one is ready. Sent on the socket, they would hold both processes up until read."""

    def __init__(self) -> None:
        path = os.pathsep.join(str(Path(FIRST_FOLDER, entry)) for entry in sys.path)
        with ExitStack() as opened:
            files = [opened.enter_context(_file_in_memory()) for _ in range(TASKS_PER_WORKER)]
            self._socket, theirs = map(opened.enter_context, socketpair())
            self._socket.setblocking(True)  # whatever default timeout the program has set
            shared = [theirs.fileno(), *(file.fileno() for file in files)]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as w; w.serve(*{shared})"],
                stdin=subprocess.DEVNULL,
                pass_fds=shared,
                env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
                process_group=0,  # Ctrl-C is for the build, which then stops its workers
            )
            theirs.close()
            self._opened = opened.pop_all()
        self._for_tasks, self._for_answers = cycle(files), cycle(files)

    def ask(self, make_job: object, task: object) -> None:
        _put(next(self._for_tasks), (make_job, task))
        with suppress(ConnectionError):  # `answer` reports a worker that has ended
            self._socket.send(READY)

    def answer(self) -> Any:
        try:
            is_ready = bool(self._socket.recv(1))
        except ConnectionError:
            is_ready = False
        if not is_ready:
            status = self._process.wait()
            cause = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
            raise CoreError(f"a worker process ended with status {status}{cause}; {ADVICE}")
        result, error = _take(next(self._for_answers))
        if error:
            raise error
        return result

    def kill(self) -> None:
        """Any thread may call it. `answer` then raises."""
        self._process.kill()

    def stop(self) -> None:
        self.kill()
        self._process.wait()
        self._opened.close()


def serve(socket: int, *files: int) -> None:
    """A worker's whole life."""
    os.set_blocking(socket, True)  # gevent, or a default timeout, leaves it otherwise
    with suppress(ConnectionError):
        for file in cycle([FileIO(descriptor, "r+") for descriptor in files]):
            if not os.read(socket, 1):
                return
            try:
                make_job, task = _take(file)
                if make_job:
                    job = make_job()
                _put(file, (job(task), None))
            except Exception as error:
                if not isinstance(error, AscError):
                    error.add_note(f"In a worker process:\n{format_exc()}")
                _put(file, (None, error))
            os.write(socket, READY)


def _file_in_memory() -> FileIO:
    if hasattr(os, "memfd_create"):
        return FileIO(os.memfd_create("asc"), "r+")
    with tempfile.TemporaryFile() as file:
        return FileIO(os.dup(file.fileno()), "r+")


def _put(file: FileIO, message: object) -> None:
    file.seek(0)
    try:
        pickle.dump(message, file, protocol=5)
    except OSError as error:
        raise CoreError(
            f"cannot pass data between processes: {error.strerror}; {ADVICE}"
        ) from error


def _take(file: FileIO) -> Any:
    file.seek(0)
    return pickle.load(file)
