"""Seeded documents whose metadata is hard to collapse and to count."""

from support import filters
from support.field_corpora import FILTER_ANCHOR, FieldCorpus

LONG = "é" * 70  # over the 128 bytes that a key holds
SCALARS = [
    *(True, False, 0, -0.0, 1, 1.0, "1", "True", 0.1, 5e-324, 1e300),
    *(2**53, 2.0**53, 2**53 + 1, 2**63, 2.0**63, -(2**63), 2**64 - 1),
    *("", "a", "A", "a\0", "é", "e\u0301", "x" * 127, "x" * 128, *filters.LONG, LONG, LONG + "é"),
    *("2024-12-31", "2024-12-31T00:00", "2024-12-31 00:00", "2024-12-31T00:00:00Z", "2024-13-45"),
    *("2024-12-31T01:00+01:00", "0001-01-01", "2024-12-31T00:00:00." + "0" * 130),
]
COMPOUNDS = [
    *(None, [], {}, {"a": 1}, [None], [["a"]], [{"a": 1}], [[1], "a"]),
    *(["a"], ["a", "a"], ["a", None], [1, 1.0], [1, True], [True, 1.0], ["a", ""], ["", "a"]),
]
# The first two are always there, so a part knows that it has few groups. `lead` and `original` go
# by the content, so one group's members fill the top of a list.
PLAIN_FIELDS = ("one", "few", "many", "heavy", "lead", "original", "metadata.id")
ODD_FIELDS = ("odd", "metadata.odd", "sets", "nested.odd", "tags", "by.n", "mixed", "at", "s")
# It gives each field a value, so that none is ever refused as unknown.
ANCHOR = FILTER_ANCHOR | {
    "metadata": FILTER_ANCHOR["metadata"]
    | dict.fromkeys(["one", "few", "many", "heavy", "lead", "original", "id", "odd", "sets"], 0)
    | {"nested": {"odd": 0}}
}


class PageCorpus(FieldCorpus):
    def documents(self, ids, stretch=1, with_metadata=True, **options):
        """Without `with_metadata`, they have only the plain fields, which are quick to draw."""
        documents = super().documents(ids, stretch, with_metadata, **options)
        self._copy_some(documents)
        for document in documents:
            document["metadata"] |= self._plain_fields(document, len(documents))
            if with_metadata:
                document["metadata"] |= self._odd_fields()
        return documents

    def _copy_some(self, documents):
        """Copies tie in every search, and the hash of their ids scatters them over the shards."""
        short = [document for document in documents[:8] if len(str(document)) < 2000]
        for original in short[:3]:
            copies = min(self.random.choice((2, 20, 150)), len(documents) // 6)
            for place in self.random.sample(range(len(documents)), copies):
                metadata = original["metadata"] | {"original": original["id"]}
                documents[place] = original | {"id": documents[place]["id"], "metadata": metadata}

    def _plain_fields(self, document, size):
        random = self.random
        fields = {"one": 0, "few": random.randrange(3), "id": random.randrange(70)}
        if random.random() < 0.9:
            fields["many"] = random.choice((int, float, str))(random.randint(0, size // 6))
        fields["heavy"] = "most" if random.random() < 0.9 else random.randrange(100)
        if words := [*document.get("text", "").split(), *document.get("vector", ())]:
            fields["lead"] = max(words[:12], key=words[:12].count)
        return fields

    def _odd_fields(self):
        random = self.random

        def odd():
            return random.choice(SCALARS if random.random() < 0.7 else COMPOUNDS)

        nested = [{"odd": odd()}, [{"odd": odd()}, {"odd": odd()}, 1], [[{"odd": odd()}]], odd()]
        pool = SCALARS[random.choice((0, 24)) :][:8]  # small, so that equal sets are common
        sets = random.choices(pool, k=random.randrange(5))
        return {"odd": odd(), "sets": sets, "nested": random.choice(nested)}
