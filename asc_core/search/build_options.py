"""Works out from a manifest which options its index was built with."""

from typing import Any

from msgspec.structs import asdict

from asc_contract.schema import Analysis
from asc_core.analysis.settings import STOP_LISTS, analysis_of
from asc_core.bm25 import Bm25
from asc_core.clustering.shape import OCTET, Layout
from asc_core.storage.manifest import Manifest


def build_options(manifest: Manifest) -> dict[str, Any]:
    """The keywords of `build` that differ from its defaults, in JSON's types."""
    schema, layout = manifest.schema, manifest.schema.layout
    options: dict[str, Any] = {"shards": len(manifest.shards)} if len(manifest.shards) > 1 else {}
    options |= {name: each for name, each in asdict(schema.field_names).items() if each is not None}
    if schema.search_fields:
        options["search_fields"] = [field.name for field in schema.search_fields]
    if schema.bm25:
        options |= _differences(asdict(schema.bm25), asdict(Bm25()))
    if schema.analysis:
        options |= _analysis_options(schema.analysis, has_text=bool(schema.bm25))
    if schema.document_model:
        options["encoder"] = schema.document_model.name
    if schema.query_model and schema.query_model.name != options.get("encoder"):
        options["query_encoder"] = schema.query_model.name
    if schema.pruning:
        options |= {name: rule for name, rule in asdict(schema.pruning).items() if rule}
    if schema.unindexed_fields:
        options["unindexed_fields"] = schema.unindexed_fields
    usual_layout = asdict(Layout()) | {"segments": -(-layout.cluster_size // OCTET)}
    options |= _differences(asdict(layout), usual_layout)
    switches = {"store_fields": schema.store_fields}
    if manifest.version > 1:  # format 1 had neither of these to choose
        switches |= {"positions": schema.positions or not schema.bm25, "compress": schema.compress}
    options |= {name: False for name, is_on in switches.items() if not is_on}
    return {name: list(each) if type(each) is tuple else each for name, each in options.items()}


def _analysis_options(analysis: Analysis, has_text: bool) -> dict[str, Any]:
    options: dict[str, Any] = {}
    # An index of vectors has an analysis only if its build states one.
    if analysis.tokeniser != analysis_of().tokeniser or not has_text:
        options["tokeniser"] = analysis.tokeniser
    if analysis.stemmer != analysis_of(analysis.tokeniser).stemmer:
        options["stemmer"] = analysis.stemmer
    if analysis.stop_words != analysis_of(analysis.tokeniser, analysis.stemmer).stop_words:
        names = {tuple(sorted(words)): name for name, words in STOP_LISTS.items()}
        options["stop_words"] = names.get(analysis.stop_words, analysis.stop_words)
    return options


def _differences(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value != defaults[name]}
