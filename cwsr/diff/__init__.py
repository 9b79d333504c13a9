"""Compares two handlers instruction by instruction."""

from cwsr.diff.align import Comparison, compare

__all__ = ["Comparison", "compare"]
