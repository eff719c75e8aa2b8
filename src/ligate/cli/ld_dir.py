"""A folder in which Ligate goes by the name `ld`, where a compiler driver can find it."""

import os
import shlex
import sys
import tempfile
from pathlib import Path

import xxhash

import ligate

SHEBANG_LIMIT = 127


def make_ld_dir() -> Path:
    """Each installation has its own folder, in the user's cache."""
    script = os.fsencode(_launcher())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    path = cache / "ligate" / xxhash.xxh64_hexdigest(script) / "ld"
    if not os.access(path, os.X_OK) or path.read_bytes() != script:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(script)
        os.chmod(file.name, 0o755)
        os.replace(file.name, path)
    return path.parent


def _launcher() -> str:
    """A script that a build's PYTHONPATH, PYTHONHOME and working folder cannot disturb."""
    shebang = f"#!{sys.executable} -IS"
    if len(shebang) > SHEBANG_LIMIT or any(each.isspace() for each in sys.executable):
        shebang = f"#!/bin/sh\n'''exec' {shlex.quote(sys.executable)} -IS \"$0\" \"$@\"\n'''"
    folders = [str(Path(module.__path__[0]).parent) for module in (ligate, xxhash)]
    folders += [each for each in sys.path if each.endswith("-packages")]
    set_path = f"import sys\nsys.path += {list(dict.fromkeys(folders))!a}"
    return f"{shebang}\n{set_path}\nfrom ligate.cli.ld import main\nmain()\n"
