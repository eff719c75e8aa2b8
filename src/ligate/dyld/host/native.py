"""Run x86-64 code on the processor itself. macOS and Linux pass arguments in the same way."""

from __future__ import annotations

from ligate.dyld.host.gates import gate, new_thread_key
from ligate.dyld.host.machine import DEFAULT_STACK_SIZE, Machine
from ligate.dyld.host.memory import host_address, libc, map_stack
from ligate.dyld.host.x86_64 import (
    ARGUMENTS,
    CALLEE_SAVED,
    EQUAL,
    FLOAT_ARGUMENTS,
    R10,
    R11,
    RAX,
    RBP,
    RDI,
    RDX,
    RSI,
    RSP,
    X86,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# A va_list is two offsets into the saved registers, then where the other arguments are, and the registers.
GP_OFFSET, FP_OFFSET, OVERFLOW_AREA, SAVE_AREA, VA_LIST_SIZE = 0, 4, 8, 16, 24
SAVED_INTEGERS = 8 * len(ARGUMENTS)
SAVED_REGISTERS = SAVED_INTEGERS + 16 * FLOAT_ARGUMENTS
DESCRIPTOR_KEY, DESCRIPTOR_OFFSET = 8, 16
SAVED_SP, SAVED_PC = 8 * len(CALLEE_SAVED), 8 * len(CALLEE_SAVED) + 8


class Native(Machine):
    is_native = True
    jump_buffer_used = SAVED_PC + 8

    def __init__(self, stack_size: int) -> None:
        super().__init__()
        if stack_size > DEFAULT_STACK_SIZE:
            self.main_stack = map_stack(stack_size)

    def for_host(self, function: int) -> int:
        return function

    def for_guest(self, function: int) -> int:
        return function

    def start(self, main: int, exit_function: int) -> int:
        code = X86()
        code.enter()
        if self.main_stack:
            code.move(RSP, sum(self.main_stack))
        code.call(main)
        code.call_with(exit_function, RAX)
        return code.finish()

    def variadic(self, target: int, position: int) -> int:
        code = X86()
        code.enter(SAVED_REGISTERS + VA_LIST_SIZE)
        for index, register in enumerate(ARGUMENTS):
            code.move(RSP[8 * index], register)
        for index in range(FLOAT_ARGUMENTS):
            code.store_vector(RSP[SAVED_INTEGERS + 16 * index], index)
        arguments = ARGUMENTS[position]
        code.address_of(arguments, RSP[SAVED_REGISTERS])
        code.move(arguments[GP_OFFSET], 8 * position, 4)
        code.move(arguments[FP_OFFSET], SAVED_INTEGERS, 4)
        code.address_of(RAX, RBP[16])
        code.move(arguments[OVERFLOW_AREA], RAX)
        code.move(arguments[SAVE_AREA], RSP)
        code.call(target)
        code.leave_and_return()
        return code.finish()

    def optional(self, target: int, position: int) -> int:
        return target

    def with_caller(self, target: int, position: int) -> int:
        code = X86()
        code.move(ARGUMENTS[position], RSP[0])
        code.jump(target)
        return code.finish()

    def preceded(self, first: int, target: int) -> int:
        code = X86()
        code.push(RDI, RSI, RAX)
        code.call(first)
        code.pop(RDI, RSI, RAX)
        code.jump(target)
        return code.finish()

    def two_floats(self, target: int) -> int:
        return target

    def stub_binder(self, bind: int) -> int:
        # Above the return address, the stub's helper has pushed the offset and then an address in its image.
        kept = (*ARGUMENTS, RAX, R10)
        code = X86()
        code.push(*kept)
        code.enter()
        code.save_vectors()
        code.call_with(bind, RBP[8 + 8 * len(kept)], RBP[16 + 8 * len(kept)])
        code.move(R11, RAX)
        code.restore_vectors()
        code.leave()
        code.pop(*kept)
        code.add(RSP, 16)
        code.jump(R11)
        return code.finish()

    def set_jump(self) -> int:
        code = X86()
        for index, register in enumerate(CALLEE_SAVED):
            code.move(RDI[8 * index], register)
        code.address_of(RAX, RSP[8])
        code.move(RDI[SAVED_SP], RAX)
        code.move(RAX, RSP[0])
        code.move(RDI[SAVED_PC], RAX)
        code.move(RAX, 0)
        code.ret()
        return code.finish()

    def long_jump(self) -> int:
        code = X86()
        code.move(RAX, RSI, 4)
        with code.when(RAX, EQUAL, 0):
            code.move(RAX, 1)
        for index, register in enumerate(CALLEE_SAVED):
            code.move(register, RDI[8 * index])
        code.move(RDX, RDI[SAVED_PC])
        code.move(RSP, RDI[SAVED_SP])
        code.jump(RDX)
        return code.finish()

    def no_operation(self) -> int:
        code = X86()
        code.ret()
        return code.finish()

    def thread_locals(self, new_block: Callable[[], int]) -> tuple[int, int]:
        key = new_thread_key(host_address("free"))

        def first_use() -> int:
            block = new_block()
            libc.pthread_setspecific(key, block)
            return block

        kept = (*ARGUMENTS, R10, R11)
        code = X86()
        code.push(*kept)
        code.enter()
        code.call_with(host_address("pthread_getspecific"), RDI[DESCRIPTOR_KEY])  # it uses no vectors
        with code.when(RAX, EQUAL, 0):
            code.save_vectors()
            code.call(gate(first_use, ()))
            code.move(R11, RAX)
            code.restore_vectors()
            code.move(RAX, R11)
        code.leave()
        code.pop(*kept)
        code.add(RAX, RDI[DESCRIPTOR_OFFSET])
        code.ret()
        return code.finish(), key
