"""Run arm64 code in Unicorn.

The emulator sees the whole process at its own addresses, so the host's protections apply to the guest,
and its faults are the host's. A call to libSystem goes over one *bridge*: arm64 code stores the argument
registers on its stack and traps, and x86-64 code loads them and calls the host function. Both conventions
number integer and floating-point arguments separately, so the bridge needs no prototypes. Neither side
of it is Python, and a call takes well under a microsecond.
"""

from __future__ import annotations

import os
from _signal import SIG_DFL, SIGILL, SIGSEGV, SIGTRAP  # type: ignore[import-not-found]

from ligate.dyld.host.arm64 import FP, LR, SP, X16, X17, Arm64
from ligate.dyld.host.engine import UC_ERR_INSN_INVALID, UC_ERR_RESOURCE, UC_HOOK_INTR, Engine
from ligate.dyld.host.gates import IS_BUSY, begin_busy, end_busy, gate, take_put_off_signals
from ligate.dyld.host.machine import DEFAULT_STACK_SIZE, Machine
from ligate.dyld.host.memory import (
    allocate,
    libc,
    map_stack,
    stop,
)
from ligate.dyld.host.x86_64 import ARGUMENTS, EQUAL, NOT_EQUAL, R10, R11, RAX, RBP, RBX, RDX, RSI, X86

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

EXCP_UDEF, EXCP_SWI, EXCP_BKPT = 1, 2, 7  # why the processor trapped

# A request, which the bridge makes on the guest's stack: x0 to x7, d0 to d7, and the host function.
FLOATS, FUNCTION, REQUEST_SIZE = 64, 128, 144
RETURNED = 1  # in place of a request's address: the function that the host called has returned

CALLEE_SAVED, SAVED_FLOATS = [*range(19, 29), FP, LR, X16], range(8, 16)  # x16 stands in for SP


def _die_of(number: int) -> None:
    libc.signal(number, SIG_DFL)
    libc.sigrelse(number)
    os.kill(os.getpid(), number)


