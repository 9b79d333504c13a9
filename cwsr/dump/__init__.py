"""Reads captured save areas, and goes on past damage."""

from cwsr.dump.area import read_area, read_record, read_stack
from cwsr.dump.model import Dump, Problem, Wave

__all__ = ["Dump", "Problem", "Wave", "read_area", "read_record", "read_stack"]
