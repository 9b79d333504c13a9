"""Runs every path of a case, and sums up its faults in terms that mean the same in any process."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_

from cwsr.sim import logic
from cwsr.sim.faults import UNMODELLED, Fault
from cwsr.sim.logic import FALSE, TRUE, TooComplex
from cwsr.sim.path import Path
from cwsr.sim.program import Program
from cwsr.sim.values import Value, truth
from cwsr.sim.wave import RESTORE, TRAP
from cwsr.verify.cases import Case
from cwsr.verify.round_trip import run_path
from cwsr.verify.stage import Stage
from cwsr.verify.states import State

MOST_PATHS, MOST_TRAP_PATHS = 64, 800
_MOST_PATHS_ONCE_STOPPED = 4
_STEPS_TO_SET_UP = 1500
_LOSSES = ("save", "restore", "return", "hand-off")
UNLIKELY = "unlikely-state"

Edge = tuple[int, int | None]


@dataclass(frozen=True, slots=True)
class Observation:
    fault: Fault
    """Its `when` is spent: `needs` says what it meant."""
    needs: tuple[str, ...]
    """The fields that must be set at entry for it to happen."""
    path: int


@dataclass
class Outcome:
    case: Case
    observations: list[Observation] = field(default_factory=list)
    paths: int = 0
    wasted_steps: int = 0
    """The instructions of paths that stopped, and of the later paths of a case that fails or has too many."""
    finished: bool = True
    """Every path ran to its end, so what was not observed does not happen."""
    edges: dict[str, set[Edge]] = field(default_factory=lambda: {TRAP: set(), RESTORE: set()})


def paths_of(
    case: Case, saver: Program, restorer: Program, trace: Callable[[int, str], None] | None
) -> Iterator[Stage]:
    """A stage for each path. The caller runs it, and that reveals the paths that fork from it."""
    assumptions, number = [TRUE], 0
    while assumptions:
        stage = Stage(case, saver, restorer, Path(assumptions.pop()))
        if trace:
            stage.trace = lambda line, path=number: trace(path, line)
        yield stage
        assumptions += stage.path.forks
        number += 1


def explore(case: Case, saver: Program, restorer: Program, trace: Callable[[int, str], None] | None = None) -> Outcome:
    outcome, found = Outcome(case), dict[tuple[str, str, str], Observation]()
    limit, stopped, failed = MOST_TRAP_PATHS if "trap" in case else MOST_PATHS, 0, 0
    entry: State | None = None
    for stage in paths_of(case, saver, restorer, trace):
        if outcome.paths == limit or stopped == _MOST_PATHS_ONCE_STOPPED or failed == MOST_PATHS // 4:
            outcome.finished = False
            if not stopped and not failed:
                _note(found, _undecided("paths", f"the handler branches on its data in more than {limit} ways"), 0)
            break
        try:
            entry = run_path(stage)
        except TooComplex:
            outcome.finished = False
            _note(found, _undecided("arithmetic", "a result is too large a function to compare"), outcome.paths)
        for machine in stage.machines:
            outcome.edges[machine.phase] |= machine.edges
            for fault in machine.faults:
                _note(found, fault, outcome.paths)
        steps = sum(machine.steps for machine in stage.machines) + _STEPS_TO_SET_UP
        loses = any(fault.check in _LOSSES for machine in stage.machines for fault in machine.faults)
        stops = not all(machine.finished for machine in stage.machines)
        if stops or (outcome.paths and (loses or failed or outcome.paths > limit // 2)):
            outcome.wasted_steps += steps
        outcome.finished &= not stops
        stopped, failed = stopped + stops, failed + (loses and "trap" not in case)
        outcome.paths += 1
    for observation in found.values():
        needs = tuple(_needs(entry, observation.fault)) if entry else ()
        outcome.observations.append(Observation(replace(observation.fault, when=TRUE), needs, observation.path))
    return outcome


def _undecided(state: str, message: str) -> Fault:
    return Fault(UNMODELLED, state, message, TRAP)


def _note(found: dict[tuple[str, str, str], Observation], fault: Fault, path: int) -> None:
    first = found.setdefault((fault.check, fault.state, fault.extent), Observation(fault, (), path))
    try:
        when = logic.either(first.fault.when, fault.when)
    except TooComplex:
        when = TRUE
    found[fault.check, fault.state, fault.extent] = replace(first, fault=replace(first.fault, when=when))


def _needs(entry: State, fault: Fault) -> Iterator[str]:
    if fault.when == TRUE:
        return

    def needed(value: Value) -> bool:
        return not isinstance(value, int) and logic.choose(truth(value), FALSE, fault.when) == FALSE

    target = entry.target
    for register in target.registers:
        if register.name in entry.waves[0].hardware or register.name == "TTMP1":
            for each in register.fields:
                its_own = str(each) == fault.state.partition("[")[0] or each.name in fault.extent
                if each.width < 16 and not its_own and needed(entry.field(str(each))):
                    yield str(each)
    if needed(reduce(or_, map(entry.field, target.roles.unlikely), 0)):
        yield UNLIKELY
