"""TREC topics. They are SGML with optional closing tags, which XML parsers reject."""

import html
import re
from collections.abc import Iterator

from asc_contract.errors import InputError
from asc_core.reading.names import QUERY_NAMES
from asc_core.reading.options import ReadOptions, listed
from asc_core.reading.records import Record, RecordParser
from asc_core.reading.source import Source

TAG = re.compile(r"<(/?)([a-z][\w-]*)((?:\s[^<>]{0,1000})?)>", re.IGNORECASE)
NUMBER = re.compile(r"""number\s*=\s*["']([^"']*)""")
# Older topics start each field with a label, as in "<desc> Description:".
LABEL = re.compile(r"^(?:Number|Topic|Description|Narrative):\s*", re.IGNORECASE)


def read_topics(source: Source) -> Iterator[Record]:
    wanted = listed(source.reading.text_field)
    for origin, fields in _topics(source.name, source.whole_text()):
        if re.fullmatch(r"0+[1-9]\d*", fields.get("num", "")):  # topic 051 is judged as 51
            fields["num"] = fields["num"].lstrip("0")
        names = wanted or ["query" if "query" in fields else "title"]
        reading = ReadOptions(id_field="num", text_field=names, title_field="")
        yield RecordParser(QUERY_NAMES, reading).parse(origin, fields)


def _topics(name: str, text: str) -> list[tuple[str, dict[str, str]]]:
    topics: list[tuple[str, dict[str, str]]] = []
    before, *pieces = TAG.split(text)
    line = 1 + before.count("\n")
    for at in range(0, len(pieces), 4):
        is_closing, tag, attributes, content = pieces[at : at + 4]
        if not is_closing and tag.lower() in ("top", "topic"):
            number = NUMBER.search(attributes)
            topics.append((f"{name}:{line}", {"num": number[1]} if number else {}))
        elif not is_closing and topics:
            words = LABEL.sub("", " ".join(html.unescape(content).split()))
            topics[-1][1].setdefault(tag.lower(), words)
        line += attributes.count("\n") + content.count("\n")
    if not topics:
        raise InputError(f"{name} has no topics, which start with <top> or <topic>")
    return topics
