"""Decodes machine code and prints it in LLVM's syntax."""

from cwsr.isa.decoder import decode, decode_all
from cwsr.isa.instruction import Instruction, Operand

__all__ = ["Instruction", "Operand", "decode", "decode_all"]
