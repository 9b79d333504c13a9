"""The files that hold handlers: C headers, ELF modules and raw binaries."""

SOURCE_SUFFIXES = (".asm", ".sp3", ".s")
ELF_MAGIC = b"\x7fELF"
