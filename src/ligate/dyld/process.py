"""Launch a program: load, map, fix up, initialize, call main, and exit."""

from __future__ import annotations

import os
import sys
from _signal import SIG_DFL, SIGINT, SIGPIPE, SIGXFSZ, default_int_handler, getsignal  # type: ignore[import-not-found]
from _thread import RLock, get_ident
from time import perf_counter

from ligate.core.errors import LinkError, printable
from ligate.dyld.fixing import Fixer
from ligate.dyld.host.memory import allocate, host_address, libc, load, new_block, new_words, say
from ligate.dyld.images import Image, StubLibrary
from ligate.dyld.initializing import Initializer, set_up_thread_locals
from ligate.dyld.mapping import map_image
from ligate.dyld.obstacles import require_runnable
from ligate.dyld.opener import Opener
from ligate.dyld.paging import Paging
from ligate.dyld.system import characters, signals, threads
from ligate.dyld.system.library import System
from ligate.formats.macho import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from ligate.dyld.host.machine import Machine
    from ligate.dyld.images import Definition
    from ligate.dyld.loader import Loader

    Listener = Callable[[str, Image | None, float, dict[str, object]], None]

HOST_BUFFER_SIZE = 4096


class Process:
    """`listener` hears of each step: its kind, its image, when it began, and facts about it."""

    arguments: list[str]
    argument_vector: int
    program_name: bytes
    machine: Machine
    system: System

    def __init__(self, loader: Loader, arguments: list[str], listener: Listener | None = None) -> None:
        self.loader, self.arguments, self._listener = loader, arguments, listener
        self.program_name = os.fsencode(os.path.basename(arguments[0]))
        self.argument_vector = new_words([*(new_block(os.fsencode(each)) for each in arguments), 0])
        self._apple = new_words([new_block(b"executable_path=" + os.fsencode(loader.main.path)), 0])
        self._entry, stack_size = self._entry_point()
        self.main_thread = get_ident()
        self.lock = RLock()  # over the list of images
        self.machine = _machine(loader.architecture, stack_size)
        self.paging, self.system = Paging(), System(self)
        self.initializer, self.opener = Initializer(self), Opener(self)
        self.fixers: dict[Image, Fixer] = {}
        self.at_exit: list[tuple[int, int, int]] = []  # a function, its argument, and an address in its image
        self.on_add: list[int] = []
        self.on_remove: list[int] = []
        self._interposers: dict[int, tuple[Image, int]] = {}

    def _entry_point(self) -> tuple[int, ...]:
        file, path = self.loader.main.file, printable(self.loader.main.path)
        if file.type != abi.MH_EXECUTE:
            raise LinkError(
                f"{path}: it is a {'dylib' if file.type == abi.MH_DYLIB else 'bundle'}, not a program"
            )
        require_runnable(self.loader.main)
        with self.loader.main:
            return file.fields(file.find_all(abi.LC_MAIN)[0], "QQ")

    def launch(self) -> NoReturn:
        loader, main = self.loader, self.loader.main
        _undo_python()
        signals.set_action(self, signals.SIGSEGV, signals.DEFAULT_ACTION)
        loader.on_load = self._map
        self._map(main)
        loader.load_program()
        self._find_interposers()
        self.fix_new_images(loader.options.binds_now, loader.options.page_in)
        # Inserted libraries and the unwinder are nobody's dependents, and come first.
        needed = main.with_dependents()
        self.initializer.initialize([*(each for each in loader.libraries if each not in needed), main])
        self.note("main", main, perf_counter())
        self.machine.call(
            self.machine.start(main.header + self._entry, self.system.address("exit")), *self.main_arguments()
        )
        raise LinkError("the program returned from exit")

    def main_arguments(self) -> tuple[int, ...]:
        return len(self.arguments), self.argument_vector, load(host_address("environ")), self._apple

    def note(self, kind: str, image: Image | None, began: float, **facts: object) -> None:
        if self._listener:
            self._listener(kind, image, began, facts)

    def _map(self, image: Image) -> None:
        began = perf_counter()
        require_runnable(image)
        map_image(image)
        self.note("map", image, began, address=image.header, size=image.high - image.low)
        if "LIBRARIES" in self.loader.options.logs:
            say(printable(image.path))

    def fix_new_images(self, binds_now: bool, may_defer: bool = False) -> list[Image]:
        """Binding may load one more: the unwinder."""
        fixed = []
        while new := [each for each in self.loader.images() if each not in self.fixers]:
            for image in new:
                self._fix(image, binds_now, may_defer)
            fixed += new
        return fixed

    def _fix(self, image: Image, binds_now: bool, may_defer: bool) -> None:
        self.fixers[image] = Fixer(self, image)
        self.fixers[image].fix(binds_now, may_defer)
        set_up_thread_locals(self.machine, image)

    def link_new_images(self) -> None:
        """Make ready whatever a lookup has loaded since the launch."""
        self.announce(self.fix_new_images(self.loader.options.binds_now))

    def announce(self, new: list[Image]) -> None:
        """Tell the program of images that have come since its launch, and initialize them."""
        for image in new:
            for function in list(self.on_add):
                self.machine.call(function, image.header, image.slide)
        self.initializer.initialize(new)

    def _find_interposers(self) -> None:
        """An __interpose section has pairs of a replacement and what it replaces in all other images."""
        for image in self.loader.images():
            sections = [
                each
                for each in image.file.sections
                if each.name == b"__interpose" or each.type == abi.S_INTERPOSING
            ]
            if sections and image.file.type == abi.MH_DYLIB:
                self._fix(image, binds_now=True, may_defer=False)
                for start, size in ((each.address + image.slide, each.size) for each in sections):
                    self._interposers |= {
                        load(at + 8): (image, load(at)) for at in range(start, start + size - 15, 16)
                    }

    def interposed(self, image: Image, address: int) -> int:
        owner, replacement = self._interposers.get(address, (image, 0))
        return address if owner is image else replacement

    def address_of(self, definition: Definition) -> int:
        library = definition.library
        if isinstance(library, Image):
            kind = definition.flags & abi.EXPORT_SYMBOL_FLAGS_KIND_MASK
            return definition.value + (0 if kind == abi.EXPORT_SYMBOL_FLAGS_KIND_ABSOLUTE else library.header)
        if isinstance(library, StubLibrary):
            return self.system.trap(
                f"{printable(definition.name)} is only a name in the stub {printable(library.path)}"
            )
        return self.system.address(definition.name.decode())

    def image_at(self, address: int) -> Image | None:
        return next((each for each in self.loader.images() if each.contains(address)), None)

    def bind_lazily(self, address: int, offset: int) -> int:
        with self.lock:
            image = self.image_at(address)
            if not image:
                raise LinkError("dyld_stub_binder is called from no image")
            return self.fixers[image].bind_lazily(offset)

    def finalize(self, address: int) -> None:
        """Call what was registered for the image at that address, or for all, the last first."""
        image = self.image_at(address) if address else None
        while True:
            with self.lock:
                entries = reversed(range(len(self.at_exit)))
                index = next(
                    (at for at in entries if not address or (image and image.contains(self.at_exit[at][2]))),
                    -1,
                )
                if index < 0:
                    return
                function, argument, _ = self.at_exit.pop(index)
            self.machine.call(function, argument)

    def exit(self, status: int) -> NoReturn:
        began = perf_counter()
        threads.run_thread_destructors(self)
        self.finalize(0)
        self.initializer.terminate(self.loader.images())
        self.note("exit", None, began)
        libc.fcloseall()
        os._exit(status & 0xFF)


