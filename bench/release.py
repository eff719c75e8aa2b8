"""Install the last commit as a user would, in every way and on every Python, and link programs with it.

    python -m bench.release FOLDER [--pythons 3.11 3.15] [--ways pip-wheel uv-git]

The sdist comes from a fresh clone, and each wheel from the sdist. Each Python compiles the kernels once: its
other builds find the objects in $LIGATE_OBJECTS, by default FOLDER/objects. Interpreters other than the
running one come from conda-forge.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from bench.packages.interfaces import is_ligates

ROOT = Path(__file__).parent.parent
PYTHONS = ["3.11", "3.12", "3.13", "3.14", "3.15"]
WAYS = [f"{installer}-{source}" for installer in ("pip", "uv") for source in ("wheel", "sdist", "git")]
FOREIGN = {"PYTHONHOME": "/nowhere", "PYTHONPATH": "."}
LIBSYSTEM = (
    "--- !tapi-tbd\ntbd-version: 4\ntargets: [arm64-macos]\ninstall-name: /usr/lib/libSystem.B.dylib\n"
)
# The kernels are compiled, and the installer has left the bundles in force.
IS_FAST = """
from ligate.importer import _read_bundle
from ligate.core.buffers import COMPILED
assert COMPILED and _read_bundle("ligate.elf.command")
"""


def run(*command: str | Path, folder: Path | None = None, **variables: str) -> str:
    environment = os.environ | variables
    return subprocess.run(
        command, cwd=folder, env=environment, check=True, capture_output=True, text=True
    ).stdout


def interpreter(folder: Path, version: str) -> Path:
    if version == "{}.{}".format(*sys.version_info):
        return Path(sys.base_prefix, f"bin/python{version}")
    prefix = folder / f"python{version}"
    if not (prefix / "bin/python").exists():
        run("micromamba", "create", "-yq", "-p", prefix, "-c", "conda-forge", f"python={version}")
    return prefix / "bin/python"


def install(way: str, python: Path, package: str | Path, home: Path) -> tuple[Path, Path]:
    """Return the folder of the commands, and the environment that they run in."""
    if way.startswith("pip"):
        run(python, "-m", "venv", home / "venv")
        run(home / "venv/bin/python", "-m", "pip", "install", "--no-cache-dir", package, folder=home)
        return home / "venv/bin", home / "venv"
    places = {
        "UV_TOOL_DIR": f"{home}/tools",
        "UV_TOOL_BIN_DIR": f"{home}/bin",
        "UV_PYTHON_DOWNLOADS": "never",
    }
    uv = [sys.executable, "-m", "uv", "--no-cache"]
    run(*uv, "tool", "install", "--python", python, package, folder=home, **places)
    return home / "bin", home / "tools/ligate"


def check(commands: Path, environment: Path, folder: Path) -> None:
    """Link an ELF program in two ways and a Mach-O one, where a build of Python would get in the way."""
    run(environment / "bin/python", "-Ic", IS_FAST)
    folder.mkdir()
    shutil.copy(ROOT / "examples/hello.c", folder)
    (folder / "struct.py").write_text("raise SystemExit('the wrong module')")
    (folder / "mac.c").write_text("int answer(void) { return 42; }")

    def use(*command: str | Path) -> str:
        return run(*command, folder=folder, XDG_CACHE_HOME=str(folder / "cache"), **FOREIGN)

    use(commands / "ligate", "run", "gcc", "hello.c", "-o", "redirected")
    use("clang-19", f"--ld-path={commands}/ld.ligate", "hello.c", "-o", "direct")
    use("gcc", "hello.c", "-o", "expected")
    for program in (folder / "redirected", folder / "direct"):
        if not is_ligates(program) or use(program) != use("./expected"):
            raise ValueError(f"{program} is not a working program of Ligate's")
    use("clang-19", "--target=arm64-apple-macos13", "-c", "mac.c")
    (folder / "libSystem.tbd").write_text(LIBSYSTEM)
    use(commands / "ld64.ligate", "-dylib", "-arch", "arm64", "mac.o", "libSystem.tbd", "-o", "mac.dylib")
    if "T _answer" not in use(commands / "ligate", "nm", "mac.dylib"):
        raise ValueError("mac.dylib does not define _answer")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pythons", nargs="+", default=PYTHONS)
    parser.add_argument("--ways", nargs="+", default=WAYS, choices=WAYS)
    options = parser.parse_args()
    folder = options.folder.resolve()
    os.environ.setdefault("LIGATE_OBJECTS", str(folder / "objects"))
    work = folder / "work"
    shutil.rmtree(work, ignore_errors=True)
    run("git", "clone", ROOT, work / "clone")
    run(sys.executable, "-m", "build", "--sdist", "--outdir", work, work / "clone")
    (sdist,) = work.glob("*.tar.gz")

    failures = 0
    for version in options.pythons:
        for way in options.ways:
            home = work / f"{version} {way}"  # with a blank, which a script's first line cannot hold
            home.mkdir()
            try:
                python, wheels = interpreter(folder, version), work / f"wheels{version}"
                if way.endswith("wheel") and not wheels.exists():
                    run(python, "-m", "pip", "wheel", "--no-cache-dir", "--no-deps", "-w", wheels, sdist)
                sources = {"sdist": sdist, "git": f"git+{(work / 'clone').as_uri()}"}
                package = sources.get(way.partition("-")[2]) or next(wheels.glob("*.whl"))
                check(*install(way, python, str(package), home), home / "project")
                print(f"ok    Python {version}, {way}", flush=True)
            except (subprocess.CalledProcessError, ValueError) as failure:
                failures += 1
                details = getattr(failure, "stderr", "")[-3000:]
                print(f"FAIL  Python {version}, {way}: {failure}\n{details}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
