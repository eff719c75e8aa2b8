"""Install a second Ligate whose kernels this one links, and run the test suite on it.

    python -m bench.self_hosting FOLDER [PYTEST_OPTION...]

The copy of the source and its virtual environment stay in FOLDER until the next run.
"""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from bench.packages.interfaces import is_ligates

ROOT = Path(__file__).parent.parent
GENERATED = shutil.ignore_patterns(".*", "build", "dist", "*.so", "*.egg-info", "__pycache__")


def install(folder: Path) -> Path:
    """Return the new installation's interpreter."""
    source, environment = folder / "source", folder / "venv"
    shutil.rmtree(source, ignore_errors=True)
    shutil.copytree(ROOT, source, ignore=GENERATED)
    venv.create(environment, clear=True, symlinks=True)
    (packages,) = environment.glob("lib/python*/site-packages")
    # Borrow pip, Cython, pytest and the rest. The new Ligate comes before them in sys.path.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = environment / "bin/python"
    pip = ["-m", "pip", "install", "-q", "--no-build-isolation", "--no-deps", "--ignore-installed"]
    subprocess.run([Path(sys.executable).with_name("ligate"), "run", python, *pip, source], check=True)
    return python


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    python = install(folder)
    location = subprocess.check_output([python, "-c", "import ligate; print(ligate.__path__[0])"], text=True)
    kernels = list(Path(location.strip()).rglob("*.so"))
    if not kernels or not all(each.is_relative_to(folder) and is_ligates(each) for each in kernels):
        sys.exit(f"FAIL  the kernels in {location.strip()} are not the ones that Ligate linked")
    print(f"ok    Ligate linked its {len(kernels)} kernels", flush=True)
    return subprocess.run(
        [python, "-m", "pytest", *sys.argv[2:]], cwd=folder / "source", check=False
    ).returncode


if __name__ == "__main__":
    sys.exit(main())
