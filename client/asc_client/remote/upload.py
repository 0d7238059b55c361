"""A write as messages for the writer. They are kept, so that the write can be sent again."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from reprlib import repr as brief
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Any

from asc_client.sources import DOCUMENTS_AT_ONCE
from asc_contract.answer import Document, Hit
from asc_contract.errors import InputError, StorageError
from asc_contract.limits import MAX_WRITE_MESSAGE_BYTES
from asc_contract.writes import UsualDocument, encode_json
from asc_protos.v1 import write_pb2 as pb

MESSAGE_BYTES = 1 << 20
KEPT_IN_MEMORY_BYTES = 8 << 20  # the rest goes to a temporary file
ROOM_FOR_OTHERS = 2 * MESSAGE_BYTES  # in a message, beside its largest document

Encode = Callable[[Any, int], pb.NewDocument]  # gets a document and its number


def plain_document(item: Any, number: int) -> pb.NewDocument:
    try:
        if isinstance(item, Mapping):
            for name, value in item.items():
                if isinstance(value, bytes | bytearray | memoryview):  # JSON would make it base64
                    raise ValueError(f"the field {brief(name)} must be a string, not bytes")
            return pb.NewDocument(json=encode_json(item).decode())
        if not isinstance(item, Document | Hit):
            raise ValueError(f"expected an object with an id, not {brief(item)}")
        if item.text is None:
            raise ValueError(
                f"the hit {item.id!r} has no text; search with fields=['title', 'text', 'metadata']"
            )
        fields = {name: getattr(item, name) for name in ("id", "title", "text")}
        fields |= {"metadata": item.metadata or {}, "vector": getattr(item, "vector", None)}
        return pb.NewDocument(json=encode_json(fields).decode(), has_usual_names=True)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"record {number}: {error}") from None


def read_document(item: tuple[str, UsualDocument], _: int) -> pb.NewDocument:
    """For a document that the core has read, with its origin."""
    origin, document = item
    printable = origin.encode(errors="replace").decode()  # a file's name need not be UTF-8
    return pb.NewDocument(
        json=encode_json(document).decode(), has_usual_names=True, origin=printable
    )


class Upload:
    """It reads the source only as far as messages have been asked for."""

    def __init__(
        self,
        first: pb.WriteRequest,
        batches: AsyncIterator[list[Any]] | None,
        encode: Encode,
        roots: Callable[[], str],
    ) -> None:
        self._unread = _messages(first, batches, encode, roots)
        self._kept = SpooledTemporaryFile(KEPT_IN_MEMORY_BYTES)  # noqa: SIM115
        self._ends, self._is_complete = [0], False

    async def message(self, number: int) -> tuple[bytes, bool]:
        """Also says whether it is the last. Any earlier message can be asked for again."""
        if number + 1 < len(self._ends):
            self._kept.seek(start := self._ends[number])
            content = self._kept.read(self._ends[number + 1] - start)
        else:
            message = await anext(self._unread)
            try:
                self._kept.seek(self._ends[-1])
                self._kept.write(content := message.SerializeToString())
                self._kept.flush()
            except OSError as error:
                raise StorageError(
                    f"cannot keep a copy of the write in {gettempdir()} (TMPDIR), so nothing was "
                    f"written: {error.strerror}"
                ) from error
            self._ends.append(self._ends[-1] + len(content))
            self._is_complete = message.is_last
        return content, self._is_complete and number + 2 == len(self._ends)

    def messages_read(self) -> int:
        return len(self._ends) - 1

    def close(self) -> None:
        with suppress(OSError):  # from writing what could not be written before
            self._kept.close()


async def _messages(
    message: pb.WriteRequest,
    batches: AsyncIterator[list[Any]] | None,
    encode: Encode,
    roots: Callable[[], str],
) -> AsyncIterator[pb.WriteRequest]:
    number = size = 0
    while batches and (batch := await anext(batches, None)) is not None:
        for item in batch:
            if size >= MESSAGE_BYTES or len(message.documents) == DOCUMENTS_AT_ONCE:
                yield message
                message, size = pb.WriteRequest(), 0
            document = encode(item, number := number + 1)
            if (length := document.ByteSize()) > MAX_WRITE_MESSAGE_BYTES - ROOM_FOR_OTHERS:
                raise InputError(f"{document.origin or f'record {number}'}: it is too long")
            message.documents.append(document)
            size += length
    message.is_last, message.roots = True, roots()
    yield message
