"""Hazards: pairs of instructions that hardware does not keep apart itself. Checked along every edge that ran."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass

from cwsr.arch import Target
from cwsr.sim.faults import Fault
from cwsr.sim.operands import CONTROL, DS, SALU, SMEM, VALU, VECTOR_UNITS, VMEM, Step
from cwsr.sim.program import Program
from cwsr.sim.scalars import EXEC, M0, VCC, VGPRS, register_name
from cwsr.verify.explore import Edge

Test = Callable[[Step], object]
_FOREVER = 1 << 30
_DS_NOPS = 8
_UNSAFE_BRANCH_OFFSET = 0x3F
_VM_VSRC_BITS = 0x1C


@dataclass(frozen=True)
class Hazard:
    rule: str
    what: str
    first: Test
    clash: Callable[[Step, Step], Set[int | str] | None]
    """The registers over which a later instruction clashes with the first."""
    states: int = _FOREVER
    """The wait states that must lie between."""
    cure: Test = lambda step: False


def _hwreg(target: Target, step: Step) -> set[str]:
    if not step.name.startswith(("s_setreg", "s_getreg")):
        return set()
    number = step.instruction.operands[step.name.startswith("s_getreg")].value & 63
    return {register.name for register in target.registers if register.id == number}


def _sets_field(target: Target, step: Step, name: str) -> bool:
    if not step.name.startswith("s_setreg") or target.field(name).register not in _hwreg(target, step):
        return False
    operand = step.instruction.operands[0].value & 0xFFFF
    return 0 <= target.field(name).shift - (operand >> 6 & 31) <= operand >> 11


def _scalars(registers: Set[int]) -> set[int]:
    return {register for register in registers if register < VGPRS}


def _sgprs_read(step: Step) -> set[int]:
    return _scalars(step.reads) - {EXEC, EXEC + 1, M0}


def _lane_select(step: Step) -> set[int]:
    return set(step.operand_registers.get(2, ())) if step.name in ("v_readlane_b32", "v_writelane_b32") else set()


def _uses_m0_for_lds(step: Step) -> bool:
    return M0 in step.reads and (step.unit == VMEM or "addtid" in step.name)


def _wide_store_data(step: Step) -> set[int]:
    """The data of a store of more than 64 bits that has no scalar offset."""
    if step.unit != VMEM or "store" not in step.name or not step.name.endswith(("b96", "b128")):
        return set()
    if step.name.startswith("buffer"):
        return set(step.operand_registers[0]) if step.instruction.operands[-1].kind in ("const", "null") else set()
    return set(step.operand_registers[1])


def _waits_for(step: Step, *names: str) -> bool:
    return step.name in names and not any(o.value for o in step.instruction.operands if o.kind == "imm")


def _hazards(target: Target) -> list[Hazard]:
    """Wait states are from table 9 of the MI200 ISA manual and from LLVM's hazard recognizer."""

    def setreg(step: Step) -> bool:
        return step.name.startswith("s_setreg")

    def sets_m0(step: Step) -> bool:
        return step.unit == SALU and M0 in step.writes

    def valu(step: Step) -> bool:
        return step.unit == VALU

    def on(test: Test, register: int | str) -> Callable[[Step, Step], Set[int | str] | None]:
        return lambda first, then: {register} if test(then) else None

    def lets_go_of_sgprs(step: Step) -> bool:
        if step.name == "s_wait_alu" or step.name == "s_waitcnt_depctr":
            return not step.instruction.operands[0].value & _VM_VSRC_BITS
        return valu(step) or _waits_for(step, "s_waitcnt")

    def frees_smem(step: Step) -> bool:
        lgkm = sum(1 << bit for bit in target.execution.waitcnt_lgkm)
        waits = step.name == "s_waitcnt" and not step.instruction.operands[0].value & lgkm
        return step.unit == SALU or waits or _waits_for(step, "s_waitcnt_lgkmcnt")

    store_states = 2 if target.has("H15") else 1
    return [
        Hazard("H01", "is accessed", setreg, lambda a, b: _hwreg(target, a) & _hwreg(target, b), 2),
        Hazard(
            "H02",
            "is needed by s_rfe",
            lambda a: setreg(a) and "TRAPSTS" in _hwreg(target, a),
            on(lambda b: b.name.startswith("s_rfe"), "TRAPSTS"),
            1,
        ),
        Hazard(
            "H03",
            "is read",
            lambda a: a.name == "s_setvskip",
            on(lambda b: not setreg(b) and "MODE" in _hwreg(target, b), "MODE"),
            2,
        ),
        Hazard(
            "H04",
            "is needed by a vector instruction",
            lambda a: _sets_field(target, a, target.roles.vskip),
            on(lambda b: b.unit in VECTOR_UNITS, "MODE.VSKIP"),
            2,
        ),
        Hazard("H05", "indexes a scalar move", sets_m0, on(lambda b: b.name.startswith("s_movrel"), M0), 1),
        Hazard("H06", "is needed by a message", sets_m0, on(lambda b: b.name == "s_sendmsg", M0), 1),
        Hazard("H07", "is an LDS address", sets_m0, on(_uses_m0_for_lds, M0), 1),
        Hazard(
            "H08",
            "is read by a vector memory instruction",
            valu,
            lambda a, b: a.writes & _sgprs_read(b) if b.unit == VMEM else None,
            5,
        ),
        Hazard("H09", "selects a lane", valu, lambda a, b: a.writes & _lane_select(b), 4),
        Hazard(
            "H10",
            "is read by v_readlane",
            valu,
            lambda a, b: a.writes & b.reads - _scalars(b.reads) if b.name.startswith("v_read") else None,
            1,
        ),
        Hazard(
            "H11",
            "is read by a memory instruction",
            lambda a: a.name.startswith("v_accvgpr_read"),
            lambda a, b: a.writes & b.reads if b.unit in (VMEM, DS) else None,
            2,
        ),
        Hazard(
            "H12",
            "is read by v_accvgpr_write",
            valu,
            lambda a, b: a.writes & b.reads - _scalars(b.reads) if b.name.startswith("v_accvgpr_write") else None,
            2,
        ),
        Hazard(
            "H13",
            "is read as VCCZ or EXECZ",
            valu,
            lambda a, b: (
                a.writes & {{"vccz": VCC, "execz": EXEC}.get(o.kind, -1) for o in b.instruction.operands}
                if valu(b)
                else None
            ),
            5,
        ),
        Hazard("H14", "is overwritten", _wide_store_data, lambda a, b: _wide_store_data(a) & b.writes, 1),
        Hazard(
            "H14",
            "is overwritten",
            _wide_store_data,
            lambda a, b: _wide_store_data(a) & b.writes if valu(b) else None,
            store_states,
        ),
        Hazard("H15", "is read by the VALU", valu, lambda a, b: a.writes & _sgprs_read(b) if valu(b) else None, 2),
        Hazard(
            "H16",
            "is overwritten by the scalar unit",
            lambda a: a.unit in (VMEM, DS),
            lambda a, b: a.reads & b.writes if b.unit in (SALU, SMEM) else None,
            cure=lets_go_of_sgprs,
        ),
        Hazard(
            "H17",
            "is overwritten by the VALU",
            lambda a: a.unit == SMEM,
            lambda a, b: a.reads & b.writes if valu(b) else None,
            cure=frees_smem,
        ),
    ]


