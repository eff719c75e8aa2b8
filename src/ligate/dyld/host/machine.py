"""What the loader asks of a processor. `native.py` and `emulated.py` answer."""

from __future__ import annotations

from ligate.dyld.host.gates import interruptible
from ligate.dyld.host.memory import WordFunction

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

DEFAULT_STACK_SIZE = 8 << 20


class Machine:
    """A *host function* follows Linux's convention for x86-64, and a *guest function* the program's own."""

    is_native: bool
    jump_buffer_used: int  # how much of a jmp_buf `set_jump` fills
    main_stack: tuple[int, int] | None = None  # its lowest address and size, unless it is the host's

    def __init__(self) -> None:
        self._callers: dict[int, Callable[..., int]] = {}

    def call(self, function: int, *arguments: int) -> int:
        """Call a guest function."""
        if function not in self._callers:
            self._callers[function] = WordFunction(interruptible(self.for_host(function)))
        return self._callers[function](*arguments, *[0] * (6 - len(arguments)))

    def for_host(self, function: int) -> int:
        """A host function that calls a guest function."""
        raise NotImplementedError

    def for_guest(self, function: int) -> int:
        """A guest function that calls a host function."""
        raise NotImplementedError

    def forget_code(self) -> None:
        """The guest has rewritten some of its instructions."""

    # Each of these makes a guest function. Its `target` is another.

    def start(self, main: int, exit_function: int) -> int:
        """Call `main` with the same arguments, and `exit_function` with its result."""
        raise NotImplementedError

    def variadic(self, target: int, position: int) -> int:
        """Turn the arguments from `position` on into a va_list."""
        raise NotImplementedError

    def optional(self, target: int, position: int) -> int:
        """Pass the first variadic argument, which is at `position`, as an ordinary one."""
        raise NotImplementedError

    def with_caller(self, target: int, position: int) -> int:
        """Pass the return address as the argument at `position`."""
        raise NotImplementedError

    def preceded(self, first: int, target: int) -> int:
        """Call `first` with the same two arguments, and then jump to the target, leaving no frame."""
        raise NotImplementedError

    def two_floats(self, target: int) -> int:
        """Return a structure of two floats that a host function has packed into one register."""
        raise NotImplementedError

    def stub_binder(self, bind: int) -> int:
        """Jump to `bind(an address in the image, the lazy bind's offset)`, with the arguments intact."""
        raise NotImplementedError

    def set_jump(self) -> int:
        raise NotImplementedError

    def long_jump(self) -> int:
        raise NotImplementedError

    def no_operation(self) -> int:
        """Return, changing no register."""
        raise NotImplementedError

    def thread_locals(self, new_block: Callable[[], int]) -> tuple[int, int]:
        """The thunk and the key for an image's descriptors. `new_block` makes a thread's variables.

        A descriptor is a thunk, a key and an offset. The thunk takes it, and returns the variable's address.
        Compilers count on it to change almost no other register.
        """
        raise NotImplementedError
