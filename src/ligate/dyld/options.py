"""The command line of `ligate dyld` and `ligate dyld_usage`, and dyld's environment variables."""

import os

from ligate.core.errors import LinkError, printable

ARCHITECTURES = ("x86_64", "arm64")

# Each option's value, if it has one, and its help.
SHARED = {
    "--arch": ("ARCH", "the part of a universal file to use: x86_64 (preferred) or arm64"),
    "--root": ("DIR", "look for absolute library paths under DIR first"),
    "--syslibroot": ("DIR", "an SDK, whose stubs stand for the system's libraries"),
    "--page-in": ("", "apply a page's chained fixups when it is first touched (the default)"),
    "--no-page-in": ("", "apply all fixups at launch"),
    "--bind-now": ("", "bind lazy symbols at launch too"),
    "--argv0": ("NAME", "the name that the program sees as its own"),
}


class UsageError(LinkError):
    pass


def help_text(usage: str, own: dict[str, tuple[str, str]]) -> str:
    lines = (f"  {name + ' ' + value:22}{text}" for name, (value, text) in (own | SHARED).items())
    return "\n".join([f"usage: {usage}\n\noptions:", *lines])


def default_root() -> str:
    """Where `--build-runtime` puts the C++ runtime."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(cache, "ligate", "dyld-root")


def _listed(variable: str) -> list[str]:
    return [each for each in os.environ.get(variable, "").split(":") if each]


class Options:
    """Options end at the program's name. `own` are the command's, besides those in SHARED."""

    def __init__(self, arguments: list[str], own: dict[str, tuple[str, str]]) -> None:
        self.given: dict[str, list[str]] = {}
        self.page_in = True
        self.command = self._parse(list(arguments), own | SHARED | {"--help": ("", ""), "-h": ("", "")})
        self.wants_help = "--help" in self.given or "-h" in self.given
        self.architecture = self.last("--arch")
        if self.architecture not in ("", *ARCHITECTURES):
            raise UsageError(f"--arch is x86_64 or arm64, not {printable(self.architecture)}")
        self.roots = [*map(os.path.abspath, self.given.get("--root", []) + _listed("DYLD_ROOT_PATH"))]
        self.sdks = [*map(os.path.abspath, self.given.get("--syslibroot", []))]
        # --build-runtime makes its root.
        for option in ("--syslibroot", *["--root"] * ("--build-runtime" not in self.given)):
            for each in self.given.get(option, []):
                if not os.path.isdir(each):
                    raise LinkError(f"{option}: {printable(each)} is not a folder")
        self.binds_now = "--bind-now" in self.given or "DYLD_BIND_AT_LAUNCH" in os.environ
        self.inserted = _listed("DYLD_INSERT_LIBRARIES")
        self.library_path, self.framework_path = _listed("DYLD_LIBRARY_PATH"), _listed("DYLD_FRAMEWORK_PATH")
        self.fallback_library_path = _listed("DYLD_FALLBACK_LIBRARY_PATH")
        self.fallback_framework_path = _listed("DYLD_FALLBACK_FRAMEWORK_PATH")
        self.logs = {
            each for each in ("LIBRARIES", "BINDINGS", "INITIALIZERS") if f"DYLD_PRINT_{each}" in os.environ
        }

    def _parse(self, words: list[str], known: dict[str, tuple[str, str]]) -> list[str]:
        while words and words[0].startswith("-"):
            name, equals, value = words.pop(0).partition("=")
            if name == "--":
                break
            if name not in known and f"-{name}" in known:  # with one dash, as ld64 spells them
                name = f"-{name}"
            if name not in known or (equals and not known[name][0]):
                raise UsageError(f"unknown option: {printable(name + equals + value)}")
            if known[name][0] and not equals:
                if not words:
                    raise UsageError(f"{name} needs a value")
                value = words.pop(0)
            self.given.setdefault(name, []).append(value)
            if name.endswith("-page-in"):
                self.page_in = name == "--page-in"
        return words

    def last(self, name: str) -> str:
        return self.given.get(name, [""])[-1]

    def inherited(self) -> list[str]:
        """The options for a Mach-O program that this one executes."""
        words = [f"--root={each}" for each in self.roots if os.path.isdir(each)]
        words += [f"--syslibroot={each}" for each in self.sdks]
        return words + ["--no-page-in"] * (not self.page_in) + ["--bind-now"] * self.binds_now