class _Flow:
    def __init__(self, program: Program, edges: Iterable[Edge], phase: str) -> None:
        self.program, self.phase = program, phase
        self.after: dict[int, list[Step]] = defaultdict(list)
        self.before: dict[int, list[Step]] = defaultdict(list)
        steps = {offset: program.bind(offset) for offset in sorted({start for start, _ in edges})}
        self.steps = list(steps.values())
        for start, end in sorted((start, end) for start, end in edges if end in steps):
            self.after[start].append(steps[end])
            self.before[end].append(steps[start])

    def within(self, first: Step, limit: int, worth: Callable[[Step], int]) -> Iterator[Step]:
        """The instructions that can follow `first` before the `worth` of those between adds up to `limit`."""
        todo, least = [(first, 0)], dict[int, int]()
        while todo:
            step, passed = todo.pop()
            for then in self.after[step.instruction.offset]:
                if passed < least.get(then.instruction.offset, limit):
                    least[then.instruction.offset] = passed
                    yield then
                    todo.append((then, passed + worth(then)))

    def fault(self, rule: str, state: str, step: Step, message: str, first: Step | None = None) -> Fault:
        cause = f" ({self.program.describe(first.instruction.offset)})" if first else ""
        return Fault(rule, state, message + cause, self.phase, step.instruction.offset)


