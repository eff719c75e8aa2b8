"""Write the output file, and sign it.

A thread fills a part, hashes the pages that lie wholly in it, and writes it. The few pages that parts share
are read back and hashed at the end. The UUID is a hash of those hashes, so the first page comes last of all.
"""

import os

import xxhash

from ligate.core.buffers import align, clear, map_contents
from ligate.core.output import OutputFile
from ligate.core.parts import PART_SIZE, Generator, partial_writer, render
from ligate.core.threads import Pool
from ligate.formats.macho import signature
from ligate.macho.applying import Applier
from ligate.macho.commands import Commands
from ligate.macho.outputs import OutputSection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.core.parts import Writer

    Patch = Callable[[memoryview, int], None]  # given a piece of the image, and its address

GAPS_PER_TASK = 32


def relocation_steps(commands: Commands, patches: "list[Patch]") -> "tuple[Applier, list[Patch]]":
    """What copies and relocates atoms, and all that then changes their bytes, in order."""
    linkedit, layout = commands.linkedit, commands.layout
    bases = layout.base, layout.thread_template
    applier = Applier(
        layout.program.references, layout.members, linkedit.scan, linkedit.generated.slots, bases
    )
    return applier, [*patches, linkedit.chains.encode] if linkedit.chains else patches


class _Signer:
    def __init__(self, commands: Commands) -> None:
        settings, arch = commands.settings, commands.layout.program.inputs.arch
        identifier = os.fsencode(os.path.basename(settings.final_output or settings.output))
        self.page_size = signature.page_size_for(arch.cpu_type, settings.platform)
        code_limit = align(commands.linkedit.end, signature.ALIGNMENT)
        self.signature = signature.Signature(identifier, code_limit, self.page_size)
        self._hashed: list[tuple[int, int]] = []

    def take(self, offset: int, contents: memoryview) -> bytes:
        start, end = (
            align(offset, self.page_size),
            (offset + len(contents)) // self.page_size * self.page_size,
        )
        if start < end:
            self.signature.hash_pages(start, contents[start - offset : end - offset])
            self._hashed.append((start, end))
        return b""

    def complete(self, file: OutputFile, pool: Pool) -> bytearray:
        """Hash the other pages, and return the hashes of all."""
        gaps, position = [], 0
        for start, end in [*sorted(self._hashed), (self.signature.code_limit, 0)]:
            gaps += [(at, min(at + PART_SIZE, start)) for at in range(position, start, PART_SIZE)]
            position = end

        def hash_gaps(first: int, last: int) -> None:
            for gap in gaps[first:last]:
                self.hash_again(file, *gap)

        pool.over_rows(hash_gaps, len(gaps), GAPS_PER_TASK)
        return self.signature.hashes

    def hash_again(self, file: OutputFile, start: int, end: int) -> None:
        size = min(align(end, self.page_size), self.signature.code_limit) - start
        self.signature.hash_pages(start, file.read(start, size))


class _Plan:
    """The file as parts to fill, and as pieces of the inputs that need no change, and so no copy."""

    def __init__(self, commands: Commands, patches: "list[Patch]") -> None:
        linkedit, layout = commands.linkedit, commands.layout
        self._members, self._atoms = layout.members, layout.program.atoms
        self._data = layout.program.inputs.space.data
        self._applier, self._patches = relocation_steps(commands, patches)
        self.parts = list(linkedit.parts)
        self.ready: list[tuple[int, memoryview]] = []  # with its offset
        for output in layout.sections:
            if output.size and not output.is_zero_filled:
                self._add_section(output)

    def _add_section(self, output: OutputSection) -> None:
        if output.writer:
            self._add_part(output, 0, output.size, Generator(output.writer))
            return
        members = self._members
        cuts = members.runs(output.members.start, output.members.stop, PART_SIZE)
        offsets = [0, *(members.offset[member] for member in cuts[1:-1]), output.size]
        for first, last, start, end in zip(cuts, cuts[1:], offsets, offsets[1:], strict=False):
            if last == first + 1 and self._add_ready(output, first):
                atom_start = members.offset[first]
                atom_end = atom_start + self._atoms.size[members.atom[first]]
                self._add_part(output, start, atom_start, clear)  # padding, which may hold an island
                self._add_part(output, atom_end, end, clear)
            else:
                self._add_part(output, start, end, partial_writer(self._applier.write, first, last, start))

    def _add_part(self, output: OutputSection, start: int, end: int, writer: "Writer") -> None:
        def write(out: memoryview) -> None:
            writer(out)
            for patch in self._patches:
                patch(out, output.address + start)

        if start < end:
            self.parts.append((output.offset + start, end - start, write))

    def _add_ready(self, output: OutputSection, member: int) -> bool:
        """Take a member if it is a large array without pointers. Its pieces end on pages."""
        atoms, atom = self._atoms, self._members.atom[member]
        size, section_start = atoms.size[atom], atoms.sections.start[atoms.section[atom]]
        if size < PART_SIZE or not section_start or atoms.first_reference[atom] < atoms.last_reference[atom]:
            return False
        contents = self._data[section_start + atoms.offset[atom] :][:size]
        offset = output.offset + self._members.offset[member]
        cuts = [0, *range(PART_SIZE - offset % PART_SIZE, size, PART_SIZE), size]
        for index, start in enumerate(cuts[:-1]):
            self.ready.append((offset + start, contents[start : cuts[index + 1]]))
        return True


def write_output(commands: Commands, patches: "list[Patch]", pool: Pool, check: "Callable[[], None]") -> None:
    """`check` reports what relocating has found, in time to leave no output."""
    linkedit, layout, settings = commands.linkedit, commands.layout, commands.settings
    signer = _Signer(commands) if settings.is_signed else None
    size = linkedit.end
    if signer:
        linkedit.tables["signature"] = signer.signature.code_limit, signer.signature.size
        size = signer.signature.code_limit + signer.signature.size
    layout.close(size)

    plan = _Plan(commands, patches)
    with OutputFile(settings.output, size, executable=True) as file:

        def digest(offset: int, contents: memoryview) -> bytes:
            return signer.take(offset, contents) if signer else xxhash.xxh3_128_digest(contents)

        def pass_on(piece: tuple[int, memoryview]) -> bytes:
            result = digest(*piece)  # first, since hashing is slow enough to hide the wait for memory
            file.write(*piece)
            return result

        digests = render(plan.parts, digest, pool, file.write) + pool.map(pass_on, plan.ready)
        check()
        contents = signer.complete(file, pool) if signer else b"".join(digests)
        commands.uuid = _uuid(os.urandom(16) if settings.uuid == "random" else commands.pack() + contents)
        start = commands.pack()
        file.write(0, start)
        if signer:
            signer.hash_again(file, 0, len(start))
            blob = signer.signature.contents(0, layout.text.file_size, settings.is_executable)
            file.write(signer.signature.code_limit, blob)
        if settings.may_break_rules:
            from ligate.macho.audits import check_rules

            check_rules(layout.program, map_contents(file.descriptor, size))


def _uuid(contents: bytes) -> bytes:
    """With the version and variant that RFC 4122 gives to one that comes from a hash."""
    digest = bytearray(xxhash.xxh3_128_digest(contents))
    digest[6], digest[8] = digest[6] & 0x0F | 0x30, digest[8] & 0x3F | 0x80
    return bytes(digest)
