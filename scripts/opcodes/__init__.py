"""The parts of scripts/opcode-tables."""
