"""The save area as `construct` structs, and everything that is derived from them."""

from cwsr.layout.record import hwreg_offsets, record_parts, record_size, wave_record

__all__ = ["hwreg_offsets", "record_parts", "record_size", "wave_record"]
