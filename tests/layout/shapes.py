from dataclasses import fields

from hypothesis import strategies as st

from cwsr.arch import TARGETS, Shape
from cwsr.arch.shape import legal_values

ALL = list(TARGETS.values())
WITH_STACK = [target for target in ALL if target.queue.state_fields]


def name_of(target):
    return target.name


def pick_shape(target, pick):
    """`pick` takes a dimension's name and its legal values, and gives one."""
    chosen = {"wave": 0, "vgprs": 0}
    for field in fields(Shape):
        chosen[field.name] = pick(field.name, legal_values(target, field.name, Shape(**chosen)))
    return Shape(**chosen)


def corner_shapes(target):
    """The smallest, the largest and a middling shape of each wave size, for two waves."""
    return [
        pick_shape(target, lambda name, legal, w=wave, at=at: {"wave": w, "waves": 2}.get(name, legal[at(legal)]))
        for wave in target.geometry.wave_sizes
        for at in (lambda _: 0, lambda legal: len(legal) // 3, lambda _: -1)
    ]


@st.composite
def shapes(draw, target):
    return pick_shape(target, lambda _, legal: draw(st.sampled_from(legal)))
