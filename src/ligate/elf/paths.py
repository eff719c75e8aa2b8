"""Where inputs are sought."""

import os

from ligate.core.errors import LinkError, printable
from ligate.elf.options.inputs import Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.elf.inputs import Inputs


class Paths:
    def __init__(self, inputs: "Inputs") -> None:
        self.inputs, self.settings = inputs, inputs.settings
        self.folders: list[str] = []
        self.script_folders: list[str] = []
        self.add_folders(self.settings.library_paths)

    def add_folders(self, folders: list[str]) -> None:
        self.folders += map(self._rooted, folders)

    def add_script_folders(self, folders: list[str]) -> None:
        """Unlike -L, SEARCH_DIR serves for the libraries that libraries need, and yields to -nostdlib."""
        if self.settings.standard_paths:
            self.add_folders(folders)
            self.script_folders += map(self._rooted, folders)

    def standard_folders(self) -> list[str]:
        target, root = self.inputs.target, self.settings.sysroot.rstrip("/")
        suffixes = [f"/{target.triple}", "64" if target.wide else "32", ""]
        standard = [f"{base}/lib{suffix}" for suffix in suffixes for base in ("/usr/local", "", "/usr")]
        return [root + folder for folder in [*standard, f"/usr/{target.triple}/lib"]]

    def find(self, request: Request, scripts: tuple[str, ...]) -> str:
        """`scripts` are those that led to the request, innermost last."""
        if request.is_library:
            return self._find_library(request)
        if request.is_script:
            return self.find_script(request.name, ())
        path = self._rooted(request.name)
        return self._find_for_script(path, scripts[-1]) if scripts and path == request.name else path

    def find_script(self, name: str, parents: tuple[str, ...]) -> str:
        """The path of a script that -T names, or that the last of `parents` includes."""
        path = self._rooted(name)
        nearby = [os.path.join(os.path.dirname(parent), path) for parent in parents[-1:]]
        try:
            return path if os.path.exists(path) else self._search([path], f"the linker script {path}")
        except LinkError:
            if nearby and os.path.isfile(nearby[0]):
                return nearby[0]
            raise

    def _find_library(self, request: Request) -> str:
        name = request.name
        suffixes = [".a"] if request.state.static or self.settings.relocatable else [".so", ".a"]
        names = [name[1:]] if name.startswith(":") else [f"lib{name}{suffix}" for suffix in suffixes]
        try:
            return self._search(names, f"-l{name}")
        except LinkError as failure:
            if name.startswith(":") or "\n" in str(failure):  # it has its explanation
                raise
            from ligate.explain.errors.missing_library import diagnose_missing

            raise LinkError(f"{failure}{diagnose_missing(name, self.searched(), tuple(suffixes))}") from None

    def searched(self) -> list[str]:
        return self.folders + (self.standard_folders() if self.settings.standard_paths else [])

    def _find_for_script(self, path: str, script: str) -> str:
        if os.path.isabs(path):  # a script inside the sysroot speaks as if that were the root
            root = self.settings.sysroot and os.path.realpath(self.settings.sysroot).rstrip("/")
            return root + path if root and os.path.realpath(script).startswith(root + "/") else path
        for nearby in (os.path.join(os.path.dirname(script), path), path):
            if os.path.isfile(nearby):
                return nearby
        return self._search([path], f"{path}, which {script} names")

    def _rooted(self, path: str) -> str:
        if not path.startswith(("=", "$SYSROOT")):
            return path
        return self.settings.sysroot + path.removeprefix("=" if path[0] == "=" else "$SYSROOT")

    def _search(self, names: list[str], wanted: str) -> str:
        skipped = ""
        for folder in self.searched():
            for name in names:
                path = f"{folder.rstrip('/')}/{name}" if folder else name
                if os.access(path, os.F_OK) and not os.path.isdir(path):
                    if self.inputs.suits_target(path):
                        return path
                    skipped += f"\n>>> skipped {printable(path)}, which is for another architecture"
        raise LinkError(f"cannot find {printable(wanted)}{skipped}")
