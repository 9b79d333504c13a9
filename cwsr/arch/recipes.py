"""How the kernel's sources give each array. This is a fact about Linux, not about hardware.

The sources' own comments misspell two of these names and leave one out; the names here are the ones that rebuild
the shipped arrays.
"""

FAMILY_MACRO = "ASIC_FAMILY"

# For each target: its usual source, then the names that a source may define for its chip. The gfx8 source has none.
KERNEL_SOURCES = {
    "gfx8": ("cwsr_trap_handler_gfx8.asm", ()),
    "gfx9": ("cwsr_trap_handler_gfx9.asm", ("CHIP_VEGAM",)),
    "arcturus": ("cwsr_trap_handler_gfx9.asm", ("CHIP_ARCTURUS",)),
    "aldebaran": ("cwsr_trap_handler_gfx9.asm", ("CHIP_ALDEBARAN",)),
    "gfx9_4_3": ("cwsr_trap_handler_gfx9.asm", ("CHIP_GC_9_4_3",)),
    "gfx9_5_0": ("cwsr_trap_handler_gfx9.asm", ("CHIP_GC_9_5_0",)),
    "nv1x": ("cwsr_trap_handler_gfx10.asm", ("CHIP_NAVI10",)),
    "gfx10": ("cwsr_trap_handler_gfx10.asm", ("CHIP_SIENNA_CICHLID",)),
    "gfx11": ("cwsr_trap_handler_gfx10.asm", ("CHIP_PLUM_BONITO",)),
    "gfx12": ("cwsr_trap_handler_gfx12.asm", ("CHIP_GFX12",)),
    # The second name is inferred from the array's, for trees that rename the chip.
    "gfx12_1_0": ("cwsr_trap_handler_gfx12.asm", ("CHIP_GC_12_0_3", "CHIP_GC_12_1_0")),
}
