"""LLVM's view of machine code, and instructions to ask it about."""

import re
import struct
import subprocess

from cwsr.arch.processors import Processor
from cwsr.isa import decode
from cwsr.isa.tables import instruction_set

_LINE = re.compile(r"^\t(.*?)\s*// [0-9A-F]+: ((?:[0-9A-F]{8} ?)+)", re.MULTILINE)
_CODES = (106, 124, 125, 126, 127, 128, 200, 240, 248, 253, 254, 255, 255)
_LITERALS = (0, 1, 0x3C00, 0x3F80, 0xFFFF, 0x3F800000, 0x3FF00000, 0xFFFFFFFF)


def _halves(target):
    return [f"--mattr={feature}" for feature in Processor.named(target.processor).features if "true16" in feature]


def _mc(llvm, target, source, *options):
    command = [llvm("mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={target.processor}", *_halves(target), *options]
    return subprocess.run(command, input=source, text=True, capture_output=True)


def objdump(llvm, target, pieces, folder):
    """For each run of words, the text and the words of each instruction that llvm-objdump finds."""
    # A branch shows a symbol in place of its distance, unless that symbol is a function.
    source = "".join(
        f".type piece{n},@function\npiece{n}: .long {', '.join(map(str, words))}\n" for n, words in enumerate(pieces)
    )
    _mc(llvm, target, source, "-filetype=obj", "-o", folder / "pieces.o").check_returncode()
    command = [llvm("objdump"), "-dz", *_halves(target), folder / "pieces.o"]
    blocks = re.split(r"<piece\d+>:", subprocess.run(command, text=True, capture_output=True, check=True).stdout)[1:]
    return [
        [(text, tuple(int(word, 16) for word in words.split())) for text, words in _LINE.findall(block)]
        for block in blocks
    ]


def assembled(llvm, target, texts):
    """The words of each line; none for one that LLVM refuses."""
    blocks = _mc(llvm, target, "".join(f"{text}\n.byte 1\n" for text in texts), "-show-encoding").stdout
    codes = [
        bytes.fromhex("".join(re.findall(r"[\[,]0x(..)", block.partition("encoding:")[2])))
        for block in blocks.split(".byte")[:-1]
    ]
    return [struct.unpack(f"<{len(code) // 4}I", code) for code in codes]


def every_form(target):
    isa = instruction_set(target.processor)
    formats = {format.name: format for format in isa.encoding.formats}
    return [form for name, opcode in isa.rows for form in isa.forms(formats[name], formats[name].opcode.put(opcode))]


def instance(target, form, random):
    """The form with random operands and modifiers, which need not be valid together."""
    number = form.pattern
    for name, bits in form.format.operands.items():
        if not bits.put(-1) & form.fixed_bits and (name not in form.unused or random.random() < 0.1):
            aligned = random.randrange(0, 96, 4)
            choices = (random.getrandbits(bits.width), aligned, 256 + aligned, 256 + aligned, random.choice(_CODES))
            number = bits.put(random.choice(choices), number)
    for name, mask in form.modifiers.items():
        number ^= form.format.modifiers[name].put(mask & random.getrandbits(24) * random.getrandbits(1))
    words = [number >> 32 * place & 0xFFFFFFFF for place in range(form.format.words)]
    words += [random.choice((random.getrandbits(32), random.choice(_LITERALS))) for _ in range(2)]
    return decode(target, words, 0)
