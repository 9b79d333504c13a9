"""Facts about the hardware: targets, their registers, their legal shapes and their errata."""

from cwsr.arch.catalog import TARGETS, find_target
from cwsr.arch.registers import Field, Register
from cwsr.arch.shape import Shape
from cwsr.arch.target import Target

__all__ = ["TARGETS", "Field", "Register", "Shape", "Target", "find_target"]
