"""What an image needs once its pointers are set: thread-local variables, initializers and terminators."""

from __future__ import annotations

from time import perf_counter

from ligate.core.errors import printable
from ligate.dyld.host.memory import libc_word, load, memory, not_null, say, store
from ligate.dyld.images import Image
from ligate.formats.macho import abi
from ligate.formats.macho.validation import is_code

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ligate.dyld.host.machine import Machine
    from ligate.dyld.images import Library
    from ligate.dyld.process import Process

DESCRIPTOR_SIZE = 24
DOWNWARD = (abi.LC_LOAD_DYLIB, abi.LC_LOAD_WEAK_DYLIB, abi.LC_REEXPORT_DYLIB, abi.LC_LAZY_LOAD_DYLIB)


def _places(image: Image, kind: int, step: int, protection: int = abi.VM_PROT_READ) -> Iterator[int]:
    """The addresses of the records in the sections of one type."""
    for segment in image.segments:
        for section in (each for each in segment.sections if each.type == kind):
            usable = segment.protection & protection and not (
                protection & abi.VM_PROT_WRITE and segment.flags & abi.SG_READ_ONLY
            )
            in_file = section.address + section.size <= segment.address + segment.file_size
            with image:
                image.file.require(
                    bool(usable and in_file), f"damaged: section {printable(section.name)} cannot be used"
                )
            start = section.address + image.slide
            yield from range(start, start + section.size - step + 1, step)


def set_up_thread_locals(machine: Machine, image: Image) -> None:
    """Each thread gets a copy of the initial values, in which the descriptors give offsets."""
    descriptors = list(_places(image, abi.S_THREAD_LOCAL_VARIABLES, DESCRIPTOR_SIZE, abi.VM_PROT_WRITE))
    if not descriptors:
        return
    image.is_permanent = True  # threads may still hold its variables
    kinds = (abi.S_THREAD_LOCAL_REGULAR, abi.S_THREAD_LOCAL_ZEROFILL)
    sections = [each for each in image.file.sections if each.type in kinds]
    start = min((each.address for each in sections), default=image.low) + image.slide
    size = max((each.address + each.size + image.slide for each in sections), default=start) - start
    alignment = 1 << min(max([4, *(each.alignment for each in sections)]), 15)

    def new_block() -> int:
        block = not_null(libc_word.memalign(alignment, size + 1))
        memory[block : block + size] = memory[start : start + size]
        return block

    thunk, key = machine.thread_locals(new_block)
    for descriptor in descriptors:
        with image:
            image.file.require(
                load(descriptor + 16) <= size, "damaged: a thread-local variable lies outside its sections"
            )
        store(descriptor, thunk)
        store(descriptor + 8, key)


def _initializers(image: Image) -> list[int]:
    with image:
        routines = [
            image.file.fields(each, "Q")[0] + image.slide for each in image.file.find_all(abi.LC_ROUTINES_64)
        ]
    pointers = map(load, _places(image, abi.S_MOD_INIT_FUNC_POINTERS, 8))
    offsets = (image.header + load(at, 4) for at in _places(image, abi.S_INIT_FUNC_OFFSETS, 4))
    return [*routines, *pointers, *offsets]


class Initializer:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._begun: set[Library] = set()
        self._order: list[Image] = []  # of those that are not yet terminated

    def initialize(self, libraries: Sequence[Library]) -> None:
        """Each after all that it depends on. An upward link closes a cycle, and so does not count."""
        roots = list(libraries)
        for root in roots:
            pending = [(root, False)]
            while pending:
                library, is_ready = pending.pop()
                if is_ready and isinstance(library, Image):
                    self._run(library)
                elif library not in self._begun:
                    self._begun.add(library)
                    pending += [
                        (library, True),
                        *((each, False) for each in reversed(library.dependents_by(*DOWNWARD))),
                    ]
                    roots += library.dependents_by(abi.LC_LOAD_UPWARD_DYLIB)

    def _run(self, image: Image) -> None:
        process = self._process
        self._order.append(image)
        for function in _initializers(image):
            owner = process.image_at(function)  # a weak initializer may be another image's
            with image:
                is_sound = owner is not None and is_code(owner.file, function - owner.slide)
                image.file.require(is_sound, "an initializer is not in an executable segment")
            if "INITIALIZERS" in process.loader.options.logs:
                say(f"running initializer {function:#x} in {printable(image.path)}")
            began = perf_counter()
            process.machine.call(function, *process.main_arguments())
            process.note("initializer", image, began, address=function)

    def terminate(self, images: Sequence[Library]) -> None:
        for image in self.last_first(images):
            if image in self._order:  # a terminator may call exit
                self._order.remove(image)
                for at in reversed(list(_places(image, abi.S_MOD_TERM_FUNC_POINTERS, 8))):
                    self._process.machine.call(load(at))

    def last_first(self, libraries: Sequence[Library]) -> list[Image]:
        return [each for each in reversed(self._order) if each in libraries]
