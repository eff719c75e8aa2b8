"""Print one of ten parts of an arm64 program that has a million functions, with names as C++ has."""

import sys

first = int(sys.argv[1]) * 100_000
print(".text\n.p2align 2\n.subsections_via_symbols")
for i in range(first, first + 100_000):
    name = f"__ZN3app6mod{i % 997:03}12func{i:08}Ev"
    print(f".globl {name}\n{name}:\n movz w0, #{i & 65535}\n movk w0, #{i >> 16}, lsl #16\n ret")
if first == 0:
    print(".globl _main\n_main: ret")
