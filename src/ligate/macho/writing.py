"""Write the output file, and sign it.

A thread fills a part, hashes the pages that lie wholly in it, and writes it. The few pages that parts share
are read back and hashed at the end. The UUID is a hash of those hashes, so the first page comes last of all.
"""

import os

import xxhash

from ligate.core.buffers import align
from ligate.core.output import OutputFile
from ligate.core.parts import PART_SIZE, Generator, partial_writer, render
from ligate.core.threads import Pool
from ligate.macho.applying import Applier
from ligate.macho.commands import Commands
from ligate.macho.outputs import OutputSection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.core.parts import Part, Writer

    Patch = Callable[[memoryview, int], None]  # given a piece of the image, and its address


class _Signer:
    def __init__(self, identifier: bytes, size: int) -> None:
        from ligate.formats.macho import signature

        self.page_size = signature.PAGE_SIZE
        self.signature = signature.Signature(identifier, align(size, signature.ALIGNMENT))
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

    def complete(self, file: OutputFile) -> bytearray:
        """Hash the other pages, and return the hashes of all."""
        gaps, position = [], 0
        for start, end in [*sorted(self._hashed), (self.signature.code_limit, 0)]:
            gaps += [(at, min(at + PART_SIZE, start)) for at in range(position, start, PART_SIZE)]
            position = end
        for gap in gaps:
            self.hash_again(file, *gap)
        return self.signature.hashes

    def hash_again(self, file: OutputFile, start: int, end: int) -> None:
        size = min(align(end, self.page_size), self.signature.code_limit) - start
        self.signature.hash_pages(start, file.read(start, size))


def _section_parts(
    output: OutputSection, applier: Applier, commands: Commands, patches: "list[Patch]"
) -> "list[Part]":
    def patched(offset: int, size: int, writer: "Writer") -> "Part":
        def write(out: memoryview) -> None:
            writer(out)
            for patch in patches:
                patch(out, output.address + offset)

        return output.offset + offset, size, write

    if output.writer:
        return [patched(0, output.size, Generator(output.writer))]
    members = commands.layout.members
    cuts = members.runs(output.members.start, output.members.stop, PART_SIZE)
    offsets = [0, *(members.offset[member] for member in cuts[1:-1]), output.size]
    return [
        patched(start, end - start, partial_writer(applier.write, first, last, start))
        for first, last, start, end in zip(cuts, cuts[1:], offsets, offsets[1:], strict=False)
        if start < end
    ]


def write_output(commands: Commands, patches: "list[Patch]", pool: Pool, check: "Callable[[], None]") -> None:
    """`check` reports what relocating has found, in time to leave no output."""
    linkedit, layout, settings = commands.linkedit, commands.layout, commands.settings
    signer = (
        _Signer(os.fsencode(os.path.basename(settings.final_output or settings.output)), linkedit.end)
        if settings.is_signed
        else None
    )
    size = linkedit.end
    if signer:
        linkedit.tables["signature"] = signer.signature.code_limit, signer.signature.size
        size = signer.signature.code_limit + signer.signature.size
    layout.close(size)

    bases = layout.base, layout.thread_template
    applier = Applier(
        layout.program.references, layout.members, linkedit.scan, linkedit.generated.slots, bases
    )
    patches = [*patches, *([linkedit.chains.encode] if linkedit.chains else [])]
    parts = list(linkedit.parts)
    for output in layout.sections:
        if output.size and not output.is_zero_filled:
            parts += _section_parts(output, applier, commands, patches)

    with OutputFile(settings.output, size, executable=True) as file:

        def consume(offset: int, contents: memoryview) -> bytes:
            file.write(offset, contents)
            return signer.take(offset, contents) if signer else xxhash.xxh3_128_digest(contents)

        digests = render(parts, consume, pool)
        check()
        contents = signer.complete(file) if signer else b"".join(digests)
        commands.uuid = _uuid(os.urandom(16) if settings.uuid == "random" else commands.pack() + contents)
        start = commands.pack()
        file.write(0, start)
        if signer:
            signer.hash_again(file, 0, len(start))
            blob = signer.signature.contents(0, layout.text.file_size, settings.is_executable)
            file.write(signer.signature.code_limit, blob)


def _uuid(contents: bytes) -> bytes:
    """With the version and variant that RFC 4122 gives to one that comes from a hash."""
    digest = bytearray(xxhash.xxh3_128_digest(contents))
    digest[6], digest[8] = digest[6] & 0x0F | 0x30, digest[8] & 0x3F | 0x80
    return bytes(digest)
