"""The environment in which a build's tools take Ligate for their linker.

No flag is added to CFLAGS, LDFLAGS or RUSTFLAGS: builds override those, and record them. Instead:

- gcc and clang, however they are called, search COMPILER_PATH before their own folders.
- gcc links through collect2, which prefers a program called `real-ld` to anything that -fuse-ld or -B
  selects. That also passes over rustc's bundled lld, which rustc selects with those two options.
- clang edits its own arguments as CCC_OVERRIDE_OPTIONS says. Any choice of linker becomes the default
  one. For -flto, clang then names its plugin, as it would not for lld.
- A build that runs the linker itself finds it in PATH. Only linkers that are installed are shadowed
  there, lest a configure script settle on one that exists only under `ligate run`.
- clang runs a plain `ld` for Apple's targets too, so that one takes either command line.
- For those targets rustc would run `cc`, which elsewhere cannot link for them. Cargo is told to use `ld`.
"""

import os
import re
import sys
from collections.abc import Iterator

from ligate.cli.ld_dir import install_launchers

DRIVER_NAMES = ("real-ld", "ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold")
CLANG_EDIT = "s/^-(fuse-ld|-ld-path)=.*/-fuse-ld=ld/"
QUIETLY = "#"

# A cross linker's name implies its target.
EMULATIONS = {"x86_64": "elf_x86_64", "aarch64": "aarch64linux", "i386": "elf_i386", "i686": "elf_i386"}
LINKER_NAME = re.compile(
    rf"(?:({'|'.join(EMULATIONS)})-(?:\w+-)?(?:linux(?:-gnu|-musl)?|elf)-)?ld(?:\.(?:bfd|gold|mold|lld(?:-\d+)?))?"
    r"|ld64(?:\.lld(?:-\d+)?)?|(?:arm64|aarch64|x86_64h?)-apple-[\w.]+-ld(?:64)?"
)
CARGO_LINKERS = ("CARGO_TARGET_AARCH64_APPLE_DARWIN_LINKER", "CARGO_TARGET_X86_64_APPLE_DARWIN_LINKER")


def redirect(environment: dict[str, str]) -> dict[str, str]:
    """The variables to change."""
    path = environment.get("PATH", os.defpath)
    launchers: dict[str, list[str]] = {f"drivers/{name}": [] for name in DRIVER_NAMES}
    launchers |= {"path/ld": [], "path/ld.ligate": [], "path/ld64.ligate": []}
    for found in _installed_linkers(path):
        launchers[f"path/{found[0]}"] = ["-m", EMULATIONS[found[1]]] if found[1] else []
    folder = install_launchers(launchers)
    unset = [name for name in CARGO_LINKERS if name not in environment and sys.platform != "darwin"]
    return {
        **dict.fromkeys(unset, str(folder / "path/ld")),
        "PATH": prepend(str(folder / "path"), path),
        "COMPILER_PATH": prepend(str(folder / "drivers"), environment.get("COMPILER_PATH")),
        "CCC_OVERRIDE_OPTIONS": f"{environment.get('CCC_OVERRIDE_OPTIONS') or QUIETLY} {CLANG_EDIT}",
    }


def prepend(entry: str, search_path: str | None) -> str:
    return f"{entry}{os.pathsep}{search_path}" if search_path else entry


def _installed_linkers(path: str) -> Iterator[re.Match[str]]:
    for folder in path.split(os.pathsep):
        try:
            yield from filter(None, map(LINKER_NAME.fullmatch, os.listdir(folder)))
        except OSError:
            pass  # PATH often names folders that do not exist.
