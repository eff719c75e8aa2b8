"""The paths at which an ELF loader looks for a library, in its order.

glibc tries DT_RPATH of the image and of those that loaded it, unless the image has DT_RUNPATH; then
LD_LIBRARY_PATH; the image's own DT_RUNPATH; its cache; and the system's folders. musl puts LD_LIBRARY_PATH
first, passes on both kinds of run path, and has a text file in place of the cache.
"""

import glob
import os
from collections.abc import Iterator
from functools import cached_property

from ligate.core.errors import BadInput, LinkError, printable
from ligate.core.text import read_list
from ligate.elf.arch import TARGETS
from ligate.formats.elf import abi
from ligate.formats.elf.loader_cache import read_loader_cache
from ligate.formats.elf.shared import run_path_folders
from ligate.tools.inputs import read_file
from ligate.tools.process.elf import ElfImage

LINK_LIMIT = 40  # as Linux has it


def _words(text: str, separators: str) -> list[str]:
    return text.translate(dict.fromkeys(map(ord, separators), "\0")).split("\0") if text else []


class Folders:
    """`root` is empty for this system. The environment is this system's, so under a root it is ignored."""

    def __init__(self, main: ElfImage, root: str) -> None:
        self.main, self.root = main, root
        self.loader = os.path.basename(main.binary.interpreter or "")
        self.is_musl = self.loader.startswith("ld-musl-")
        elf = main.binary.elf
        triples = [each.triple for each in TARGETS if each.machine == elf.machine]
        self.lib_names = [*(f"lib/{each}" for each in triples), "lib64" if elf.wide else "lib32", "lib"]

    def _variable(self, name: str, separators: str) -> list[str]:
        return _words("" if self.root else os.environ.get(name, ""), separators)

    def preloads(self) -> list[str]:
        listed = [] if self.is_musl else self._lines("/etc/ld.so.preload")
        return list(filter(None, self._variable("LD_PRELOAD", " :") + _words(" ".join(listed), " \t:")))

    def candidates(self, name: str, user: ElfImage) -> Iterator[str]:
        if "/" in name:
            yield from map(self.followed, self._expand([name], user))
            return
        inherits = self.is_musl or user.binary.passes_on_rpaths
        inherited = list(self._inherited(user)) if inherits else []
        environment = self._expand(
            [each or "." for each in self._variable("LD_LIBRARY_PATH", ":;")], self.main
        )
        own = [] if inherits else self._expand(list(user.binary.rpaths), user)
        folders = [*environment, *inherited] if self.is_musl else [*inherited, *environment, *own]
        yield from (self.followed(os.path.join(each, name)) for each in folders)
        yield from (self.followed(self.root + each) for each in self._system_paths(name, user))

    def _inherited(self, user: ElfImage) -> Iterator[str]:
        holder: ElfImage | None = user
        while holder:
            if self.is_musl or holder.binary.passes_on_rpaths:
                yield from self._expand(list(holder.binary.rpaths), holder)
            holder = holder.loaded_by

    def _expand(self, paths: list[str], holder: ElfImage) -> list[str]:
        """What `$LIB` means is built into the loader, so each usual meaning is tried."""
        found = []
        for path in run_path_folders([each or "." for each in paths], self.root, holder.origin):
            path = path.replace("${PLATFORM}", "$PLATFORM").replace("${LIB}", "$LIB")
            path = path.replace("$PLATFORM", self.main.binary.architecture.replace("arm64", "aarch64"))
            found += [path.replace("$LIB", each) for each in self.lib_names] if "$LIB" in path else [path]
        return found

    def _system_paths(self, name: str, user: ElfImage) -> list[str]:
        if self.is_musl:
            listed = self._lines(f"/etc/{self.loader.partition('.')[0]}.path")
            folders = _words(":".join(listed), ":") or ["/lib", "/usr/local/lib", "/usr/lib"]
            return [f"{each}/{name}" for each in folders]
        standard = [f"{base}/{each}/" for each in self.lib_names for base in ("", "/usr")]
        if self._cache is None:  # a root in which ldconfig has yet to run
            cached = [f"{each}/{name}" for each in self._configured("/etc/ld.so.conf", set())]
        else:
            cached = self._cache.get(name, [])
        if user.binary.elf.dynamic_value(abi.DT_FLAGS_1) & abi.DF_1_NODEFLIB:
            return [each for each in cached if not each.startswith(tuple(standard))]
        return cached + [each + name for each in standard]

    @cached_property
    def _cache(self) -> dict[str, list[str]] | None:
        path = self.followed(self.root + "/etc/ld.so.cache")
        try:
            return read_loader_cache(bytes(read_file(path))) if os.path.isfile(path) else None
        except BadInput as failure:
            raise LinkError(f"{printable(path)}: {failure.cause}") from None

    def _configured(self, path: str, visited: set[str]) -> Iterator[str]:
        visited.add(path)
        for line in self._lines(path):
            keyword, *patterns = line.split()
            if keyword != "include":
                yield line.rstrip("/")
                continue
            for pattern in patterns:
                whole = os.path.normpath(os.path.join(os.path.dirname(path), pattern))
                for each in sorted(glob.glob(glob.escape(self.root) + whole)):
                    if each.removeprefix(self.root) not in visited:
                        yield from self._configured(each.removeprefix(self.root), visited)

    def _lines(self, path: str) -> list[str]:
        path = self.followed(self.root + path)
        return read_list(path) if os.path.isfile(path) else []

    def followed(self, path: str) -> str:
        """Under a root, a symbolic link to an absolute path must stay under it."""
        if not self.root or not path.startswith(self.root + "/"):
            return path
        done, pending, links = self.root, path[len(self.root) :].split("/"), 0
        while pending:
            step = os.path.normpath(f"{done}/{pending.pop(0)}")
            if os.path.islink(step) and links < LINK_LIMIT:
                target, links = os.readlink(step), links + 1
                done, pending = self.root if target.startswith("/") else done, target.split("/") + pending
            elif step.startswith(self.root):
                done = step
        return done
