"""Reduce and measure hallucination in video language models."""

__version__ = "0.1.0"
