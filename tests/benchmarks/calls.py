"""A worker's side of its connection to the driver. It needs only the standard library."""

import traceback
from multiprocessing.connection import Connection


def serve(service: object, descriptor: int) -> None:
    """Run the driver's calls on `service`, until the driver hangs up."""
    driver = Connection(descriptor)
    while True:
        try:
            method, arguments = driver.recv()
        except EOFError:
            return
        try:
            driver.send((getattr(service, method)(*arguments), None))
        except BaseException as error:  # a Rust panic is no `Exception`
            traceback.print_exc()
            driver.send((None, f"{type(error).__name__}: {error}"))
