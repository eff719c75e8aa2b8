"""setjmp and longjmp. After the registers, a jmp_buf holds the signal mask, and whether that was saved."""

from __future__ import annotations

from ligate.dyld.host.memory import load, store
from ligate.dyld.system.signals import HOW, change_mask, host_set
from ligate.dyld.system.table import Int, Pointer, built, call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process


@call("@note_mask")
def _note_mask(process: Process, buffer: Pointer, saves: Int) -> None:
    at = buffer + process.machine.jump_buffer_used
    store(at, change_mask(0, None) | 1 << 32 if saves else 0)


@call("@keep_mask")
def _keep_mask(process: Process, buffer: Pointer) -> None:
    _note_mask(process, buffer, True)


@call("@restore_mask")
def _restore_mask(process: Process, buffer: Pointer) -> None:
    if saved := load(buffer + process.machine.jump_buffer_used):
        change_mask(HOW.values["SIG_SETMASK"][1], host_set(saved))


def _jump(names: str, first: str, then: str) -> None:
    built(names)(
        lambda process: process.machine.preceded(process.system.address(first), process.system.address(then))
    )


built("_setjmp")(lambda process: process.machine.set_jump())
built("_longjmp")(lambda process: process.machine.long_jump())
_jump("sigsetjmp", "@note_mask", "_setjmp")
_jump("setjmp", "@keep_mask", "_setjmp")
_jump("longjmp siglongjmp", "@restore_mask", "_longjmp")
