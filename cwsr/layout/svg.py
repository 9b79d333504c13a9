"""A memory map as a picture: one bar to scale, and a labelled row for each region."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from cwsr.layout.regions import UNUSED, MemoryMap, Region

_WIDTH, _MARGIN, _TOP, _ROW = 820, 20, 68, 36
_BAR_WIDTH, _ROWS_LEFT = 70, 170
_SLOT_COLUMNS, _SLOT_ROW = 3, 22
_INK, _FAINT_INK, _UNUSED_FILL = "#1f2328", "#59636e", "#e6e8eb"
_FILLS = ("#8fbce6", "#f2c179", "#9fd3a5", "#e9a3a3", "#c4b0e3", "#8fd3d0", "#e3d98a", "#d9b29c")


def render_svg(memory: MemoryMap) -> str:
    rows_height = _ROW * len(memory.regions)
    slots_top = _TOP + rows_height + 2 * _MARGIN
    slot_rows = -(-len(memory.slots) // _SLOT_COLUMNS)
    height = slots_top + (_SLOT_ROW * slot_rows + _MARGIN if slot_rows else -_MARGIN)
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {_WIDTH} {height}")
    svg.attrib |= {"width": str(_WIDTH), "height": str(height), "font-family": "sans-serif", "font-size": "13"}
    _add(svg, "title", memory.title)
    _add(svg, "rect", width=_WIDTH, height=height, fill="white")
    _text(svg, _MARGIN, 30, memory.title, font_size=15, font_weight="bold")
    _text(svg, _MARGIN, 51, f"{memory.size:,} bytes. The bar on the left is to scale.", fill=_FAINT_INK)

    scale = rows_height / memory.size
    for number, region in enumerate(memory.regions):
        fill = _UNUSED_FILL if region.name == UNUSED else _FILLS[number % len(_FILLS)]
        _draw_region(svg, region, fill, scale, _TOP + number * _ROW)
    _add(svg, "rect", x=_MARGIN, y=_TOP, width=_BAR_WIDTH, height=rows_height, fill="none", stroke=_FAINT_INK)

    if memory.slots:
        _text(svg, _MARGIN, slots_top - 6, "Slots of hwregs", font_weight="bold")
    for number, slot in enumerate(memory.slots):
        column, row = divmod(number, slot_rows)
        x, y = _MARGIN + column * (_WIDTH - 2 * _MARGIN) // _SLOT_COLUMNS, slots_top + (row + 1) * _SLOT_ROW - 4
        _text(svg, x, y, f"{slot.offset:#07x}", font_family="monospace", fill=_FAINT_INK)
        _text(svg, x + 66, y, slot.name)
    indent(svg)
    return tostring(svg, encoding="unicode") + "\n"


def _draw_region(svg: Element, region: Region, fill: str, scale: float, row_top: int) -> None:
    top, bottom = _TOP + region.offset * scale, _TOP + (region.offset + region.size) * scale
    bar_right, right = _MARGIN + _BAR_WIDTH, _WIDTH - _MARGIN
    corners = [(bar_right, top), (_ROWS_LEFT, row_top), (_ROWS_LEFT, row_top + _ROW), (bar_right, bottom)]
    _add(svg, "rect", x=_MARGIN, y=f"{top:.2f}", width=_BAR_WIDTH, height=f"{bottom - top:.2f}", fill=fill)
    _add(svg, "polygon", points=" ".join(f"{x},{y:.2f}" for x, y in corners), fill=fill, fill_opacity=0.45)
    _add(svg, "rect", x=_ROWS_LEFT, y=row_top, width=right - _ROWS_LEFT, height=_ROW, fill=fill, stroke="white")
    baseline = row_top + _ROW // 2 + 5
    _text(svg, _ROWS_LEFT + 10, baseline, f"{region.offset:#07x}", font_family="monospace")
    _text(svg, _ROWS_LEFT + 100, baseline, region.name, font_weight="bold")
    _text(svg, _ROWS_LEFT + 230, baseline, region.content)
    _text(svg, right - 10, baseline, f"{region.size:,} B", text_anchor="end")


def _text(svg: Element, x: int, y: int, text: str, fill: str = _INK, **style: str | int) -> None:
    _add(svg, "text", text, x=x, y=y, fill=fill, **style)


def _add(svg: Element, tag: str, text: str | None = None, /, **attributes: object) -> None:
    SubElement(svg, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()}).text = text