def _wait_states(step: Step) -> int:
    return 1 + (step.instruction.operands[0].value & 15 if step.name == "s_nop" else 0)


def _is_branch(step: Step) -> bool:
    return step.unit == CONTROL and "branch" in step.name


def _pairs(flow: _Flow, hazard: Hazard) -> Iterator[Fault]:
    def worth(step: Step) -> int:
        return _wait_states(step) if hazard.states < _FOREVER else _FOREVER * bool(hazard.cure(step))

    needs = f"; it needs {hazard.states} wait state{'s' * (hazard.states > 1)}" if hazard.states < _FOREVER else ""
    for first in filter(hazard.first, flow.steps):
        for then in flow.within(first, hazard.states, worth):
            if clashing := hazard.clash(first, then):
                register = min(clashing)
                name = register if isinstance(register, str) else register_name(flow.program.target, register)
                message = f"{name} {hazard.what} too soon after {first.instruction.mnemonic}{needs}"
                state = name if hazard.states < _FOREVER else f"{first.unit}-{then.unit}"
                yield flow.fault(hazard.rule, state, then, message, first)


def _lds_beside_memory(flow: _Flow) -> Iterator[Fault]:
    def ends(step: Step) -> int:
        return int(step.unit in (VMEM, DS) or _waits_for(step, "s_waitcnt_vscnt"))

    for first in (step for step in flow.steps if step.unit in (VMEM, DS)):
        for branch in filter(_is_branch, flow.within(first, 1, ends)):
            for then in flow.within(branch, 1, ends):
                if {first.unit, then.unit} == {VMEM, DS}:
                    message = "a branch lies between an LDS and a vector memory access, with no s_waitcnt_vscnt 0"
                    yield flow.fault("H18", f"{first.unit}-{then.unit}", then, message, first)


def _branch_offsets(flow: _Flow) -> Iterator[Fault]:
    for step in filter(_is_branch, flow.steps):
        if step.instruction.operands[0].value == _UNSAFE_BRANCH_OFFSET:
            yield flow.fault("H19", "branch", step, "a branch has the offset 0x3f")


def _status_reads(flow: _Flow) -> Iterator[Fault]:
    for step in (step for step in flow.steps if step.name == "s_getreg_b32"):
        for name in _hwreg(flow.program.target, step) & {"STATUS", "STATE_PRIV", "EXCP_FLAG_PRIV", "EXCP_FLAG_USER"}:
            if not all(_waits_for(before, "s_wait_alu") for before in flow.before[step.instruction.offset]):
                yield flow.fault("H20", name, step, f"{name} is read without an s_wait_alu 0 just before")


def _sgpr_read_runs(flow: _Flow) -> Iterator[Fault]:
    def reads_sgprs(step: Step) -> bool:
        return step.unit == VALU and bool(_sgprs_read(step))

    for last in filter(reads_sgprs, flow.steps):
        if any(map(reads_sgprs, flow.before[last.instruction.offset])):
            for then in flow.within(last, _DS_NOPS, lambda step: int(step.name == "ds_nop")):
                if then.unit == SALU:
                    message = f"scalar work follows a run of VALU reads of SGPRs without {_DS_NOPS} ds_nop"
                    yield flow.fault("W36", "ds_nop", then, message, last)
                    break


_SPECIAL = {"H18": _lds_beside_memory, "H19": _branch_offsets, "H20": _status_reads, "W36": _sgpr_read_runs}


def hazard_faults(program: Program, edges: Set[Edge], phase: str) -> Iterator[Fault]:
    flow, target = _Flow(program, edges, phase), program.target
    for hazard in _hazards(target):
        if target.has(hazard.rule):
            yield from _pairs(flow, hazard)
    for rule, check in _SPECIAL.items():
        if target.has(rule):
            yield from check(flow)
