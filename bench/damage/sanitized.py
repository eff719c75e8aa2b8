"""Run the fuzzer on kernels that are built under AddressSanitizer.

python -m bench.damage.sanitized DIR [the fuzzer's options]

Bounds checks should leave it nothing to find. It is there to test the checks, and the raw pointers of
`native.pxd`. It sees the ends of whatever comes from `malloc`, which in links this small is nearly every
column, but not those of the input space.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from bench.damage.samples import build_samples

ROOT = Path(__file__).resolve().parents[2]
BUILD = """
import runpy, sys
from buildkit.compiling import C_FLAGS
C_FLAGS += ["-O0", "-g1", "-fsanitize=address"]
sys.argv = ["setup.py", "-q", "build_ext", "--inplace"]
runpy.run_path("setup.py", run_name="__main__")
"""


def main() -> int:
    folder = Path(sys.argv[1]).resolve()
    for name in ("src", "buildkit", "bench", "bin"):
        shutil.rmtree(folder / name, ignore_errors=True)
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    subprocess.run([sys.executable, "-c", BUILD], cwd=folder, check=True)
    libraries = list(folder.glob("src/ligate/*.so"))
    if not libraries or not all(b"__asan_report" in each.read_bytes() for each in libraries):
        sys.exit("the kernels were not built with the sanitizer")
    shutil.rmtree(folder / "samples", ignore_errors=True)  # `ar` would add to the archives of an earlier run
    build_samples(folder / "samples")
    runtimes = [_path_of(name) for name in ("libasan.so", "libstdc++.so")]  # the first wraps the second
    environment = os.environ | {
        "PYTHONPATH": str(folder / "src"),
        "PYTHONMALLOC": "malloc",
        "LD_PRELOAD": " ".join(runtimes),
        "ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=16:malloc_context_size=2",
    }
    fuzzer = [sys.executable, "-m", "bench.damage", "--samples=samples", *sys.argv[2:]]
    return subprocess.call(fuzzer, cwd=folder, env=environment)


def _path_of(library: str) -> str:
    return subprocess.check_output(["gcc", f"-print-file-name={library}"], text=True).strip()


if __name__ == "__main__":
    sys.exit(main())
