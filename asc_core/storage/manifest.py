"""The one mutable file of an index: it names all the others, and holds what the shards share."""

import logging
from pathlib import Path
from secrets import token_hex
from typing import Annotated

import msgspec
import xxhash
from msgspec.structs import replace

from asc_contract.errors import CorruptIndexError, StorageError
from asc_contract.limits import MAX_SHARDS
from asc_contract.schema import Topology
from asc_core.bm25 import mean_length
from asc_core.caching import cached_property
from asc_core.clustering import Shape
from asc_core.reading.roots import RootEntry
from asc_core.schema import Schema
from asc_core.storage.container import FORMAT_VERSION, FileEntry, check_version

log = logging.getLogger("asc_core")

MANIFEST = "manifest.json"
FORMAT = "asc-index"

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**48)]
Tokens = Count | tuple[Count, ...]  # by search field. Format 1 had one field, and so one number.


def shard_stem(shard: int) -> str:
    return f"shard{shard}"


def _by_field(tokens: Tokens) -> tuple[int, ...]:
    return tokens if isinstance(tokens, tuple) else (tokens,)


class PartEntry(msgspec.Struct, frozen=True, omit_defaults=True):
    """A part's files, and its counts when it was built. Deletions do not change them."""

    documents: Count
    terms: Count
    postings: Count
    tokens: Tokens  # the sum of the documents' lengths; 0 for vectors
    postings_file: FileEntry
    fields_file: FileEntry | None
    attributes_file: FileEntry | None
    positions_file: FileEntry | None = None

    def __post_init__(self) -> None:
        _check_kinds(**self.files)

    @property
    def files(self) -> dict[str, FileEntry | None]:
        kinds = ("postings", "positions", "fields", "attributes")
        return {kind: getattr(self, f"{kind}_file") for kind in kinds}

    @property
    def field_tokens(self) -> tuple[int, ...]:
        return _by_field(self.tokens)


class ShardEntry(msgspec.Struct, frozen=True, omit_defaults=True):
    parts: Annotated[list[PartEntry], msgspec.Meta(min_length=1)]  # the largest first
    documents: Count  # this and `tokens` count live documents only
    tokens: Tokens
    deletions_file: FileEntry | None
    frequencies_file: FileEntry | None  # only in an index of text
    changes_file: FileEntry | None = None  # the frequencies that differ from that file's

    def __post_init__(self) -> None:
        _check_kinds(
            deletions=self.deletions_file,
            frequencies=self.frequencies_file,
            changes=self.changes_file,
        )

    @property
    def files(self) -> list[FileEntry]:
        files = [file for part in self.parts for file in part.files.values()]
        files += self.deletions_file, self.frequencies_file, self.changes_file
        return list(filter(None, files))


class ReceiptsEntry(msgspec.Struct, frozen=True):
    """Where the index has the receipts of its latest writes, the oldest first."""

    files: tuple[FileEntry, ...] = ()
    latest: bytes = b""  # too few to be worth a file

    def __post_init__(self) -> None:
        for file in self.files:
            _check_kinds(receipts=file)


class Origin(msgspec.Struct, frozen=True):
    """Where a generation was made. Its id leaves this out, so equal content has one id anywhere."""

    # Two copies of an index, or two builds of one corpus, get different lineages once each has been
    # changed in its own place. It is empty until the first commit, rebuild or push over the index.
    lineage: str = ""
    roots: list[RootEntry] = []  # the folders that text files' ids are relative to


