"""From text to terms."""

from asc_core.analysis.analyser import Analyser, Analysis

__all__ = ["Analyser", "Analysis"]
