"""Make the host function for an entry of the table: its target, inside whatever conversions it needs."""

from __future__ import annotations

from ligate.core.errors import LinkError
from ligate.dyld.host.gates import ERRNO, Failed, gate
from ligate.dyld.host.memory import host_address, new_block
from ligate.dyld.host.native import FP_OFFSET, GP_OFFSET, OVERFLOW_AREA, SAVED_INTEGERS, SAVED_REGISTERS
from ligate.dyld.host.x86_64 import ARGUMENTS, EQUAL, NOT_EQUAL, R10, RAX, RBP, RCX, RDX, X86, Memory
from ligate.dyld.system import formats, threads
from ligate.dyld.system.errors import GUEST_NUMBERS
from ligate.dyld.system.streams import COOKIE, FILE, HOST_EOF_AND_ERROR
from ligate.dyld.system.table import Call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.dyld.process import Process

CONVERTED = {"Buffer", "Stream", "Thread", "Mutex", "Lock", "Locale", "Ignored", *formats.KINDS}
CONVERTED_FOR_ARM64 = CONVERTED | {"VaList", "Callback"}
DROPPED = ("Locale", "Ignored")

# An adapter's frame.
SLOTS = [RBP[-8 - 8 * index] for index in range(len(ARGUMENTS))]
GUEST_FILE, OLD_ERRNO, OLD_LOCALE, RESULT, FLOAT_RESULT = (RBP[-56 - 8 * index] for index in range(5))
VA_LIST, FRAME_SIZE = -112, 112

_guest_numbers = new_block(GUEST_NUMBERS)


def host_function(process: Process, entry: Call) -> int:
    if isinstance(entry.target, str):
        target = host_address(entry.target, entry.library)
    else:
        target = _python_function(process, entry.target, entry)
    converted = CONVERTED if process.machine.is_native else CONVERTED_FOR_ARM64
    has_work = entry.sets_errno or (entry.result and isinstance(entry.target, str))
    if not target or not (has_work or converted.intersection(entry.kinds)):
        return target
    return _Adapter(process, entry, converted).around(target)


def _python_function(process: Process, function: Callable[..., int | float | None], entry: Call) -> int:
    def run(*arguments: object) -> int | float | None:
        try:
            return function(process, *arguments)
        except OSError as failure:
            if failure.errno is None:
                raise LinkError(str(failure)) from None
            number = GUEST_NUMBERS[failure.errno]
        if entry.result == "ErrorNumber":
            return number
        raise Failed(0 if entry.result == "Pointer" else -1, number)

    return gate(run, [kind for kind in entry.kinds if kind not in DROPPED], entry.result)


