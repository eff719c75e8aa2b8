"""An assembler for the few arm64 instructions that the loader's routines need.

A register is its number. Offsets are in bytes.
"""

from ligate.dyld.host.memory import place_code

X16, X17, FP, LR, SP = 16, 17, 29, 30, 31


class Arm64:
    def __init__(self) -> None:
        self.words: list[int] = []

    def finish(self) -> int:
        """The routine's address."""
        return place_code(b"".join(word.to_bytes(4, "little") for word in self.words))

    def constant(self, target: int, value: int) -> None:
        for part in range(4):
            opcode = 0xF2800000 if part else 0xD2800000  # movk, after one movz
            self.words.append(opcode | part << 21 | (value >> 16 * part & 0xFFFF) << 5 | target)

    def add(self, target: int, source: int, amount: int) -> None:
        """Either register may be SP."""
        self.words.append(
            (0xD1000000 if amount < 0 else 0x91000000) | abs(amount) << 10 | source << 5 | target
        )

    def move(self, target: int, source: int) -> None:
        self.add(target, source, 0)

    def add_register(self, target: int, left: int, right: int) -> None:
        self.words.append(0x8B000000 | right << 16 | left << 5 | target)

    def at_least_one(self, target: int, source: int) -> None:
        """A 32-bit value, with 1 in place of 0."""
        self.words.append(0x7100001F | source << 5)  # cmp source, #0
        self.words.append(0x1A9F1400 | source << 5 | target)  # csinc target, source, wzr, ne

    def split_floats(self) -> None:
        """Move the second of two floats that share d0 to s1."""
        self.words.append(0x5E0C0401)  # mov s1, v0.s[1]

    def _each(self, opcode: int, size: int, registers: "range | list[int]", base: int, offset: int) -> None:
        for index, register in enumerate(registers):
            self.words.append(opcode | (offset // size + index) << 10 | base << 5 | register)

    def load(self, registers: "range | list[int]", base: int, offset: int = 0) -> None:
        """Registers from consecutive words."""
        self._each(0xF9400000, 8, registers, base, offset)

    def store(self, registers: "range | list[int]", base: int, offset: int = 0) -> None:
        self._each(0xF9000000, 8, registers, base, offset)

    def load_floats(self, registers: range, base: int, offset: int) -> None:
        self._each(0xFD400000, 8, registers, base, offset)

    def store_floats(self, registers: range, base: int, offset: int) -> None:
        self._each(0xFD000000, 8, registers, base, offset)

    def load_vectors(self, registers: range, base: int, offset: int) -> None:
        self._each(0x3DC00000, 16, registers, base, offset)

    def store_vectors(self, registers: range, base: int, offset: int) -> None:
        self._each(0x3D800000, 16, registers, base, offset)

    def call_register(self, register: int) -> None:
        self.words.append(0xD63F0000 | register << 5)

    def jump_register(self, register: int) -> None:
        self.words.append(0xD61F0000 | register << 5)

    def call(self, address: int) -> None:
        """An address is reached through x17."""
        self.constant(X17, address)
        self.call_register(X17)

    def jump(self, address: int) -> None:
        self.constant(X17, address)
        self.jump_register(X17)

    def enter(self, size: int = 0) -> None:
        """Make a frame with `size` bytes at SP."""
        self.add(SP, SP, -16 - size)
        self.store([FP, LR], SP, size)
        self.add(FP, SP, size)

    def leave(self, size: int = 0) -> None:
        self.load([FP, LR], SP, size)
        self.add(SP, SP, 16 + size)

    def ret(self) -> None:
        self.words.append(0xD65F03C0)

    def supervisor_call(self) -> None:
        self.words.append(0xD4000001)
