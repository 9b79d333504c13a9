"""What each instruction means. Importing a module registers its instructions."""

from cwsr.sim.instructions import (
    barriers,
    control,
    hardware,
    lane_routes,
    lds,
    scalar_alu,
    scalar_memory,
    vector_alu,
    vector_memory,
    vector_moves,
    waits,
)
from cwsr.sim.instructions.registry import find_meaning

__all__ = [
    "barriers",
    "control",
    "find_meaning",
    "hardware",
    "lane_routes",
    "lds",
    "scalar_alu",
    "scalar_memory",
    "vector_alu",
    "vector_memory",
    "vector_moves",
    "waits",
]
