"""Compresses a file's content as Zstandard frames, which threads write and read side by side."""

from collections.abc import Callable, Iterable
from itertools import accumulate

import numpy as np
import zstandard
from numpy.typing import NDArray

from asc_core.cores import in_threads

FRAME_BYTES = 2 << 20
# A compressed file cannot be mapped, so compression must save a good deal.
LEAST_BYTES = 1 << 20
MOST_SHARE = 2 / 3
MOST_GROWTH = 32  # so that a small file cannot claim much memory
PROBE_BYTES, PROBE_STEP = 65_536, 2 << 20
LEVEL = 1  # level 3 takes twice as long, for 4% less


def measure(pieces: Iterable[memoryview]) -> tuple[int, float]:
    """The pieces' size, and an estimate from probes of the share that compression would leave."""
    size, left = 0, 0.0
    for piece in filter(len, pieces):
        probes = b"".join(piece[at : at + PROBE_BYTES] for at in range(0, len(piece), PROBE_STEP))
        size += len(piece)
        left += len(piece) * len(zstandard.compress(probes, LEVEL)) / len(probes)
    return size, left / max(1, size)


def write_frames(
    pieces: Callable[[], Iterable[memoryview]],
) -> dict[str, NDArray[np.generic]] | None:
    """Returns None if compressing these bytes would not pay."""
    if not any(total >= LEAST_BYTES for total in accumulate(map(len, pieces()))):
        return None
    size, share = measure(pieces())
    if share > MOST_SHARE:
        return None
    plain = (p[at : at + FRAME_BYTES] for p in pieces() for at in range(0, len(p), FRAME_BYTES))
    frames, ends = bytearray(), []
    for frame in in_threads(lambda each: zstandard.compress(each, LEVEL), plain):
        frames += frame
        ends.append(len(frames))
    if size > MOST_GROWTH * len(frames):
        return None
    return {"frames": np.frombuffer(frames, np.uint8), "frame_ends": np.array(ends, np.int64)}


class Frames:
    """Raises ValueError or ZstdError if the arrays are not what `write_frames` returns."""

    def __init__(self, frames: NDArray[np.uint8], frame_ends: NDArray[np.int64]) -> None:
        if not (np.diff(frame_ends, prepend=0) > 0).all():
            raise ValueError("its frames are out of order")
        self._frames = np.split(frames, frame_ends[:-1])
        self._sizes = [zstandard.frame_content_size(each.data) for each in self._frames]
        self.size = sum(self._sizes)
        if min(self._sizes) <= 0 or self.size > MOST_GROWTH * len(frames):
            raise ValueError("it unpacks to too many bytes")

    def read_into(self, memory: NDArray[np.uint8]) -> None:
        def read(pair: tuple[NDArray[np.uint8], NDArray[np.uint8]]) -> bool:
            frame, room = pair
            reader = zstandard.ZstdDecompressor().stream_reader(frame.data)
            return reader.readinto(room.data) == len(room)

        rooms = np.split(memory, np.cumsum(self._sizes)[:-1])
        pairs = list(zip(self._frames, rooms, strict=True))
        try:
            is_whole = all(in_threads(read, pairs))
        except RuntimeError:  # no pool takes work once the program's main thread has ended
            is_whole = all(map(read, pairs))
        if not is_whole:
            raise ValueError("a frame is cut short")