class _Adapter:
    def __init__(self, process: Process, entry: Call, converted: set[str]) -> None:
        self.process, self.entry, self.converted = process, entry, converted
        self.kinds = entry.kinds + ["Word"] * (len(ARGUMENTS) - len(entry.kinds))
        self.code = X86()

    def around(self, target: int) -> int:
        code, entry = self.code, self.entry
        code.enter(FRAME_SIZE)
        for slot, register in zip(SLOTS, ARGUMENTS, strict=True):
            code.move(slot, register)
        for slot, kind in zip(SLOTS, self.kinds, strict=True):
            if kind in self.converted:
                self._convert(slot, kind)
        if entry.standard_stream:
            self._use_standard_stream(entry.standard_stream)
        if entry.sets_errno:
            code.move(RAX, ERRNO, 4)
            code.move(OLD_ERRNO, RAX)
            code.move(ERRNO, 0, 4)
        code.call_with(
            target, *(slot for slot, kind in zip(SLOTS, self.kinds, strict=True) if kind not in DROPPED)
        )
        self._after_call()
        code.leave_and_return()
        return code.finish()

    def _convert(self, slot: Memory, kind: str) -> None:
        code = self.code
        if kind == "Buffer":
            self._filter(slot, self.process.paging.buffer_filter())
        elif kind in formats.KINDS:
            self._filter(slot, formats.format_filter(kind, self.process.machine.is_native))
        elif kind == "Callback":
            self._filter(slot, gate(self.process.machine.for_host, ("",)))
        elif kind == "Stream":
            code.move(RAX, slot)
            self._open_stream(slot)
        elif kind == "Thread":
            code.move(RAX, slot)
            code.move(RAX, RAX[threads.HOST_THREAD])
            code.move(slot, RAX)
        elif kind in ("Mutex", "Lock"):
            if kind == "Mutex":
                self._finish_static_mutex(slot)
            code.add(slot, threads.SIGNATURE_SIZE)
        elif kind == "VaList":
            self._wrap_va_list(slot)
        elif kind == "Locale":
            code.move(RAX, slot)
            with code.when(RAX, EQUAL, 0):
                code.move(RAX, self.process.system.address("_c_locale"))
            code.call_with(host_address("uselocale"), RAX)
            code.move(OLD_LOCALE, RAX)

    def _filter(self, slot: Memory, function: int) -> None:
        self.code.call_with(function, slot)
        self.code.move(slot, RAX)

    def _open_stream(self, target: Memory) -> None:
        """Store the host's stream for the FILE in rax, which may be null."""
        code = self.code
        code.move(GUEST_FILE, RAX)
        with code.when(RAX, NOT_EQUAL, 0):
            code.move(RAX, RAX[COOKIE])
        code.move(target, RAX)

    def _use_standard_stream(self, name: str) -> None:
        """A program may assign to stdout, so the host's follows the guest's."""
        self.code.move(RAX, self.process.system.address(f"__{name}p"))
        self.code.move(RAX, RAX[0])
        self.code.move(R10, host_address(name))
        self._open_stream(R10[0])

    def _finish_static_mutex(self, slot: Memory) -> None:
        """A static initializer sets only the signature, and zeros are the host's ordinary mutex."""
        code = self.code
        code.move(RAX, slot)
        for signature, kind in threads.STATIC_MUTEXES.hosts.items():
            with code.when(RAX[0], EQUAL, signature):
                code.move(RAX[threads.SIGNATURE_SIZE + threads.HOST_MUTEX.offset("__data____kind")], kind, 4)

    def _wrap_va_list(self, slot: Memory) -> None:
        """On arm64 it points to the arguments: so it is the host's, with no registers left."""
        code = self.code
        code.move(RBP[VA_LIST + GP_OFFSET], SAVED_INTEGERS, 4)
        code.move(RBP[VA_LIST + FP_OFFSET], SAVED_REGISTERS, 4)
        code.move(RAX, slot)
        code.move(RBP[VA_LIST + OVERFLOW_AREA], RAX)
        code.address_of(RAX, RBP[VA_LIST])
        code.move(slot, RAX)

    def _after_call(self) -> None:
        code, entry = self.code, self.entry
        if entry.sets_errno:
            code.move(RCX, ERRNO, 4)
            self._translate_error()
            with code.when(RCX, EQUAL, 0):
                code.move(RCX, OLD_ERRNO)
            code.move(ERRNO, RCX, 4)
        if entry.result == "ErrorNumber" and isinstance(entry.target, str):
            code.move(RCX, RAX)
            self._translate_error()
            code.move(RAX, RCX)
        elif entry.result == "Zero":
            code.move(RAX, 0)
        if "Stream" in self.kinds or entry.standard_stream:
            self._update_file()
        if "Locale" in self.kinds:
            code.move(RESULT, RAX)
            code.store_float(FLOAT_RESULT, 0)
            code.call_with(host_address("uselocale"), OLD_LOCALE)
            code.move(RAX, RESULT)
            code.load_float(0, FLOAT_RESULT)

    def _translate_error(self) -> None:
        """In rcx."""
        self.code.and_(RCX, len(GUEST_NUMBERS) - 1)
        self.code.move(R10, _guest_numbers)
        self.code.add(RCX, R10)
        self.code.load_byte(RCX, RCX[0])

    def _update_file(self) -> None:
        """Keep what the macros read: empty buffers, and the flags for end of file and error."""
        code = self.code
        code.move(RDX, GUEST_FILE)
        with code.when(RDX, NOT_EQUAL, 0):
            code.move(RDX[FILE.offset("_r")], 0, 4)
            code.move(RDX[FILE.offset("_w")], 0, 4)
            code.move(RCX, RDX[COOKIE])
            code.move(RCX, RCX[0], 4)
            code.and_(RCX, HOST_EOF_AND_ERROR)
            code.shift_left(RCX, 1)
            code.store_byte(RDX[FILE.offset("_flags")], RCX)
