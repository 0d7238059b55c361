"""The three ways to call an index, behind one interface. Several threads share each."""

import asyncio
import json
from contextlib import contextmanager
from http.client import HTTPException
from random import Random
from threading import Lock, Thread
from urllib.parse import urlencode

from asc_client import AsyncClient, Client
from asc_contract import errors
from support.daemons import PATIENCE
from support.gateways import NDJSON, Caller


class PassingError(Exception):
    """A fault explains it, and the call may be sent again. Its argument says what kind it was."""


class Way:
    def __init__(self, name):
        self.name, self.written, self._lock = name, 0, Lock()

    def note_written(self, generation):
        with self._lock:
            self.written = max(self.written, generation)


class Sdk(Way):
    def __init__(self, name, client, finish=lambda outcome: outcome):
        super().__init__(name)
        self._client, self._finish = client, finish

    def write(self, write):
        return self._call(write.method, idempotency_key=write.key, **write.arguments).to_dict()

    def search(self, arguments):
        """Returns the generation and the tally. The client keeps its own floor."""
        result = self._call("search", **arguments)
        return result.generation, dict(result.facets["write"])

    def _call(self, method, **arguments):
        try:
            return self._finish(getattr(self._client, method)(**arguments))
        except (
            errors.ShardUnavailableError,
            errors.WriterUnavailableError,
            errors.DeadlineExceededError,
        ) as error:
            raise PassingError(type(error).__name__) from error


class Http(Way):
    """Each request goes to any gateway, as it would behind a load balancer."""

    def __init__(self, gateways, seed):
        super().__init__("HTTP")
        self._gateways, self._random = gateways, Random(seed)

    def write(self, write):
        write.gateway = gateway = self._random.choice(self._gateways)
        if write.kind != "stream":
            return _post(gateway, write.method, write.arguments | {"idempotency_key": write.key})
        query = urlencode({"delete_where": json.dumps(write.arguments["delete_where"])})
        lines = "".join(f"{json.dumps(each)}\n" for each in write.arguments["documents"])
        return _post(
            gateway, f"add?{query}", lines.encode(), NDJSON | {"Idempotency-Key": write.key}
        )

    def search(self, arguments):
        body = arguments | {"min_generation": self.written or None}
        answer = _post(self._random.choice(self._gateways), "search", body)
        return answer["generation"], {e["value"]: e["count"] for e in answer["facets"]["write"]}


def _post(gateway, *request):
    try:
        reply = Caller(f"http://{gateway.address}").post(*request)
    except (ConnectionError, HTTPException) as error:
        raise PassingError("HTTP connection lost") from error
    if reply.status in (429, 503, 504):
        raise PassingError(f"HTTP {reply.status}")
    assert reply.status == 200, reply.content
    return reply.json


@contextmanager
def all_ways(servers, seed):
    loop = asyncio.new_event_loop()
    (thread := Thread(target=loop.run_forever, daemon=True)).start()

    def on_loop(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result(PATIENCE)

    later = AsyncClient.connect(servers.addresses(1))
    try:
        on_loop(later.schema())
        with Client.connect(servers.addresses(0)) as client:
            http = Http(servers.gateways, seed)
            yield [Sdk("Client", client), Sdk("AsyncClient", later, on_loop), http]
    finally:
        on_loop(later.close())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
