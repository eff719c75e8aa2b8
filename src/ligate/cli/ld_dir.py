"""Folders in which Ligate goes by other linkers' names, where a compiler driver can find it.

Configure scripts record the path of the linker, so these folders are never removed, and an
installation always gets the same ones.
"""

import argparse
import os
import shlex
import stat
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

import xxhash

import ligate
from ligate.core.errors import LinkError

USAGE = "ligate ld-dir"
DESCRIPTION = "Print a folder that holds Ligate under the names ld and ld64."
SHEBANG_LIMIT = 127

# A build of Python puts its own libpython in LD_LIBRARY_PATH, where our interpreter finds it too, and
# our extension modules may not load against it. Then the launcher starts again with ours in front.
OWN_LIBPYTHON = """\
if sys.version != {version!a}:
    import os
    path = os.environ.get("LD_LIBRARY_PATH")
    if path and not path.startswith({prefix!a}):
        os.environ["LD_LIBRARY_PATH"] = {prefix!a} + path
        os.execv(sys.executable, sys.orig_argv)"""


def main(arguments: list[str]) -> int:
    argparse.ArgumentParser(prog="ligate ld-dir", usage=USAGE, description=DESCRIPTION).parse_args(arguments)
    print(make_ld_dir())
    return 0


def make_ld_dir() -> Path:
    """With `-B` for its subfolder `drivers`, gcc takes Ligate whatever `-fuse-ld` says."""
    return install_launchers({"ld": [], "ld64": [], "drivers/real-ld": []})


def install_launchers(launchers: dict[str, list[str]]) -> Path:
    """Write scripts that run Ligate, given each one's relative path and the options that it adds."""
    # bin/ligate-start put `site` off, and a launcher lists every folder of packages.
    if "site" not in sys.modules:
        __import__("site").main()
    name = xxhash.xxh64_hexdigest(_launcher("", []))
    failures = []
    for home in _homes():
        try:
            _claim(home)
            for path, options in launchers.items():
                _write_script(home / name / path, _launcher(_linker_called(Path(path).name), options))
            return home / name
        except OSError as failure:
            failures.append(f">>> {home}: {failure.strerror or failure}")
    raise LinkError("\n".join(["found no folder to keep ld in; set XDG_CACHE_HOME", *failures]))


def _homes() -> Iterator[Path]:
    """The user's cache, then temporary folders, of which /var/tmp outlasts a reboot."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if not cache.startswith("~"):  # a user with no home
        yield Path(cache).absolute() / "ligate"
    for folder in filter(None, ("/var/tmp", "/tmp", os.environ.get("TMPDIR"))):
        yield Path(folder).absolute() / f"ligate-{os.geteuid()}"


def _claim(home: Path) -> None:
    """Builds will run what is in this folder, so in a shared place it must be ours alone."""
    if os.pathsep in str(home):
        raise OSError("a search path cannot hold a name with a colon")
    shared = home.name != "ligate"
    home.mkdir(0o755, parents=not shared, exist_ok=True)
    status = home.lstat()
    if shared and (status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)):
        raise OSError("another user can write to it")


def _write_script(path: Path, script: bytes) -> None:
    if os.access(path, os.X_OK) and path.read_bytes() == script:
        return
    for folder in (path.parent.parent, path.parent):
        folder.mkdir(0o755, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(script)
    os.chmod(file.name, 0o755)
    os.replace(file.name, path)
    if not os.access(path, os.X_OK):
        raise OSError("its file system does not run programs")


def _linker_called(name: str) -> str:
    """A plain `ld` serves both formats, and goes by its arguments."""
    if name.startswith("ld64") or "-apple-" in name:
        return "macho"
    return "" if name == "ld" else "elf"


def _launcher(linker: str, options: list[str]) -> bytes:
    """A script that a build's PYTHONPATH, PYTHONHOME and working folder cannot disturb."""
    shebang = f"#!{sys.executable} -IS"
    if len(shebang) > SHEBANG_LIMIT or any(each.isspace() for each in sys.executable):
        shebang = f"#!/bin/sh\n'''exec' {shlex.quote(sys.executable)} -IS \"$0\" \"$@\"\n'''"
    folders = [str(Path(module.__path__[0]).parent) for module in (ligate, xxhash)]
    folders += [each for each in sys.path if each.endswith("-packages")]
    restart = OWN_LIBPYTHON.format(version=sys.version, prefix=f"{sysconfig.get_config_var('LIBDIR')}:")
    lines = [
        shebang,
        "import gc, sys",
        "gc.disable()",
        restart,
        f"sys.path += {list(dict.fromkeys(folders))!a}",
    ]
    if options:
        lines.append(f"sys.argv[1:1] = {options!a}")
    return os.fsencode("\n".join([*lines, "from ligate.cli.ld import main", f"main({linker!a})\n"]))