class Emulated(Machine):
    is_native = False
    jump_buffer_used = 8 * (len(CALLEE_SAVED) + len(SAVED_FLOATS))

    def __init__(self, stack_size: int) -> None:
        super().__init__()
        self.main_stack = map_stack(stack_size or DEFAULT_STACK_SIZE)
        self._request = allocate(8)  # the address of the request that the guest is making
        self._incoming = allocate(8 * 7)  # the arguments and the guest function that the host is calling
        self._engine = Engine(sum(self.main_stack) - REQUEST_SIZE)
        trap = self._trap()
        self._bridge, self._enter = self._guest_bridge(trap), self._host_entry(self._guest_entry(trap))
        self._engine.hook(UC_HOOK_INTR, self._host_bridge())
        self._callable = {0: 0}

    def _trap(self) -> int:
        """Pass x16 to the host, and return with the results of the request at SP.

        This is the only trap. So when a nested run ends here, the outer one is where it left off.
        """
        code = Arm64()
        code.constant(X17, self._request)
        code.store([X16], X17)
        code.supervisor_call()
        code.load(range(2), SP)
        code.load_floats(range(2), SP, FLOATS)
        code.leave(REQUEST_SIZE)
        code.ret()
        return code.finish()

    def _guest_bridge(self, trap: int) -> int:
        """Call the host function in x16."""
        code = Arm64()
        code.enter(REQUEST_SIZE)
        code.store(range(8), SP)
        code.store_floats(range(8), SP, FLOATS)
        code.store([X16], SP, FUNCTION)
        code.move(X16, SP)
        code.jump(trap)
        return code.finish()

    def _host_bridge(self) -> int:
        """What Unicorn calls at a trap, with the engine and the reason."""
        code = X86()
        code.enter(8)
        code.move(RBP[-8], RBX)
        code.move(R10, self._request)
        code.move(RBX, R10[0])
        with code.when(RBX, EQUAL, 0):
            code.call_with(gate(self._trapped, ("Int",)), RSI)
        with code.when(RBX, EQUAL, RETURNED):
            code.move(RBX, RBP[-8])
            code.leave()
            code.jump(self._engine.address("uc_emu_stop"))
        code.move(R10[0], 0)
        code.move(IS_BUSY, False)
        take_put_off_signals(code)
        for index in range(8):
            code.load_float(index, RBX[FLOATS + 8 * index])
        code.push(RBX[56], RBX[48])
        code.call_with(RBX[FUNCTION], *(RBX[8 * index] for index in range(6)))
        code.move(RBX[0], RAX)
        code.move(RBX[8], RDX)
        for index in range(2):
            code.store_float(RBX[FLOATS + 8 * index], index)
        code.move(IS_BUSY, True)
        code.move(RBX, RBP[-8])
        code.leave_and_return()
        return code.finish()

    def _guest_entry(self, trap: int) -> int:
        code = Arm64()
        code.constant(X17, self._incoming)
        code.load([*range(6), X16], X17)
        code.call_register(X16)
        code.constant(X17, self._incoming)
        code.store([0], X17)
        code.constant(X16, RETURNED)
        code.jump(trap)
        return code.finish()

    def _host_entry(self, guest_entry: int) -> int:
        """Run the guest function in rax, below whatever the guest has on its stack."""
        code = X86()
        begin_busy(code)
        code.move(R11, self._incoming)
        for index, register in enumerate((*ARGUMENTS, RAX)):
            code.move(R11[8 * index], register)
        code.call_with(self._engine.address("uc_emu_start"), self._engine.handle, guest_entry, 0, 0, 0)
        code.move(R10, self._request)
        with code.when(R10[0], NOT_EQUAL, RETURNED):
            code.call_with(gate(self._halted, ("Int",)), RAX)
        code.move(R10[0], 0)
        code.move(R11, self._incoming)
        code.move(RAX, R11[0])
        end_busy(code)
        return code.finish()

    def _trapped(self, reason: int) -> None:
        if reason == EXCP_SWI:
            stop("the program makes a system call of its own, and only calls to libSystem are provided")
        _die_of({EXCP_UDEF: SIGILL, EXCP_BKPT: SIGTRAP}.get(reason, SIGSEGV))

    def _halted(self, status: int) -> None:
        if status == UC_ERR_RESOURCE:
            stop("the emulator cannot nest more callbacks or signal handlers, which a longjmp does not end")
        _die_of(SIGILL if status == UC_ERR_INSN_INVALID else SIGSEGV)  # status 0 is a jump to address 0

    def forget_code(self) -> None:
        self._engine.forget_code()

    def for_host(self, function: int) -> int:
        if function not in self._callable:
            code = X86()
            code.move(RAX, function)
            code.jump(self._enter)
            self._callable[function] = code.finish()
        return self._callable[function]

    def for_guest(self, function: int) -> int:
        code = Arm64()
        code.constant(X16, function)
        code.jump(self._bridge)
        return code.finish()

    def start(self, main: int, exit_function: int) -> int:
        code = Arm64()
        code.enter()
        code.call(main)
        code.call(exit_function)
        return code.finish()

    def variadic(self, target: int, position: int) -> int:
        code = Arm64()
        code.move(position, SP)  # Apple's va_list is a pointer to the stack, where all such arguments are
        code.jump(target)
        return code.finish()

    def optional(self, target: int, position: int) -> int:
        code = Arm64()
        code.load([position], SP)
        code.jump(target)
        return code.finish()

    def with_caller(self, target: int, position: int) -> int:
        code = Arm64()
        code.move(position, LR)
        code.jump(target)
        return code.finish()

    def preceded(self, first: int, target: int) -> int:
        code = Arm64()
        code.enter(16)
        code.store(range(2), SP)
        code.call(first)
        code.load(range(2), SP)
        code.leave(16)
        code.jump(target)
        return code.finish()

    def two_floats(self, target: int) -> int:
        code = Arm64()
        code.enter()
        code.call(target)
        code.split_floats()
        code.leave()
        code.ret()
        return code.finish()

    def stub_binder(self, bind: int) -> int:
        # The stub's helper has pushed the offset and an address in its image.
        integers, vectors, size = range(9), 80, 80 + 16 * 8
        code = Arm64()
        code.enter(size)
        code.store(integers, SP)
        code.store_vectors(range(8), SP, vectors)
        code.load([1, 0], FP, 16)
        code.call(bind)
        code.move(X16, 0)
        code.load(integers, SP)
        code.load_vectors(range(8), SP, vectors)
        code.leave(size)
        code.add(SP, SP, 16)
        code.jump_register(X16)
        return code.finish()

    def set_jump(self) -> int:
        code = Arm64()
        code.move(X16, SP)
        code.store(CALLEE_SAVED, 0)
        code.store_floats(SAVED_FLOATS, 0, 8 * len(CALLEE_SAVED))
        code.constant(0, 0)
        code.ret()
        return code.finish()

    def long_jump(self) -> int:
        code = Arm64()
        code.load(CALLEE_SAVED, 0)
        code.load_floats(SAVED_FLOATS, 0, 8 * len(CALLEE_SAVED))
        code.move(SP, X16)
        code.at_least_one(0, 1)
        code.ret()
        return code.finish()

    def no_operation(self) -> int:
        code = Arm64()
        code.ret()
        return code.finish()

    def thread_locals(self, new_block: Callable[[], int]) -> tuple[int, int]:
        """There is one thread, so the key is the address of its block."""
        code = Arm64()
        code.load([X16, X17], 0, 8)
        code.add_register(0, X16, X17)
        code.ret()
        return code.finish(), new_block()
