"""From text to terms."""

from asc_core.analysis.analyser import Analyser
from asc_core.analysis.settings import analysis_of

__all__ = ["Analyser", "analysis_of"]