class Manifest(msgspec.Struct, frozen=True, dict=True):
    """One generation of an index."""

    schema: Schema
    shards: Annotated[list[ShardEntry], msgspec.Meta(min_length=1, max_length=MAX_SHARDS)]
    catalogue_file: FileEntry | None  # if any document has had metadata
    pruned_postings: Count
    index_id: str = ""  # the same in all the generations that follow each other in one place
    generation: Count = 1
    later_catalogue_files: list[FileEntry] = []  # for fields added once the first file was large
    synonyms_file: FileEntry | None = None
    receipts: ReceiptsEntry | None = None
    origin: Origin = Origin()
    version: int = FORMAT_VERSION  # of the format; a copy keeps it, as it keeps the files

    @staticmethod
    def of(
        schema: Schema,
        shards: list[ShardEntry],
        catalogue_files: list[FileEntry],
        synonyms_file: FileEntry | None,
        pruned_postings: int,
        roots: list[RootEntry],
    ) -> "Manifest":
        """A manifest without an index id or a generation number yet. `after` gives it both."""
        first, later = next(iter(catalogue_files), None), catalogue_files[1:]
        return Manifest(
            schema,
            shards,
            first,
            pruned_postings,
            later_catalogue_files=later,
            synonyms_file=synonyms_file,
            origin=Origin(roots=roots),
        )

    def __post_init__(self) -> None:
        for file in self.catalogue_files:
            _check_kinds(catalogue=file)
        if any(bool(shard.frequencies_file) != bool(self.schema.bm25) for shard in self.shards):
            raise ValueError("text, and only text, has frequencies")
        if any(bool(part.fields_file) != self.schema.store_fields for part in self.parts):
            raise ValueError("every part must store fields, or none")
        if any(bool(part.positions_file) != self.schema.positions for part in self.parts):
            raise ValueError("every part must have positions, or none")
        _check_kinds(synonyms=self.synonyms_file)
        counted = [*(shard.tokens for shard in self.shards), *(part.tokens for part in self.parts)]
        if any(len(_by_field(tokens)) != len(self.schema.fields) for tokens in counted):
            raise ValueError("tokens must be counted for each search field")

    @property
    def documents(self) -> int:
        return sum(shard.documents for shard in self.shards)

    @property
    def tokens(self) -> list[int]:
        """By search field."""
        return list(map(sum, zip(*(_by_field(each.tokens) for each in self.shards), strict=True)))

    @property
    def mean_lengths(self) -> tuple[float, ...]:
        return tuple(mean_length(tokens, self.documents) for tokens in self.tokens)

    @property
    def parts(self) -> list[PartEntry]:
        return [part for shard in self.shards for part in shard.parts]

    @property
    def postings(self) -> int:
        """The postings of deleted documents count until their part is merged."""
        return sum(part.postings for part in self.parts)

    @property
    def catalogue_files(self) -> list[FileEntry]:
        return list(filter(None, (self.catalogue_file, *self.later_catalogue_files)))

    @property
    def files(self) -> list[FileEntry]:
        return self.files_of(*range(len(self.shards)))

    @cached_property
    def _json(self) -> bytes:
        """A manifest that was read keeps its stored text, which `decode` puts here.

        Releases differ in their fields, so encoding it again would give the generation a new id.
        """
        content = msgspec.structs.asdict(self)
        del content["origin"], content["version"]
        for optional in ("later_catalogue_files", "synonyms_file", "receipts"):
            if not content[optional]:  # so that daemons that lack the field agree on the id
                del content[optional]
        return msgspec.json.encode(content)

    @cached_property
    def checksum(self) -> str:
        """A digest of the whole generation, as the manifest holds every file's checksum."""
        return xxhash.xxh3_64_hexdigest(self._json)

    @property
    def generation_id(self) -> str:
        return f"{self.generation}-{self.checksum}"

    def __repr__(self) -> str:
        size = f"documents={self.documents} shards={len(self.shards)}"
        return f"<Manifest of {self.schema.kind}: generation={self.generation} {size}>"

    def topology(self) -> Topology:
        schema, shapes = self.schema, self.shapes()
        return Topology(
            self.index_id,
            self.generation,
            self.generation_id,
            schema.kind,
            len(self.shards),
            sum(shape.clusters for shape in shapes),
            sum(shape.segments for shape in shapes),
            self.documents,
            str(schema.pruning or ""),
            schema.analysis,
            schema.query_model,
            schema.store_fields,
            self.origin.lineage,
            schema.fields,
            schema.positions,
        )

    def shard(self, number: int) -> ShardEntry:
        if not 0 <= number < len(self.shards):
            raise StorageError(f"the index has shards 0 to {len(self.shards) - 1}, not {number}")
        return self.shards[number]

    def files_of(self, *shards: int) -> list[FileEntry]:
        files = [file for number in shards for file in self.shard(number).files]
        files += filter(None, (*self.catalogue_files, self.synonyms_file))
        files += self.receipts.files if self.receipts else ()
        return list(dict.fromkeys(files))

    def shapes(self, *shards: int) -> list[Shape]:
        """The shapes of these shards' parts. With no shard named, of every part."""
        parts = [part for number in shards for part in self.shard(number).parts] or self.parts
        return [Shape(self.schema.layout, part.documents) for part in parts]

    def after(self, earlier: "Manifest | None", place_identity: str) -> "Manifest":
        """This manifest, numbered as the successor of `earlier` or else as a first generation."""
        if earlier is None:
            return self if self.index_id else replace(self, index_id=self.checksum)
        if changed := self.schema.differences(earlier.schema):
            log.warning("This generation differs from the last in its %s.", ", ".join(changed))
        if len(self.shards) != len(earlier.shards):
            log.warning(
                "The shard count changes from %d to %d. Any daemons of this index cannot follow "
                "that, and will not work together once some have restarted.",
                *(len(each.shards) for each in (earlier, self)),
            )
        generation = max(self.generation, earlier.generation + 1)
        successor = replace(self, index_id=earlier.index_id, generation=generation)
        if successor == self:  # a copy keeps its stored text, and so its id
            successor = self
        lineage = self._lineage_after(earlier, place_identity)
        return successor.with_origin(replace(self.origin, lineage=lineage))

    def _lineage_after(self, earlier: "Manifest", place_identity: str) -> str:
        """Keeps the lineage if it began in this place, and otherwise starts a new one.

        After `cp -r a b`, a commit to `a` keeps its lineage, and the first commit to `b` draws a
        new one. To tell which it is, a lineage starts with a digest of the place where it began.
        """
        ours, theirs = self.origin.lineage, earlier.origin.lineage
        if self.index_id == earlier.index_id and theirs in ("", ours):
            return ours  # a push that brings a copy up to date
        home = xxhash.xxh32_hexdigest(place_identity.encode())
        return theirs if theirs.startswith(home) else home + token_hex(8)

    def with_origin(self, origin: Origin) -> "Manifest":
        """The same generation, with the same id."""
        changed = replace(self, origin=origin)
        vars(changed)["_json"] = self._json
        return changed

    def has_content_of(self, other: "Manifest") -> bool:
        history = {name: getattr(other, name) for name in ("index_id", "generation", "origin")}
        return replace(self, **history) == other

    def encode(self) -> bytes:
        return self._text

    @cached_property
    def _text(self) -> bytes:
        index, origin = msgspec.Raw(self._json), msgspec.Raw(msgspec.json.encode(self.origin))
        envelope = _Envelope(FORMAT, self.version, self.checksum, index, origin, _digest(origin))
        return msgspec.json.format(msgspec.json.encode(envelope)) + b"\n"

    @staticmethod
    def decode(content: bytes, path: Path | str) -> "Manifest":
        try:
            envelope = msgspec.json.decode(content, type=_Envelope)
            if envelope.format != FORMAT:
                raise ValueError(f"its format is {envelope.format!r}")
            check_version(path, envelope.version)
            manifest = msgspec.json.decode(envelope.index, type=Manifest)
            manifest = replace(manifest, version=envelope.version)
            if envelope.origin:
                if _digest(envelope.origin) != envelope.origin_checksum:
                    raise ValueError("its origin has another checksum")
                origin = msgspec.json.decode(envelope.origin, type=Origin)
                manifest = replace(manifest, origin=origin)
            vars(manifest)["_json"] = msgspec.json.format(envelope.index, indent=-1)
        except (ValueError, RecursionError) as error:
            raise CorruptIndexError(f"{path} is damaged or is not ASC's: {error}") from error
        if manifest.checksum != envelope.checksum:
            raise CorruptIndexError(
                f"{path} is damaged: checksum {manifest.checksum}, not {envelope.checksum}"
            )
        return manifest


def _digest(text: msgspec.Raw) -> str:
    return xxhash.xxh3_64_hexdigest(msgspec.json.format(text, indent=-1))


def _check_kinds(**files: FileEntry | None) -> None:
    for kind, file in files.items():
        if file and file.kind != kind:
            raise ValueError(f"{file.name} is not a file of {kind}")


def is_manifest(path: Path) -> bool:
    """Whether the file is ours, of any format version."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Envelope).format == FORMAT
    except (msgspec.DecodeError, OSError):
        return False


class _Envelope(msgspec.Struct):
    """The outer JSON object, which has the same fields in every format version."""

    format: str
    version: int
    checksum: str
    index: msgspec.Raw
    origin: msgspec.Raw = msgspec.Raw()
    origin_checksum: str = ""
