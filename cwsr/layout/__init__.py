"""The save area as `construct` structs, and everything that is derived from them."""

from cwsr.layout.area import build_area, queue_area
from cwsr.layout.c_header import layout_header
from cwsr.layout.record import hwreg_offsets, record_parts, record_size, wave_record

__all__ = ["build_area", "hwreg_offsets", "layout_header", "queue_area", "record_parts", "record_size", "wave_record"]
