"""One caller's writes, and what they must do to the documents that it alone owns.

Each document's metadata has the number of the write that last touched it. So every write changes
the owner's *tally*, the count of its documents by that number, which one search can read. As the
owner sends one write at a time, exactly one tally is right for each generation.
"""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from random import Random

COMMON_WORD = "every"
WORDS = [f"w{number}" for number in range(6000)]  # enough for a shard to have a file of changes
# It takes more than one message, and gives each shard a part too large for a commit to merge.
STREAMED_DOCUMENTS, STREAMED_WORDS = 1100, 100
SMALL_KINDS = ("add", "add", "replace", "delete", "swap", "update")


@dataclass
class Write:
    kind: str
    method: str
    arguments: dict
    key: str
    report: dict  # the counts that it must answer with
    generation: int = 0  # once it is answered
    gateway: object = None  # the last that it was sent to


class Owner:
    def __init__(self, name, seed):
        self.name, self.random = name, Random(f"{name} {seed}")
        self.documents, self.answered = {}, []
        self._tallies = [{}]  # before any write, and after each

    def next_write(self, kind):
        """Applies it to `documents` at once, as it is sent until it is answered."""
        singles = self._ids_in("single")
        if kind in ("replace", "delete", "update") and not singles:
            kind = "add"
        id_, number = singles and self.random.choice(singles), len(self._tallies)
        match kind:
            case "add":
                call = self._add([f"{self.name}-{number}"], "single", number)
            case "replace":
                call = self._add([id_], "single", number)
            case "delete":
                del self.documents[id_]
                call = "delete", {"ids": [id_]}, {"deleted": 1}
            case "update":
                old = self.documents[id_]
                self.documents[id_] = old | {"metadata": old["metadata"] | {"write": number}}
                call = "update", {"id": id_, "metadata": {"write": number}}, {"updated": 1}
            case "swap":
                call = self._swap("few", self.random.randint(2, 9), number)
            case "stream":  # two sets in turn, so that their parts are merged as one is deleted
                group = f"many {sum(each.kind == kind for each in self.answered) % 2}"
                call = self._swap(group, STREAMED_DOCUMENTS + number % 50, number, STREAMED_WORDS)
        self._tallies.append(Counter(d["metadata"]["write"] for d in self.documents.values()))
        method, arguments, counts = call
        nothing = {"added": 0, "replaced": 0, "deleted": 0, "updated": 0, "unknown_ids": []}
        return Write(kind, method, arguments, f"{self.name} {number}", nothing | counts)

    def tally_in(self, generation):
        """It is known only once a write with a later generation is answered, or the last is."""
        return self._tallies[bisect_right(self.answered, generation, key=lambda w: w.generation)]

    def _ids_in(self, group):
        return [id_ for id_, each in self.documents.items() if each["metadata"]["group"] == group]

    def _add(self, ids, group, number, words=8):
        replaced = sum(id_ in self.documents for id_ in ids)
        metadata = {"owner": self.name, "group": group, "write": number}
        texts = (" ".join([COMMON_WORD, *self.random.choices(WORDS, k=words)]) for _ in ids)
        new = [{"id": i, "text": t, "metadata": metadata} for i, t in zip(ids, texts, strict=True)]
        self.documents |= {each["id"]: each for each in new}
        return "add", {"documents": new}, {"added": len(ids) - replaced, "replaced": replaced}

    def _swap(self, group, size, number, words=8):
        for id_ in (old := self._ids_in(group)):
            del self.documents[id_]
        ids = [f"{self.name}-{number}-{each}" for each in range(size)]
        method, arguments, counts = self._add(ids, group, number, words)
        arguments["delete_where"] = {"owner": self.name, "group": group}
        return method, arguments, counts | {"deleted": len(old)}


def tally_search(owner):
    """The arguments of a search whose facet `write` is the owner's tally."""
    options = {"filter": {"owner": owner.name}, "facets": ["write"], "facet_size": 100_000}
    return {"query": COMMON_WORD, "k": 3, **options}
