"""What is checked of nm, objdump and dyld_info."""

from bench.tool_conformance.checks import Check, Comparison

CHECKS: list[Check | Comparison] = []
