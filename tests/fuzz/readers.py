"""Mutates a valid file of each format, and reads it as a corpus, as queries and as judgments."""

import gzip
from contextlib import contextmanager, suppress
from pathlib import Path

from asc_core import InputError, build
from asc_core.reading.corpus import read_corpus
from asc_core.reading.options import ReadOptions
from asc_core.reading.qrels import read_qrels
from asc_core.reading.queries import read_queries
from fuzz.mutation import edited
from support import formats

TOKENS = [
    *(bytes([byte]) for byte in b'\0\t\n\r ",;|:[]{}<>\\-.e0#\x80\xff'),
    *b"null true NaN 1e999 -0 99999999999999999999 \\ud800 id text title vector metadata".split(),
    *b'"indices":[1], "values":[2], "metadata":{"a":[{}]}, <top> <num> &#0; 31/12/2024'.split(),
    *(
        text.encode()
        for text in ("\ufeff", "東京", "\u0130", "\u00b2", "\u0663", "\ufdfa", "\u2028")
    ),
]
WRITTEN = {
    "topics.txt": "<top>\n<num> Number: 051\n<title> Topic: R&amp;D\n<desc> Why?\n</top>\n" * 2,
    "qrels.tsv": "query-id\tcorpus-id\tscore\n1\ta\t1\n2\tb\t0\n",
    "qrels.txt": "1 0 a 1\n2 0 b 0\n",
    "typed.csv": 'Title;;\nid;text;n;day\n1;"a\nb";1,5;31 Jan 2024 9:30\n2;c;7;1 May 2024\n',
    "nested.jsonl": '{"id": 1, "text": "a", "metadata": {"a": [{"b": "2024-01-01"}, 1e9]}}\n',
    "note.md": "# A note\n",
}


@contextmanager
def cases(scratch):
    texts = [{"id": str(i), "text": f"w{i} w{i % 3}"} for i in range(12)]
    vectors = [{"id": str(i), "vector": {str(i % 5): 1 + i, "9": 2}} for i in range(12)]
    seeds = [(name, content.encode(), {}) for name, content in WRITTEN.items()]
    for name, write_all, rows in (
        ("t", formats.of_texts, texts),
        ("v", formats.of_vectors, vectors),
    ):
        (scratch / name).mkdir()
        for _, path, options in write_all(scratch / name, rows):
            if isinstance(path, Path) and path.is_file():
                seeds.append((path.name, path.read_bytes(), options))
    yield lambda random: _case(random, scratch, *random.choice(seeds))


def _case(random, scratch, name, content, options):
    content = edited(random, content, TOKENS)
    path = scratch / random.choice([name] * 8 + ["unnamed", "unnamed.txt"])
    path.write_bytes(gzip.compress(content, mtime=0) if random.random() < 0.05 else content)
    encoding = random.choice(["utf-8"] * 10 + ["utf-16", "cp1252", "shift_jis"])
    reading = {k: v for k, v in options.items() if k in ReadOptions.__dataclass_fields__}
    reading = ReadOptions(encoding=encoding, **reading)
    with suppress(InputError):
        read_qrels(path, encoding)
    with suppress(InputError):
        read_queries(path, random.choice(["text", "vector"]), reading)
    try:
        list(read_corpus(path, reading, False))
        if random.random() < 0.3:
            build(path, scratch / "index", overwrite=True, grace=0, encoding=encoding, **options)
    except InputError:
        return "refused"
    return "read"
