"""The host's C library, and the process's memory by address."""

import ctypes
import mmap
import os
from _thread import allocate_lock
from ctypes import CFUNCTYPE, c_char, c_int, c_long, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    Argument = int | bytes | None | ctypes.Array[c_char]

ADDRESS_LIMIT = 1 << 47
WORD_MASK = (1 << 64) - 1
HOST_PAGE = 4096
PROT_NONE, READ_WRITE = 0, mmap.PROT_READ | mmap.PROT_WRITE
MAP_FIXED, MAP_NORESERVE, MAP_FIXED_NOREPLACE = 0x10, 0x4000, 0x100000
CANNOT_RUN = 127  # the exit status when the loader, and not the program, gives up
CODE_BLOCK = 1 << 20

# Every byte of the process. A bad address faults, as it would in the C library.
memory = memoryview((c_char * ADDRESS_LIMIT).from_address(0)).cast("B")

_SIX_WORDS = [c_void_p] * 6
_PADDING = (0,) * 6
WordFunction = CFUNCTYPE(c_long, *_SIX_WORDS, use_errno=True)
IntFunction = CFUNCTYPE(c_int, *_SIX_WORDS, use_errno=True)


_libraries = {"": ctypes.CDLL(None)}


def host_address(name: str, library: str = "") -> int:
    """Where a function or variable of the host is, or 0."""
    try:
        if library not in _libraries:
            _libraries[library] = ctypes.CDLL(library)
        return ctypes.addressof(c_char.in_dll(_libraries[library], name))
    except (OSError, ValueError):
        return 0


class Functions:
    """A library's functions, as attributes. Each takes up to six integers, strings or buffers."""

    def __init__(self, prototype: "Callable[[int], Callable[..., int]]", library: str = "") -> None:
        self._prototype, self._library = prototype, library

    def __getattr__(self, name: str) -> "Callable[..., int]":
        function = self._prototype(host_address(name, self._library) or stop(f"the host has no {name}"))

        def padded(*arguments: "Argument") -> int:
            return function(*arguments, *_PADDING[len(arguments) :])

        setattr(self, name, padded)
        return padded


libc = Functions(IntFunction)
libc_word = Functions(WordFunction)  # for those that return a pointer or a size


def failure(number: int = 0) -> OSError:
    """The host's error with this number, or else its last."""
    number = number or ctypes.get_errno()
    return OSError(number, os.strerror(number))


def checked(result: int) -> int:
    if result == -1:
        raise failure()
    return result


def returned(number: int) -> int:
    """For a function whose result is 0 or its error."""
    if number:
        raise failure(number)
    return 0


def not_null(result: int) -> int:
    if not result:
        raise failure()
    return result


def say(message: str) -> None:
    """Write to standard error, as dyld does."""
    try:
        os.write(2, f"dyld[{os.getpid()}]: {message}\n".encode(errors="backslashreplace"))
    except OSError:
        pass  # the program has closed it


def stop(message: str) -> "NoReturn":
    """End a program that cannot go on. What it has printed so far is not lost."""
    libc.fcloseall()  # it flushes without waiting for other threads' locks
    say(message)
    os._exit(CANNOT_RUN)


def signed(value: int, bits: int = 64) -> int:
    """The low bits of a register, as a C integer."""
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def words_of(*values: int) -> bytes:
    return b"".join((value & WORD_MASK).to_bytes(8, "little") for value in values)


def timespec(nanoseconds: int) -> bytes:
    return words_of(*divmod(nanoseconds, 10**9))


def load(address: int, size: int = 8) -> int:
    return int.from_bytes(memory[address : address + size], "little")


def value_of(buffer: "ctypes.Array[c_char]") -> int:
    """The unsigned integer that a host function has stored in a buffer."""
    return int.from_bytes(buffer.raw, "little")


def store(address: int, value: int, size: int = 8) -> None:
    memory[address : address + size] = (value & ((1 << 8 * size) - 1)).to_bytes(size, "little")


def put(address: int, contents: bytes) -> None:
    memory[address : address + len(contents)] = contents


def string_at(address: int) -> bytes:
    return ctypes.string_at(address)


def wide_text_at(address: int, length: int | None = None) -> str:
    """Up to a zero, unless a length is given."""
    length = libc_word.wcslen(address) if length is None else length
    return str(memory[address : address + 4 * length], "utf-32-le", "surrogatepass")


def scratch(size: int) -> "ctypes.Array[c_char]":
    """Zeros for the host to fill, which last as long as Python refers to them."""
    return (c_char * size)()


def allocate(size: int) -> int:
    """Zeros from the heap, which the guest may free."""
    return not_null(libc_word.calloc(1, size or 1))


def new_block(contents: bytes) -> int:
    """A copy on the heap, with a zero byte after it."""
    address = allocate(len(contents) + 1)
    put(address, contents)
    return address


def new_words(words: list[int]) -> int:
    return new_block(words_of(*words))


def words_until_null(address: int) -> list[int]:
    words: list[int] = []
    while address and (word := load(address + 8 * len(words))):
        words.append(word)
    return words


_constants: dict[bytes, int] = {}


def constant_string(text: bytes) -> int:
    """A copy that is made once and never freed."""
    return _constants.get(text) or _constants.setdefault(text, new_block(text))


def map_zeros(size: int, protection: int = READ_WRITE, address: int = 0, flags: int = 0) -> int:
    flags |= mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE
    return checked(libc_word.mmap(address, size, protection, flags, -1, 0))


def protect(address: int, size: int, protection: int) -> None:
    checked(libc.mprotect(address, size, protection))


def map_stack(size: int) -> tuple[int, int]:
    """The lowest address and the size of a new stack, above a guard."""
    guard = 16 * HOST_PAGE
    size = -size // guard * -guard
    bottom = map_zeros(size + 2 * guard) // guard * guard + 2 * guard
    protect(bottom - guard, guard, PROT_NONE)
    return bottom, size


class _CodeSpace:
    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._next = self._end = 0

    def place(self, code: bytes) -> int:
        """Copy machine code to where it can run."""
        with self._lock:
            if self._next + len(code) > self._end:
                self._next = map_zeros(CODE_BLOCK, READ_WRITE | mmap.PROT_EXEC)
                self._end = self._next + CODE_BLOCK
            address = self._next
            self._next += len(code) + -len(code) % 16
        put(address, code)
        return address


place_code = _CodeSpace().place
