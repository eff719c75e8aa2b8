"""Seeded links of random definitions and references, in objects, archives and libraries."""

import random

import pytest

pytestmark = pytest.mark.needs_apple

FUNCTIONS, VARIABLES = [f"_f{n}" for n in range(12)], [f"_v{n}" for n in range(12)]
WEAK_KINDS = [".weak_definition", ".weak_def_can_be_hidden", ".weak_definition .private_extern"]
USES = {
    "x86_64": ("call {}", "movq {}@GOTPCREL(%rip), %rax"),
    "arm64": ("bl {}", "adrp x0, {0}@GOTPAGE\nldr x0, [x0, {0}@GOTPAGEOFF]"),
}
OPTIONS = [
    *(["-dead_strip"] for _ in range(3)),
    ["-flat_namespace"],
    ["-all_load"],
    ["-u", "_f3"],
    ["-unexported_symbol", "_?[1-4]"],
    ["-no_deduplicate"],
]


def definition(mac, chance, name, kind, marker):
    call, load = USES[mac.arch]
    lines = [".text" if name in FUNCTIONS else ".data", ".p2align 3"]
    lines += [*(f"{directive} {name}" for directive in [".globl", *kind.split()]), f"{name}:"]
    target = chance.choice(FUNCTIONS + VARIABLES)
    if name in VARIABLES:
        return [*lines, f".quad {target} + {chance.choice([0, 0, 4])}, {marker or 0}"]
    return [
        *lines,
        call.format(chance.choice(FUNCTIONS)),
        load.format(marker or target),
        load.format(target),
        "ret",
    ]


def random_object(mac, chance, number, owned, shared):
    """Defines some names that no other object defines strongly, and some weakly or tentatively."""
    marker = f"_from{number}"  # Shows in the output whose definitions survive.
    lines = [".data", f".globl {marker}", f"{marker}: .quad 0"]
    for name in dict.fromkeys([*owned, *chance.sample(shared, min(len(shared), 3))]):
        if name in owned:
            lines += definition(mac, chance, name, chance.choice(["", "", ".private_extern"]), marker)
        elif name in VARIABLES[::3]:
            lines.append(f".comm {name}, 8, 3")
        else:  # Weak copies are alike, as any may win.
            lines += definition(mac, random.Random(name), name, chance.choice(WEAK_KINDS), None)
    return mac.asm("\n".join(lines))


@pytest.mark.parametrize("seed", range(40))
def test_random_link(mac, seed):
    chance = random.Random(seed)
    mac = mac.using(arch=chance.choice(list(USES)), encoding=chance.choice(["chains", "opcodes"]))
    names = chance.sample(FUNCTIONS + VARIABLES, 24)
    options = [word for option in chance.sample(OPTIONS, 2) for word in option]
    # With -dead_strip ld64 can keep a weak copy that lost, with its imports.
    shared = [] if "-dead_strip" in options else names
    objects = [random_object(mac, chance, n, names[2 * n : 2 * n + 2], shared) for n in range(8)]
    some = chance.sample(names, 8)
    inputs = [*objects[:3], mac.archive(*objects[3:6]), mac.archive(*objects[6:])]
    inputs.append(mac.tbd("libsome.tbd", *some[:5], weak_symbols=some[5:]))
    chance.shuffle(inputs)
    main = mac.c("void f0(void), f1(void); int main(void) { f0(); f1(); }")
    link = chance.choice([mac.link, mac.dylib, mac.bundle])
    assert "_main" in link(main, *inputs, mac.tbd("librest.tbd", *names), *options).symbols
