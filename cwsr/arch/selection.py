"""Turns what a user typed into targets."""

from cwsr.arch.catalog import TARGETS, find_target
from cwsr.arch.target import Target


def select_target(name: str) -> Target:
    return find_target(name)


def select_targets(names: str) -> list[Target]:
    """The targets of a comma-separated list, each once; `all` stands for the built-in ones."""
    chosen: dict[str, Target] = {}
    for name in names.split(","):
        for target in TARGETS.values() if name.strip().lower() == "all" else [select_target(name)]:
            chosen[target.name] = target
    return list(chosen.values())
