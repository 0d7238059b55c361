import unicodedata

import msgspec
import regex
import Stemmer

LUCENE_STOP_WORDS = tuple(
    "a an and are as at be but by for if in into is it no not of on or such that the their "
    "then there these they this to was will with".split()
)

# Letters, digits and their combining marks, with inner apostrophes so that the stemmer sees a
# possessive. Longer runs are cut, which keeps a term under MAX_TERM_BYTES.
WORD = regex.compile(r"[\p{L}\p{N}\p{M}]{1,224}(?:'\p{L}{1,15}){0,2}")


class Analysis(msgspec.Struct, frozen=True):
    """The settings that an index records, so that queries are analysed as its documents were."""

    stemmer: str = "english"
    stop_words: tuple[str, ...] = LUCENE_STOP_WORDS


class Analyser:
    def __init__(self, analysis: Analysis | None = None) -> None:
        analysis = analysis or Analysis()
        self._stop_words = frozenset(analysis.stop_words)
        # PyStemmer's cache costs more than it saves.
        self._stem = Stemmer.Stemmer(analysis.stemmer, 0).stemWords

    def terms(self, text: str) -> list[str]:
        folded = unicodedata.normalize("NFKC", text).casefold()
        folded = folded.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace(
            "\N{SOFT HYPHEN}", ""
        )
        words = [word for word in WORD.findall(folded) if word not in self._stop_words]
        terms: list[str] = self._stem(words)
        return terms
