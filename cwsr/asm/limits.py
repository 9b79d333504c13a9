"""How large a source may be. docs/language.md sets these beside what the kernel's sources need."""

SOURCE_BYTES = 4 << 20
"""For one file, and again for everything after preprocessing."""
SOURCE_LINES = 200_000
LINE_TOKENS = 10_000
NAME_LENGTH = 255
INCLUDES = 64
"""Uses of `.include` and `.incbin`. clang stops `#include` at a depth of 200."""

BLOCK_DEPTH = 64
EXPRESSION_DEPTH = 64
CALL_DEPTH = 100
STEPS = 2_000_000
"""Running a statement takes one step for each of its tokens."""
STATEMENTS = 100_000
"""Instructions and labels that a source expands to."""
INTEGER_BITS = 256
OPERAND_LENGTH = 1024
REGISTER_NUMBER = 1023

CLANG_CPU_SECONDS = 3
CLANG_WAIT_SECONDS = 20
CLANG_MEMORY = 2 << 30
CLANG_OUTPUT = 8 << 20
