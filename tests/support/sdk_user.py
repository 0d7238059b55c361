"""A program that needs only the SDK. It prints what the daemons answer to both kinds of client.

python sdk_user.py ADDRESSES [--without-posix]
"""

import asyncio
import json
import os
import pkgutil
import select
import signal
import socket
import sys
import tempfile  # noqa: F401 (see remove_posix)
import time
from importlib import import_module

POSIX_MODULES = "fcntl grp posix pty pwd readline resource syslog termios tty".split()
POSIX_NAMES = {
    os: """O_CLOEXEC O_DIRECTORY O_NOFOLLOW O_NONBLOCK WNOHANG chown fdatasync fork forkpty getegid
        geteuid getgid getloadavg getpgid getuid killpg lockf mkfifo nice pipe2 pread pwrite
        register_at_fork sched_getaffinity sched_yield setsid statvfs sysconf uname wait""",
    select: "epoll poll",
    signal: "SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGUSR1 alarm pthread_sigmask setitimer",
    socket: "MSG_DONTWAIT SO_REUSEPORT",
    time: "CLOCK_MONOTONIC clock_gettime clock_gettime_ns tzset",
}
# Only the full install has these, so a connected client must do without them.
FULL_INSTALL = ["asc_cli", "asc_core", "asc_server", "numpy", "pyarrow"]
# These need the full install or an extra.
OPTIONAL = ("asc_client.embedded", "asc_client.evaluation", "asc_client.integrations")


def remove_posix():
    """asyncio and tempfile have been imported by now. They need these only on this system."""
    for name in (*POSIX_MODULES, *FULL_INSTALL):
        sys.modules[name] = None  # which makes importing it fail
    for module, names in POSIX_NAMES.items():
        for name in names.split():
            vars(module).pop(name, None)
    os.process_cpu_count = os.cpu_count  # as Python defines it where sched_getaffinity is missing


def import_all(package):
    for module in pkgutil.iter_modules(import_module(package).__path__, f"{package}."):
        if module.name not in OPTIONAL:
            (import_all if module.ispkg else import_module)(module.name)


def ask(client, wait=lambda answer: answer):
    def described(result):
        return {"ids": list(result.ids), "scores": list(result.scores), "exact": result.exact}

    early = {"year": {"$lt": 2018}}
    return {
        "plain": described(wait(client.search("rate hedge", 5))),
        "filtered": described(wait(client.search("rate", filter=early))),
        "batch": list(map(described, wait(client.search_batch(["rate", "hedge"], 3)))),
        "got": [each and each.text for each in wait(client.get(["d3", "absent"]))],
    }


def main(addresses, *flags):
    if "--without-posix" in flags:
        remove_posix()
    for package in ("asc_protos", "asc_contract", "asc_client"):
        import_all(package)
    from asc_client import AsyncClient, Client

    with Client.connect(addresses) as client:
        answers = {"sync": ask(client)}
    with asyncio.Runner() as runner:
        client = AsyncClient.connect(addresses)
        answers["async"] = ask(client, runner.run)
        runner.run(client.close())
    print(json.dumps(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])
