"""Gather an ELF program's libraries and bind its symbols, as its loader would.

The program, its preloads and then its dependents, breadth first, form one list, in which every lookup
takes the first definition. A library from dlopen searches that list and then its own dependents.
"""

import os

from ligate.core.errors import printable
from ligate.formats.elf.identity import IDENTITY_SIZE, identify
from ligate.tools.api import BadFile, Binary
from ligate.tools.api.binary import guarded
from ligate.tools.inputs import ELF, Input
from ligate.tools.process.elf import ElfImage, LoadedElf, first_definition
from ligate.tools.process.elf_search import Folders
from ligate.tools.process.images import Definition, Image, Need, Process

MUSL_PARTS = ("libc.", "libpthread.", "librt.", "libm.", "libdl.", "libutil.", "libxnet.")


def _open(path: str, origin: str = "") -> ElfImage:
    source = Input(path)
    with guarded(source):
        return ElfImage(LoadedElf(source), origin or os.path.dirname(os.path.abspath(path)))


def _file_key(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


class _Loader:
    def __init__(self, program: Binary, libraries: list[Binary], root: str) -> None:
        # The kernel tells the loader where the program really is. A library is where it was found.
        is_program = program.kind == "executable"
        self.main = _open(program.path, os.path.dirname(os.path.realpath(program.path)) * is_program)
        self.folders = Folders(self.main, root)
        self._given = {each.name or os.path.basename(each.path): each.path for each in libraries}
        self._by_file = {_file_key(program.path): self.main}
        self._by_name = {program.name: self.main} if program.name else {}
        self._complete: set[ElfImage] = set()
        self._identity = identify(bytes(self.main.data[:IDENTITY_SIZE]))
        self.interpreter = self.need(program.interpreter, self.main) if program.interpreter else None

    def need(self, name: str, user: ElfImage, is_optional: bool = False) -> Need:
        if name in self._by_name:
            return Need(name, self._by_name[name])
        if self.folders.is_musl and name.startswith(MUSL_PARTS) and self.interpreter:
            return Need(name, self.interpreter.image, is_optional=True)
        tried = []
        for path in [self._given[name]] if name in self._given else self.folders.candidates(name, user):
            try:
                if image := self.open(path, user):
                    self._by_name[name] = image
                    return Need(name, image)
            except BadFile as failure:
                return Need(name, None, str(failure), is_optional)
            skipped = " (which has one for another machine)" * os.path.isfile(path)
            folder = os.path.dirname(path)
            tried.append(("the working folder" if folder == "." else printable(folder)) + skipped)
        return Need(
            name,
            None,
            f"The library is not in {', '.join(dict.fromkeys(tried)) or 'any folder'}",
            is_optional,
        )

    def open(self, path: str, user: ElfImage) -> ElfImage | None:
        """None if the search goes on. Something that is no library ends it, with `BadFile`."""
        if not os.path.isfile(path) or not os.access(path, os.R_OK):
            return None
        key = _file_key(path)
        if key not in self._by_file:
            source = Input(path)
            with guarded(source):
                if source.kind != ELF or len(source.data) < IDENTITY_SIZE:
                    raise BadFile(f"{source.label} is not an ELF file")
            if identify(bytes(source.data[:IDENTITY_SIZE])) != self._identity:
                return None
            image = _open(path)
            if not image.binary.elf.dynamic():
                raise BadFile(f"{source.label} is not a shared library")
            image.loaded_by, self._by_file[key] = user, image
            self._by_name.setdefault(image.binary.name or path, image)
        return self._by_file[key]

    def gather(self, tops: list[ElfImage]) -> list[ElfImage]:
        scope = list(tops)
        for image in (queue := list(tops)):
            self._find_needs(image)
            filtees = dict(image.binary.filtees)
            for need in image.needs:
                if isinstance(need.image, ElfImage) and need.image not in queue:
                    queue.append(need.image)
                    scope.insert(scope.index(image) if need.name in filtees else len(scope), need.image)
        return scope

    def _find_needs(self, image: ElfImage) -> None:
        if image in self._complete:
            return
        self._complete.add(image)
        for library in image.binary.libraries:
            need = self.need(library.name, image)
            offered = need.image.binary.versions if need.image and need.image.binary else ()
            required = image.binary.required_versions.get(library.name, [])
            if offered and not self.folders.is_musl:  # of a library without versions, glibc only warns
                need = need._replace(missing_versions=tuple(each for each in required if each not in offered))
            image.needs.append(need)
        for name, is_optional in image.binary.filtees:
            image.needs.append(self.need(name, image, is_optional)._replace(is_reexported=True))


def _bind(image: ElfImage, scope: list[ElfImage]) -> None:
    is_whole = all(need.image or need.is_optional for each in scope for need in each.needs)
    others = [each for each in scope if each is not image]
    scope = [image, *others] if image.binary.is_symbolic else scope
    for lookup in image.lookups:
        symbol = lookup.symbol
        if symbol.visibility != "default" and symbol.is_defined and lookup.kind != "copy":
            lookup.found = Definition(image, symbol)
        else:
            lookup.found = first_definition(others if lookup.kind == "copy" else scope, symbol)
            lookup.is_decided = is_whole


def assemble_elf(program: Binary, libraries: list[Binary], root: str) -> Process:
    loader = _Loader(program, libraries, root)
    main = loader.main
    preloads = [loader.need(name, main).image for name in loader.folders.preloads()]  # or else ignored
    tops = list(dict.fromkeys([main, *(each for each in preloads if isinstance(each, ElfImage))]))
    for each in tops[1:]:
        each.is_preloaded = True
    everyone = loader.gather(tops)
    for image in everyone:
        _bind(image, everyone)
    images: list[Image] = list(everyone)
    for library in libraries:
        plugin = loader.open(library.path, main)
        scope = loader.gather([plugin]) if plugin else []
        for image in scope:
            if image not in images:
                image.is_plugin = True
                images.append(image)
                _bind(image, everyone + scope)
    if loader.interpreter and not loader.interpreter.image:
        main.needs.append(loader.interpreter)
    return Process(ELF, images)
