"""Small changes to bytes, and to trees of JSON."""

import json
import struct

EDGES = [
    0,
    1,
    7,
    8,
    15,
    16,
    127,
    128,
    255,
    4095,
    4096,
    2**15,
    2**16 - 1,
    2**31,
    2**32 - 1,
    2**63 - 1,
]
FLOATS = [float("nan"), float("inf"), -1.0, 0.0, 1e-45, 1e-15, 1e15, 3e38]
WORDS = [
    *(
        value.to_bytes(size, "little")
        for value in EDGES
        for size in (1, 2, 4, 8)
        if value < 256**size
    ),
    *(struct.pack("<f", value) for value in FLOATS),
]
VALUES = [*EDGES, *FLOATS[2:], -1, 2**64, None, True, "", "x", "../x", [], [1], {}, {"a": None}]


def overwritten(random, data):
    """Returns the data with a few bytes overwritten, and its length unchanged."""
    data = bytearray(data)
    for _ in range(random.choice((1, 1, 1, 2, 8)) if data else 0):
        at, other = random.randrange(len(data)), random.randrange(len(data))
        word = random.choice(WORDS)
        at, new = random.choice(
            [
                (at, bytes([data[at] ^ 1 << random.randrange(8)])),
                (at, bytes([(data[at] + random.choice((1, -1))) % 256])),
                (at - at % random.choice((1, len(word))), word),
                (at, data[other : other + random.choice((2, 4, 8, 64))]),
            ]
        )
        data[at : at + len(new)] = new[: len(data) - at]
    return bytes(data)


def edited(random, data, tokens):
    for _ in range(random.choice((1, 1, 2, 6))):
        at, span = random.randrange(len(data) + 1), random.choice((0, 0, 1, 3, 20, 1000))
        other = random.randrange(len(data) + 1)
        new = random.choice(
            [b"", random.choice(tokens), random.choice(tokens), data[other : other + 40]]
        )
        new *= random.choice((1, 1, 1, 1, 2, 3000))
        data = (
            overwritten(random, data)
            if random.random() < 0.3
            else data[:at] + new + data[at + span :]
        )
    return data


def change_tree(random, tree):
    """Replaces, nudges or removes one node."""
    places, waiting = [], [tree]
    while waiting:
        node = waiting.pop()
        for key in node if isinstance(node, dict) else range(len(node)):
            places.append((node, key))
            waiting += [node[key]] if isinstance(node[key], dict | list) else []
    (node, key), (other, other_key) = random.choice(places), random.choice(places)
    if type(node[key]) is int and random.random() < 0.6:
        node[key] += random.choice((-8, -1, 1, 8))
    elif random.random() < 0.1:
        del node[key]
    else:
        node[key] = random.choice([random.choice(VALUES), json.loads(json.dumps(other[other_key]))])
