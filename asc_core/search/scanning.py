"""Reads stored documents by ascending id, a page at a time, and with their vectors if asked."""

from bisect import bisect_left
from math import inf
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asc_contract.errors import OptionError
from asc_contract.filter import Filter
from asc_contract.limits import MAX_PAGE_DOCUMENTS
from asc_contract.options import MAX_COUNT, STORED_FIELDS
from asc_contract.pages import PageRequest, Vectors
from asc_core.deadlines import check_deadline, deadline_after
from asc_core.search.hits import Documents
from asc_core.search.id_order import IdOrder
from asc_core.search.planner import Planner
from asc_core.search.recent import Recent
from asc_core.storage.fields import Columns, read_keys
from asc_core.storage.manifest import Manifest
from asc_core.storage.part import StoredPart
from asc_core.storage.vectors import VectorRows

Keys = NDArray[np.uint64]

# Under a narrow filter, a page ends after this many documents have been examined, which takes under
# a millisecond.
MOST_EXAMINED = 1 << 18
# Each window of vectors costs a pass over the postings, and about 10 bytes for each that it holds.
# It holds a share of them all, so that the passes stay few however large the index is.
WINDOWS_PER_SCAN = 16
LEAST_WINDOW_POSTINGS = 2_000_000
LEAST_DOCUMENT_POSTINGS = 16  # a row costs as much as about this many, even if it is empty
WINDOWS_KEPT = 4
WINDOW_SECONDS = 60.0
STEP_SECONDS = 0.002  # of filling a window, between two looks at the deadline


class StoredPage(NamedTuple):
    """As `Page`, with the fields not yet made into Python objects."""

    ids: list[str]
    columns: Columns
    vectors: list[Vectors]
    next_id: str | None


class Window:
    """The vectors of the documents that pass one filter, from one id up to another."""

    def __init__(
        self, order: IdOrder, start: bytes, keys: Keys, end: bytes | None, rows: VectorRows
    ) -> None:
        self._order, self._keys, self._end = order, keys, end
        self.start, self.rows, self._filling = start, rows, Lock()

    @property
    def end(self) -> bytes | None:
        """The id that the next window starts at. It moves back if rows have to be dropped."""
        kept = self.rows.count
        return self._order.id_of(self._keys.item(kept)) if kept < len(self._keys) else self._end

    def covers(self, id_: bytes) -> bool:
        return self.start <= id_ and ((end := self.end) is None or id_ < end)

    def fill(self, until: float) -> bool:
        with self._filling:
            return self.rows.fill(until)

    def keys_from(self, start: bytes) -> tuple[int, Keys, bytes | None]:
        """A page's first row, its most keys, and the id that follows those."""
        keys = self._keys[: self.rows.count]
        first = bisect_left(keys, start, key=self._order.id_of)
        last = first + MAX_PAGE_DOCUMENTS
        following = self._order.id_of(keys.item(last)) if last < len(keys) else self.end
        return first, keys[first:last], following


