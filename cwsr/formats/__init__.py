"""The files that hold finished handlers: C headers, ELF modules and raw binaries."""
