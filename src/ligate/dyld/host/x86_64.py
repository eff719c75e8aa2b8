"""An assembler for the few x86-64 instructions that the loader's routines need.

Operands come in Intel's order, destination first. `RDI[8]` is the memory at rdi + 8.
"""

from __future__ import annotations

from ligate.dyld.host.memory import WORD_MASK, place_code


class Memory:
    """Without a base, the offset counts from the thread's own pointer."""

    def __init__(self, base: Register | None, offset: int) -> None:
        self.base, self.offset = base, offset


class Register:
    def __init__(self, number: int) -> None:
        self.number = number

    def __getitem__(self, offset: int) -> Memory:
        return Memory(self, offset)


RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 = map(Register, range(16))
ARGUMENTS = (RDI, RSI, RDX, RCX, R8, R9)
CALLEE_SAVED = (RBX, RBP, R12, R13, R14, R15)
FLOAT_ARGUMENTS = 8

# Conditions, after `compare`. Flipping the lowest bit gives the opposite.
BELOW, EQUAL, NOT_EQUAL, GREATER = 0x2, 0x4, 0x5, 0xF

VECTOR_STATE, VECTOR_STATE_SIZE = 0xE7, 2752  # x87, SSE, AVX and AVX-512, as xsave numbers them
XSAVE_HEADER = 512


def _int32(value: int) -> bytes:
    return value.to_bytes(4, "little", signed=True)


class _Skip:
    """The jump over the body of a `with`."""

    def __init__(self, code: bytearray) -> None:
        self.code, self.start = code, len(code)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.code[self.start - 4 : self.start] = _int32(len(self.code) - self.start)


class X86:
    """`size` is that of the operands, in bytes: 8 or 4."""

    def __init__(self) -> None:
        self.code = bytearray()

    def finish(self) -> int:
        """The routine's address."""
        return place_code(bytes(self.code))

    def _encode(
        self, opcode: bytes, number: int, operand: Register | Memory, size: int = 8, prefix: bytes = b""
    ) -> None:
        """`number` is a register's, or the rest of the opcode."""
        field = (number & 7) << 3
        if isinstance(operand, Register):
            base, tail = operand.number, bytes([0xC0 | field | operand.number & 7])
        elif operand.base is None:
            base, prefix, tail = 0, b"\x64" + prefix, bytes([field | 4, 0x25]) + _int32(operand.offset)
        else:
            base = operand.base.number
            tail = bytes([0x80 | field | 4, 0x20 | base & 7]) + _int32(operand.offset)
        self.code += prefix + bytes([0x40 | (size == 8) << 3 | number >> 3 << 2 | base >> 3]) + opcode + tail

    def move(self, target: Register | Memory, source: Register | Memory | int, size: int = 8) -> None:
        if isinstance(source, Register):
            self._encode(b"\x89", source.number, target, size)
        elif isinstance(source, Memory):
            assert isinstance(target, Register)
            self._encode(b"\x8b", target.number, source, size)
        elif isinstance(target, Register):
            self.code += bytes([0x48 | target.number >> 3, 0xB8 | target.number & 7])
            self.code += (source & WORD_MASK).to_bytes(8, "little")
        else:
            self._encode(b"\xc7", 0, target, size)
            self.code += _int32(source)

    def load_byte(self, target: Register, source: Memory) -> None:
        self._encode(b"\x0f\xb6", target.number, source)

    def store_byte(self, target: Memory, source: Register) -> None:
        self._encode(b"\x88", source.number, target, 4)

    def address_of(self, target: Register, source: Memory) -> None:
        self._encode(b"\x8d", target.number, source)

    def _arithmetic(
        self, kind: int, target: Register | Memory, source: Register | Memory | int, size: int
    ) -> None:
        if isinstance(source, int):
            self._encode(b"\x81", kind, target, size)
            self.code += _int32(source)
        else:
            assert isinstance(target, Register)
            self._encode(bytes([kind << 3 | 3]), target.number, source, size)

    def add(self, target: Register | Memory, source: Register | Memory | int, size: int = 8) -> None:
        self._arithmetic(0, target, source, size)

    def or_(self, target: Register | Memory, source: Register | Memory | int, size: int = 8) -> None:
        self._arithmetic(1, target, source, size)

    def and_(self, target: Register | Memory, source: Register | Memory | int, size: int = 8) -> None:
        self._arithmetic(4, target, source, size)

    def subtract(self, target: Register | Memory, source: Register | Memory | int, size: int = 8) -> None:
        self._arithmetic(5, target, source, size)

    def when(
        self, left: Register | Memory, condition: int, right: Register | Memory | int, size: int = 8
    ) -> _Skip:
        """`with code.when(RAX, EQUAL, 0):` runs the body's instructions only if that holds."""
        self._arithmetic(7, left, right, size)
        self.code += bytes([0x0F, 0x80 | condition ^ 1]) + _int32(0)
        return _Skip(self.code)

    def shift_left(self, target: Register, count: int | None = None) -> None:
        """Without a count, by cl."""
        self._encode(b"\xd3" if count is None else b"\xc1", 4, target)
        self.code += b"" if count is None else bytes([count])

    def load_float(self, number: int, source: Memory) -> None:
        """Eight bytes, into the low half of a vector register."""
        self._encode(b"\x0f\x10", number, source, 4, b"\xf2")

    def store_float(self, target: Memory, number: int) -> None:
        self._encode(b"\x0f\x11", number, target, 4, b"\xf2")

    def store_vector(self, target: Memory, number: int) -> None:
        self._encode(b"\x0f\x11", number, target, 4)

    def push(self, *sources: Register | Memory) -> None:
        for source in sources:
            self._encode(b"\xff", 6, source, 4)

    def pop(self, *targets: Register) -> None:
        """Undo a `push` of the same registers."""
        for target in reversed(targets):
            self._encode(b"\x8f", 0, target, 4)

    def call(self, target: Register | Memory | int) -> None:
        """An address is called through r11."""
        self._encode(b"\xff", 2, self._operand(target), 4)

    def jump(self, target: Register | Memory | int) -> None:
        self._encode(b"\xff", 4, self._operand(target), 4)

    def _operand(self, target: Register | Memory | int) -> Register | Memory:
        if not isinstance(target, int):
            return target
        self.move(R11, target)
        return R11

    def call_with(self, target: Register | Memory | int, *arguments: Register | Memory | int) -> None:
        """The arguments are moved in order, so none may be in an earlier one's register."""
        for register, argument in zip(ARGUMENTS, arguments, strict=False):
            self.move(register, argument)
        self.call(target)

    def enter(self, size: int = 0) -> None:
        """Make a frame with `size` bytes below rbp, and align the stack for calls."""
        self.push(RBP)
        self.move(RBP, RSP)
        self.subtract(RSP, size)
        self.and_(RSP, -16)

    def leave(self) -> None:
        self.code += b"\xc9"

    def ret(self) -> None:
        self.code += b"\xc3"

    def leave_and_return(self) -> None:
        self.leave()
        self.ret()

    def save_vectors(self) -> None:
        """Push every vector register at its full width, inside a frame. It changes rax and rdx."""
        self.subtract(RSP, VECTOR_STATE_SIZE)
        self.and_(RSP, -64)
        for offset in range(XSAVE_HEADER, XSAVE_HEADER + 64, 8):
            self.move(RSP[offset], 0)
        self._vector_state(4)

    def restore_vectors(self) -> None:
        self._vector_state(5)

    def _vector_state(self, kind: int) -> None:
        self.move(RAX, VECTOR_STATE)
        self.move(RDX, 0)
        self._encode(b"\x0f\xae", kind, RSP[0])
