"""Both ends of the bare stream, on the event loop that ASC uses. As a script, it is the server."""

import asyncio
from functools import partial
from queue import SimpleQueue
from typing import Any

import grpc

from asc_protos.event_loop import doorbell, on_loop

REQUEST, RESPONSE = bytes(100), bytes(6500)  # a question, and ten passages of 100 words


class Caller:
    """One connection, for one thread."""

    def __init__(self, target: Any, *_: object) -> None:
        self._responses: SimpleQueue[bytes] = SimpleQueue()
        self._ring = partial(doorbell().ring, on_loop(self._open(target.address)))

    def requests(self, queries: list[Any]) -> list[Any]:
        return queries

    def call(self, _: object) -> list[list[Any]]:
        self._ring()
        self._responses.get()
        return [[]]

    async def _open(self, address: str) -> Any:
        self._channel = grpc.aio.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])
        stream, is_asked = self._channel.stream_stream("/echo/Echo")(), asyncio.Event()

        async def write() -> None:
            while await is_asked.wait():
                is_asked.clear()
                await stream.write(REQUEST)

        async def read() -> None:
            async for response in stream:
                self._responses.put(response)

        self._tasks = asyncio.gather(write(), read())
        return is_asked.set


async def serve() -> None:
    async def echo(_: object, context: Any) -> None:
        while await context.read() is not grpc.aio.EOF:
            await context.write(RESPONSE)

    handlers = {"Echo": grpc.stream_stream_rpc_method_handler(echo)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("echo", handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(f"127.0.0.1:{port}", flush=True)
    await server.wait_for_termination()


if __name__ == "__main__":
    on_loop(serve())
