"""The options and inputs of this link, in the terms in which they are compared with the last one's."""

import os

from ligate.core.incremental import Unpatchable
from ligate.core.incremental.stamps import digest, is_settled, stamp_at
from ligate.core.threads import Pool
from ligate.elf.inputs import Input, Inputs
from ligate.elf.manifests import NOT_READ
from ligate.elf.options.inputs import InputState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# These only lead to the inputs, which are compared themselves, or else do not affect the output.
IGNORED = {
    *("-l", "-L", "-Y", "-o", "--plugin", "--plugin-opt", "--verbose", "-v", "--time-passes", "--threads"),
    *("--thread-count", "--no-threads", "--incremental", "--dependency-file"),
}
BYTES_PER_TASK = 4 << 20


def unsupported(inputs: Inputs) -> str:
    """The part of the command line that rules out any patch, if one does."""
    settings = inputs.settings
    present = {
        "-r": settings.relocatable,
        "a 32-bit target": not inputs.target.wide,
        "a linker script or --defsym": inputs.script.commands,
        "a fixed address, --unique, -n or -N": settings.bends_layout,
        "a check of every object's features": set(settings.feature_reports.values()) - {"none"},
        "--icf": settings.icf != "none",
        "--emit-relocs": settings.emit_relocations,
        "--wrap": settings.wraps,
        "--undefined-glob": settings.undefined_globs,
        "--gdb-index": settings.gdb_index,
        "compression": settings.compression_rules,
        "--separate-debug-file": settings.separate_debug_file is not None,
        "an output without section headers": settings.output_format == "binary"
        or not settings.section_headers,
        "an order of sections": settings.sort_section or settings.symbol_ordering_file,
        "--warn-unresolved-symbols": settings.undefined_is_warning,
        "a report on the whole link": any(
            (
                *(settings.map_file, settings.cross_references, settings.explain, settings.why_extract),
                *(settings.why_live, settings.trace_files, settings.traced_symbols, settings.warn_common),
                *(settings.print_memory_usage, settings.print_gc_sections is not None, settings.reproduce),
            )
        ),
    }
    return next((f"{what} rules out patching" for what, is_present in present.items() if is_present), "")


def options_digest(inputs: Inputs) -> int:
    """Files that options name count by their contents: rustc gives them new names every time."""
    settings = inputs.settings
    parts: list[object] = [os.getenv("LD_RUN_PATH"), settings.entry_name, inputs.target.machine]
    parts += [block.text for block in inputs.script.version_blocks]
    for option, value in settings.parsed:
        if option and option.names[0] not in IGNORED:
            is_read = option.spelling.endswith(" FILE") and option.names[0] not in NOT_READ
            parts += [option.names[0], _contents(value) if is_read and os.path.exists(value) else value]
    return digest(ascii(parts).encode())


def _contents(path: str) -> object:
    if os.path.isdir(path):
        return path
    if not os.path.isfile(path):
        raise Unpatchable("an option names a pipe")
    with open(path, "rb") as file:
        return digest(file.read())


class Sources:
    def __init__(self, inputs: Inputs, began: int) -> None:
        self.inputs, self.files = inputs, list(inputs.files)
        self._stamps = [(), *[stamp_at(file.path) for file in self.files[1:]]]
        self.roles = [self._role(file) for file in self.files]
        self.identities: list[object] = [
            (stamp, role) if is_settled(stamp, began) else None
            for stamp, role in zip(self._stamps, self.roles, strict=True)
        ]

    def _role(self, file: Input) -> str:
        """All about an input that bears on the link, other than its contents."""
        state, archive = file.state, file.thin_archive or (file.path if file.archive else "")
        if file.archive or file.thin_archive:
            name = os.path.basename(archive) if self.inputs.settings.excluded_libraries else ""
            return f"{state.whole_archive} {name}"
        if state.format != "elf":
            return f"{state.format} {file.path}"
        if self.inputs.is_shared_object(file):
            name = os.path.basename(file.path) if file.found_by_search else file.path
            return (
                f"{state.as_needed} {state.static} {state.copies_dependencies} {bool(file.needed_by)} {name}"
            )
        return "lazy" if file.is_lazy else ""

    def have_changed(self) -> bool:
        """Whether an input that was too young to trust has changed while the link ran."""
        return any(
            identity is None and stamp and stamp != stamp_at(file.path)
            for file, stamp, identity in zip(self.files, self._stamps, self.identities, strict=True)
        )

    def extents(self, index: int) -> list[tuple[int, int]]:
        """The start and size of each file in an input."""
        file = self.files[index]
        if not file.archive:
            return [(file.start, file.size)]
        if not file.archive.count:
            file.archive.read()
        return list(zip(memoryview(file.archive.start), memoryview(file.archive.size), strict=True))

    def digests(
        self, indices: "list[int] | range", pool: Pool, meanwhile: "Callable[[], None]" = lambda: None
    ) -> list[list[int]]:
        """Of each file in these inputs. A shared library's is of its role alone: see `interfaces`."""
        data = self.inputs.space.data
        tasks: list[list[tuple[int, int, int]]] = [[]]
        counts, weight = [], 0
        for index in indices:
            seed = digest(os.fsencode(self.roles[index])) + (1 << 63)
            is_library = self.inputs.is_shared_object(self.files[index])
            extents = [(0, 0)] if is_library else self.extents(index)
            counts.append(len(extents))
            for start, size in extents:
                if weight >= BYTES_PER_TASK:
                    tasks.append([])
                    weight = 0
                tasks[-1].append((start, start + size, seed))
                weight += size

        def run(task: list[tuple[int, int, int]] | None) -> list[int]:
            if task is None:
                meanwhile()
            return [digest(data[start:end], seed) for start, end, seed in task or []]

        done = pool.map(run, [None, *tasks]) if len(tasks) > 1 else [run(None), run(tasks[0])]
        flat = iter([each for task in done for each in task])
        return [[next(flat) for _ in range(count)] for count in counts]

    def alone(self, index: int, member: int, is_lazy: bool = False) -> Input:
        """One file, as an input of a small link."""
        source = self.files[index]
        state = InputState().changed("whole_archive", not is_lazy).changed("in_library", is_lazy)
        file = Input(source.path, source.start, source.size, state)
        file.thin_archive, file.found_by_search = source.thin_archive, source.found_by_search
        if source.archive:
            if not source.archive.count:
                source.archive.read()
            file.start, file.size = source.archive.start[member], source.archive.size[member]
            file.path, file.thin_archive = os.fsdecode(source.archive.name(member)), source.path
        return file


def narrowed(inputs: Inputs, files: list[Input]) -> Inputs:
    """The same link with other files, and settings of its own."""
    small, settings = object.__new__(Inputs), object.__new__(type(inputs.settings))
    settings.__dict__.update(inputs.settings.__dict__)
    small.__dict__.update(inputs.__dict__, files=files, settings=settings)
    return small