class Scanner:
    """Scans some shards of one generation. It keeps no cursor, so any page can be asked for."""

    def __init__(
        self, manifest: Manifest, parts: list[StoredPart], documents: Documents, planner: Planner
    ) -> None:
        self._schema, self._parts, self._planner = manifest.schema, parts, planner
        self._order, self._fields = IdOrder(documents, parts), [part.fields for part in parts]
        numbered = enumerate(manifest.schema.fields)
        self._vector_fields = {n: field.name for n, field in numbered if field.kind == "vector"}
        self._windows = Recent[tuple[object, bytes], Window](WINDOWS_KEPT, WINDOW_SECONDS)

    def page(
        self, request: PageRequest, filter_: Filter | None, timeout: float = inf
    ) -> StoredPage:
        """Raises OptionError, and TimeoutError soon after `timeout` seconds."""
        deadline, reading, page = deadline_after(timeout), PageReading(self, request, filter_), None
        while page is None:
            check_deadline(deadline)
            page = reading.advance(deadline_after(STEP_SECONDS), deadline)
        return page

    def window_for(
        self, request: PageRequest, filter_: Filter | None, deadline: float
    ) -> Window | None:
        """The window, perhaps not filled yet, in which a page starts. None if it needs none."""
        self._planner.check_stores_fields()
        if not (request.vectors and self._vector_fields):
            return None
        start, digest = request.start_id.encode(), filter_ and filter_.digest
        for window in self._windows.values():
            if window.covers(start) and self._windows.get((digest, window.start)) is window:
                break
        else:
            window = self._new_window(start, filter_, deadline)
        self._windows.put((digest, window.start), window)
        return window

    def read(
        self, request: PageRequest, filter_: Filter | None, window: Window | None, deadline: float
    ) -> StoredPage:
        """The window must be full."""
        order, start, first, extra = self._order, request.start_id.encode(), 0, None
        if window:
            first, keys, following = window.keys_from(start)
            extra = window.rows.sizes(first, first + len(keys))
        else:
            selection = self._planner.select(filter_, deadline)
            keys, following = order.keys_from(start, selection, MAX_PAGE_DOCUMENTS, MOST_EXAMINED)
        count = order.count_within(keys, request.most_bytes, extra) or int(not request.defers_large)
        if count < len(keys):
            keys, following = keys[:count], order.id_of(keys.item(count))
        columns = read_keys(self._fields, keys.tolist(), STORED_FIELDS, deadline)
        vectors: list[Vectors] = []
        if window:
            vectors = window.rows.vectors(first, first + len(keys))
            if following == window.end:  # this scan has no more use for it
                self._windows.discard((filter_ and filter_.digest, window.start))
        elif request.vectors:
            self._check_has_texts(keys, columns)
            vectors = [{} for _ in range(len(keys))]
        next_id = None if following is None else following.decode()
        return StoredPage(order.ids(keys), columns, vectors, next_id)

    def _new_window(self, start: bytes, filter_: Filter | None, deadline: float) -> Window:
        postings = sum(part.entry.postings for part in self._parts)
        documents = sum(part.entry.documents for part in self._parts)
        aim = max(LEAST_WINDOW_POSTINGS, postings // WINDOWS_PER_SCAN)
        most = 1 + aim // max(LEAST_DOCUMENT_POSTINGS, postings // max(1, documents))
        selection = self._planner.select(filter_, deadline)
        keys, end = self._order.keys_from(start, selection, most, MAX_COUNT)
        # Documents that are longer than the mean may fill twice the aim, but no more.
        rows = VectorRows(self._parts, keys, self._vector_fields, 2 * aim)
        return Window(self._order, start, keys, end, rows)

    def _check_has_texts(self, keys: Keys, columns: Columns) -> None:
        """Whoever asks for vectors wants all that is searched, and CIFF's terms have no text."""
        if self._schema.positions or self._schema.search_fields:  # neither goes with CIFF
            return
        stored = columns.as_lists(0, len(keys))
        for key, title, text in zip(keys.tolist(), stored["title"], stored["text"], strict=True):
            part, rank = self._parts[key >> 32], key & 0xFFFFFFFF
            (lengths,) = part.lengths
            if not (title or text) and lengths is not None and lengths[part.slots_by_rank[rank]]:
                raise OptionError(
                    f"the document {part.ids[rank].decode()!r} came from a CIFF file, so the index "
                    "has its terms but no text to build them from again"
                )


class PageReading:
    """One page on its way. A daemon reads it in steps, with other calls in between."""

    def __init__(self, scanner: Scanner, request: PageRequest, filter_: Filter | None) -> None:
        self._scanner, self._request, self._filter = scanner, request, filter_
        self._window: Window | None = None

    def advance(self, until: float, deadline: float) -> StoredPage | None:
        """Returns None if its vectors are not all gathered by about `until`.

        It can be called again after that, and after a TimeoutError too.
        """
        scanner, request, filter_ = self._scanner, self._request, self._filter
        self._window = window = self._window or scanner.window_for(request, filter_, deadline)
        if window and not window.fill(until):
            return None
        if window and not window.covers(request.start_id.encode()):
            self._window = None  # it was another scan's, and has dropped this page's rows
            return None
        return scanner.read(request, filter_, window, deadline)
