"""Set an image's pointers: find its imports, and apply its fixups."""

from __future__ import annotations

from time import perf_counter

from ligate.core.buffers import column_of, ints_of
from ligate.core.errors import LinkError, printable
from ligate.dyld.applying import UNCHANGED, Applier
from ligate.dyld.host.memory import memory, protect, say, signed
from ligate.dyld.images import UNWINDER_NAMES
from ligate.dyld.loader import RUNTIME_HINT
from ligate.dyld.mapping import final_protection
from ligate.formats.macho import abi
from ligate.formats.macho.chains import Chains, has_chains
from ligate.formats.macho.fixup_abi import BIND_SYMBOL_FLAGS_WEAK_IMPORT
from ligate.formats.macho.fixup_reading import read_lazy_bind, read_opcodes
from ligate.formats.macho.validation import page_size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.images import Definition, Image
    from ligate.dyld.process import Process
    from ligate.formats.macho.chains import Starts
    from ligate.formats.macho.fixup_reading import Fixups, Imports


class Fixer:
    def __init__(self, process: Process, image: Image) -> None:
        self.process, self.image = process, image
        is_writable = ints_of(
            [each.protection & abi.VM_PROT_WRITE and each.size > 0 for each in image.file.segments]
        )
        size = max(each.address + each.file_size for each in image.segments) - image.low
        self._applier = Applier(
            image.low, size, image.slide, page_size(image.file).bit_length() - 1, is_writable
        )
        self._memory = memory[image.low + image.slide : image.high + image.slide]
        self._reported = (0, 0, 0)

    def fix(self, binds_now: bool, may_defer: bool) -> None:
        began, file = perf_counter(), self.image.file
        with self.image:
            deferred = self._fix_chains(may_defer) if has_chains(file) else self._fix_opcodes(binds_now)
        self.report("fixups", began, deferred_pages=deferred)

    def report(self, kind: str, began: float, **more: object) -> None:
        """Tell the timeline of what was applied since the last report."""
        totals = self._applier.rebases, self._applier.binds, self._applier.dirty_pages
        rebases, binds, pages = (now - before for now, before in zip(totals, self._reported, strict=True))
        self._reported = totals
        self.process.note(kind, self.image, began, rebases=rebases, binds=binds, dirty_pages=pages, **more)

    def _fix_chains(self, may_defer: bool) -> int:
        self._chains = Chains(self.image.file)
        self._buffer = self._chains.page_buffer()
        self._targets = self._resolve(self._chains.imports)
        deferred: list[tuple[Starts, list[int]]] = []
        for starts in self._chains.starts:
            pages = starts.chained_pages()
            if pages and may_defer and self.process.paging.has_room(self.image, starts, pages):
                deferred.append((starts, pages))
            else:
                for page in pages:
                    self.apply_page(starts, page, self._memory, self.image.low)
        self._protect_constants()
        for starts, pages in deferred:
            self.process.paging.defer(self, starts, pages)
        return sum(len(pages) for _, pages in deferred)

    def apply_page(self, starts: Starts, page: int, out: memoryview, start: int) -> None:
        with self.image:
            self._applier.apply(self._chains.read_page(starts, page, self._buffer), self._targets, out, start)

    def _fix_opcodes(self, binds_now: bool) -> int:
        file = self.image.file
        now = ["lazy_bind"] if binds_now or file.flags & abi.MH_BINDATLOAD else []
        for name in ("rebase", "bind", *now):
            fixups = read_opcodes(file, name)
            self._apply(fixups, self._resolve(fixups.imports))
        # These pointers already hold the image's own definition, or the one that it was linked against.
        fixups = read_opcodes(file, "weak_bind")
        names = map(fixups.imports.name_of, range(fixups.imports.count))
        found = (self.process.loader.coalesce(self.image, name) for name in names)
        self._apply(fixups, column_of([self._address(each) if each else UNCHANGED for each in found]))
        self._protect_constants()
        return 0

    def bind_lazily(self, offset: int) -> int:
        """The address at which the call goes on."""
        began = perf_counter()
        with self.image:
            fixups = read_lazy_bind(self.image.file, offset % 2**32)
            self.image.file.require(fixups.count == 1, "damaged: a stub names no lazy bind")
            segment = self.image.file.segments[fixups.segment[0]]
            self.image.file.require(
                not segment.flags & abi.SG_READ_ONLY, "damaged: a lazy pointer is read-only"
            )
            targets = self._resolve(fixups.imports)
            self.process.link_new_images()
            self._apply(fixups, targets)
        self.report("lazy bind", began, symbol=printable(fixups.imports.name_of(0)))
        return int(targets[0] + fixups.value[0])

    def _apply(self, fixups: Fixups, targets: memoryview) -> None:
        self._applier.apply(fixups, targets, self._memory, self.image.low)

    def _protect_constants(self) -> None:
        for each in self.image.segments:
            if each.flags & abi.SG_READ_ONLY:
                protect(each.address + self.image.slide, each.size, final_protection(each))

    def _resolve(self, imports: Imports) -> memoryview:
        rows = range(imports.count)
        return column_of(
            [self._import(imports.name_of(row), imports.ordinal[row], imports.flags[row]) for row in rows]
        )

    def _import(self, name: bytes, ordinal: int, flags: int) -> int:
        loader, image = self.process.loader, self.image
        if definition := loader.resolve(image, name, ordinal):
            return self._address(definition)
        if flags & BIND_SYMBOL_FLAGS_WEAK_IMPORT:
            return 0
        if not loader.is_unprovided(image, name, ordinal):
            raise LinkError(loader.not_found(image, name, ordinal))
        # Programs import much that they never call.
        lines = [
            f"{printable(name)} is not provided by Ligate's libSystem",
            f"Referenced from: {printable(image.path)}",
        ]
        return self.process.system.trap("\n  ".join(lines + [RUNTIME_HINT] * name.startswith(UNWINDER_NAMES)))

    def _address(self, definition: Definition) -> int:
        self.image.bound_to.add(definition.library)
        address = self.process.address_of(definition)
        if "BINDINGS" in self.process.loader.options.logs:
            name = definition.name.decode(errors="surrogateescape")
            say(printable(f"{self.image.path} binds {name} to {address:#x} in {definition.library.path}"))
        return signed(self.process.interposed(self.image, address))
