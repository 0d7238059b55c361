"""Reads an attributes file as docs/index-format.md describes it, without the core's reader."""

from itertools import pairwise


def read_columns(arrays):
    """By column name and then by value, in stored order: the slots."""
    names, values = arrays["names"].tobytes(), arrays["values"].tobytes()
    ends, offsets, slots = (arrays[name].tolist() for name in ("ends", "offsets", "slots"))
    columns = {}
    for this, following in pairwise(arrays["columns"].reshape(-1, 4).tolist()):
        name, numbers, content, own_ends = map(slice, this, following)
        count = numbers.stop - numbers.start
        width = (content.stop - content.start) // count
        even = [content.start + width * (n + 1) for n in range(count)]
        bounds = pairwise([content.start, *(ends[own_ends] or even)])
        columns[names[name]] = {
            values[start:end]: slots[offsets[number] : offsets[number + 1]]
            for number, (start, end) in enumerate(bounds, numbers.start)
        }
    return columns
