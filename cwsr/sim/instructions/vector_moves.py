"""Vector instructions that move words unchanged."""

from cwsr.sim.instructions.registry import instruction
from cwsr.sim.operands import CONTROL, DST, SRC0, VALU, Binder, Run
from cwsr.sim.scalars import EXEC, M0
from cwsr.sim.wave import Wave
from cwsr.sim.words import unpack

_INDEX_MASK = 0x3FF


@instruction(VALU, r"v_mov_b32|v_accvgpr_(read|write|mov)(_b32)?")
def _move(bind: Binder) -> Run:
    register, read = bind.register(0, DST, written=True), bind.lane_words(1, SRC0)
    if "accvgpr" in bind.name:
        bind.modifier("op_sel_hi")  # Their encoding has it set.

    def run(wave: Wave) -> None:
        lanes = wave.lanes()
        wave.put_row(register(wave), lanes, read(wave, lanes))

    return run


@instruction(VALU, r"v_movrel(s|d|sd|sd_2)_b32|v_swap(rel)?_b32")
def _move_relative(bind: Binder) -> Run:
    form = bind.name.removeprefix("v_").removesuffix("_b32")
    to, swaps = bind.register(0, DST, written=True), form.startswith("swap")
    origin = None if form == "movreld" else bind.register(1, SRC0, written=swaps)
    read = bind.lane_words(1, SRC0)
    if form != "swap":
        bind.reads.add(M0)

    def run(wave: Wave) -> None:
        lanes = wave.lanes()
        m0 = 0 if form == "swap" else wave.path.concrete(unpack(wave.get(M0)))
        if form in ("movrelsd_2", "swaprel"):
            ahead, onto = m0 & _INDEX_MASK, m0 >> 16 & _INDEX_MASK
        else:
            index = min(m0, _INDEX_MASK + 1)
            ahead, onto = index, 0 if form == "movrels" else index
        words = wave.get_lanes(origin(wave) + ahead, lanes) if origin else read(wave, lanes)
        if origin and swaps:
            wave.put_row(origin(wave) + ahead, lanes, wave.get_lanes(to(wave) + onto, lanes))
        wave.put_row(to(wave) + onto, lanes, words)

    return run


@instruction(VALU, r"v_read(first)?lane_b32")
def _read_lane(bind: Binder) -> Run:
    code, register = bind.code(0, written=True), bind.register(1, SRC0)
    chosen = None if "first" in bind.name else bind.source(2)
    if chosen:
        bind.reads -= {EXEC, EXEC + 1}

    def run(wave: Wave) -> None:
        lane = wave.path.concrete(chosen(wave) & wave.shape.wave - 1) if chosen else next(iter(wave.lanes()), 0)
        wave.put(code, wave.get_row(register(wave))[lane])

    return run


@instruction(VALU, "v_writelane_b32")
def _write_lane(bind: Binder) -> Run:
    bind.reads -= {EXEC, EXEC + 1}
    register, word, chosen = bind.register(0, DST, written=True), bind.word(1), bind.source(2)
    return lambda wave: wave.put_row(
        register(wave), (wave.path.concrete(chosen(wave) & wave.shape.wave - 1),), (word(wave),)
    )


@instruction(VALU, "v_nop|v_pipeflush")
def _nothing(bind: Binder) -> Run:
    return lambda wave: None


@instruction(CONTROL, "v_clrexcp")
def _clear_exceptions(bind: Binder) -> Run:
    def run(wave: Wave) -> None:
        wave.history.cleared_exceptions = True

    return run
