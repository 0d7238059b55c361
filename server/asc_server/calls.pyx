"""One call of any kind, from its request to its response, whether on a stream or on its own."""

cimport cython
from libc.math cimport INFINITY

from asc_core.deadlines cimport now

from functools import lru_cache

from grpc import StatusCode

from asc_contract import limits, wire
from asc_contract.errors import InvalidQueryError
from asc_core.search.scanning import PageReading
from asc_protos.v1 import search_pb2 as pb
from asc_server.failures import CallError
from asc_server.monitor import GET, SCAN, SCHEMA, SEARCH, SEARCH_BATCH
from asc_server.responses import add_shard, encode_batch, encode_reply

# A Call and a Reply of search.proto give each method's field the same name.
METHODS = {"search": SEARCH, "batch": SEARCH_BATCH, "get": GET, "scan": SCAN, "schema": SCHEMA}
REPLY_FIELDS = {
    method: pb.Reply.DESCRIPTOR.fields_by_name[name].number for name, method in METHODS.items()
}

cdef Py_ssize_t LARGE_REQUEST_BYTES = 16_384  # a larger one can take milliseconds just to read
cdef size_t MAX_RESPONSE_BYTES = limits.MAX_RESPONSE_BYTES


def read_calls(bytes content, caller):
    """The calls of a StreamRequest, and the ids that it cancels.

    Raises DecodeError, and InvalidQueryError for too many calls.
    """
    cdef list calls = []
    cdef Call call
    message = pb.StreamRequest.FromString(content)
    for each in wire.read_calls(message):
        name = each.WhichOneof("request")
        timeout = each.timeout if each.HasField("timeout") else None
        call = Call(METHODS.get(name, SEARCH), name and getattr(each, name), timeout, caller)
        call.id = each.id
        call.is_slow = len(content) > LARGE_REQUEST_BYTES and each.ByteSize() > LARGE_REQUEST_BYTES
        calls.append(call)
    return calls, message.cancelled


def parse_options(bytes content):
    return wire.read_options(pb.Options.FromString(content))


# Clients repeat their options, and a filter is slow to read. Large ones hold megabytes each.
small_options, large_options = lru_cache(256)(parse_options), lru_cache(4)(parse_options)


cdef cached_options(message):
    cdef bytes content = message.SerializeToString()
    return (large_options if len(content) > LARGE_REQUEST_BYTES else small_options)(content)


@cython.final
cdef class Call:
    """The first outcome stands, so the event loop may fail a call that the worker is running."""

    def __init__(self, str method, request, timeout, caller):
        self.method, self.request, self.caller = method, request, caller
        self.arrival = now()
        self.deadline = INFINITY if timeout is None else self.arrival + timeout

    def age(self):
        return now() - self.arrival

    def as_reply(self):
        """A StreamResponse with this one reply."""
        if self.failure is not None:
            return self.failure.as_reply(self.id)
        return encode_reply(self.id, REPLY_FIELDS[self.method], self.response)

    cpdef fail(self, failure):
        if not self.is_over:
            self.is_over, self.failure = True, failure

    cdef int finish(self, response) except -1:
        if self.method != SCHEMA:  # which is the same in every shard
            add_shard(response, self.shard, self.shard_count)
        if not self.is_over:
            self.is_over, self.response = True, response
        return 0

    cdef int begin(self, generations) except -1:
        """Finds the generation, and reads the options. A batch's queries are read as they run."""
        if self.request is None:
            raise InvalidQueryError("a call has no request that this daemon knows; upgrade it")
        if self.deadline != self.deadline:
            raise InvalidQueryError("a call's timeout must be a number of seconds, not NaN")
        self.shard, self.shard_count = generations.shard, generations.shard_count
        given = self.request.options
        is_ours = given.shard == generations.shard or not given.HasField("shard")
        generation = generations.named(given.generation_id) if is_ours else None
        if generation is None:
            details = f"this daemon has shard {generations.shard}, now in {generations.latest.id}"
            raise CallError(StatusCode.FAILED_PRECONDITION, details)
        if self.method == SEARCH:
            self.options, self.responses = cached_options(given), []
            self.queries = [self.request.query]
        elif self.method == SEARCH_BATCH:
            self.options, self.responses = cached_options(given), []
            self.queries = wire.read_batch(self.request)
            if not self.queries:
                self.finish(encode_batch([]))
        elif self.method == GET:
            self.options = wire.read_options(given, ("fields", "filter"))
        elif self.method == SCAN:
            self.options, page = cached_options(given), wire.read_page_request(self.request)
            self.reading = PageReading(generation.shard.scanner, page, self.options.filter)
        self.generation = generation
        return 0

    cdef int add_response(self, response) except -1:
        """Takes the response to the next of its queries."""
        self.size += len(response)
        if self.size > MAX_RESPONSE_BYTES:
            raise InvalidQueryError(f"the response exceeds {MAX_RESPONSE_BYTES:,} bytes")
        self.responses.append(response)
        self.is_slow = False
        if len(self.responses) == len(self.queries):
            self.finish(response if self.method == SEARCH else encode_batch(self.responses))
        return 0