def _machine(architecture: str, stack_size: int) -> Machine:
    from ligate.dyld.host.native import Native

    try:
        if architecture == "x86_64":
            return Native(stack_size)
        from ligate.dyld.host.emulated import Emulated

        return Emulated(stack_size)
    except OSError as failure:
        raise LinkError(f"cannot make a stack of {stack_size} bytes: {failure.strerror}") from None


def _undo_python() -> None:
    """Python has changed its signals, its locale, perhaps its environment and its streams' buffers."""
    for number in (SIGPIPE, SIGXFSZ, *[SIGINT] * (getsignal(SIGINT) is default_int_handler)):
        libc.signal(number, SIG_DFL)
    libc.setlocale(characters.CATEGORIES.values["LC_ALL"][1], b"C")
    if "LC_CTYPE" in os.environ and os.path.exists("/proc/self/environ"):
        with open("/proc/self/environ", "rb") as file:
            given = [each for each in file.read().split(b"\0") if each.startswith(b"LC_CTYPE=")]
        libc.putenv(new_block(given[0]) if given else b"LC_CTYPE")  # without a value, it is removed
    if getattr(sys.stdout, "write_through", False):
        for descriptor, name in enumerate(("stdin", "stdout")):
            libc.setvbuf(
                load(host_address(name)), allocate(HOST_BUFFER_SIZE), os.isatty(descriptor), HOST_BUFFER_SIZE
            )
