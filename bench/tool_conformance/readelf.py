"""What is checked of readelf."""

from bench.tool_conformance.checks import Check, Comparison
from bench.tool_conformance.corpus import ELF

FLAGS = ["-h", "-S", "-l", "-s", "--dyn-syms", "-Ds", "-r", "-Dr", "-d", "-V", "-n", "-a", "-c -x1 -p2"]

CHECKS: list[Check | Comparison] = [
    Comparison("readelf", flags + wide, "readelf", ELF) for flags in FLAGS for wide in ("", " -W")
]
