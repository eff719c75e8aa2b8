"""Random mixes of definitions, references and archives resolve as they do in lld.

Each definition is a byte that holds the number of its object. Each object also adds a row to a
table, with its number and the symbols that it mentions. The program prints the table, which shows
both which objects were loaded and which definition each name got.
"""

import random

import pytest

NAMES = "abcdef"
PRINT_TABLE = """
    #include <stdio.h>
    extern struct { long owner, name; char *definition; } __start_rows[], __stop_rows[];
    int main() {
        for (__auto_type row = __start_rows; row < __stop_rows; row++)
            printf("%ld %c %d\\n", row->owner, (int)row->name, row->definition ? *row->definition : -1);
    }
"""
MENTIONS = {
    "strong": ".globl {name}; {name}: .byte {number}",
    "weak": ".weak {name}; {name}: .byte {number}",
    "common": ".comm {name}, 1, 1",
    "reference": "",
    "weak reference": ".weak {name}",
}


def make_object(toolchain, number, mentions):
    source = f'.section rows,"aw"; .dc.a {number}, \'-, 0\n'
    for name, mention in mentions.items():
        source += f".data; {MENTIONS[mention].format(name=name, number=number)}\n"
        source += f".section rows; .dc.a {number}, '{name}, {name}\n"
    return toolchain.asm(source, name=f"object{number}")


def outcome(toolchain, *inputs):
    """What the program prints, or the kind of error that stopped its link."""
    result = toolchain.drive(*inputs, "-o", "program")
    if result.status == 0:
        program = toolchain.open("program")
        toolchain.assert_linked_here(program)
        return sorted(program.output().splitlines())
    assert "Traceback" not in result.stderr
    (error, *_) = [error for error in ("duplicate symbol", "undefined symbol") if error in result.stderr]
    return error


@pytest.mark.differs_in("bfd", reason="words its messages otherwise")
@pytest.mark.parametrize("seed", range(10))
def test_random_objects_resolve_as_in_lld(toolchain, seed):
    chance = random.Random(seed)
    weights = [1, 5, 2, 2, 2]

    def mentions():
        return {name: chance.choices(list(MENTIONS), weights)[0] for name in chance.sample(NAMES, 4)}

    objects = [make_object(toolchain, number, mentions()) for number in range(1, 5)]
    main = toolchain.c(PRINT_TABLE)
    assert outcome(toolchain, main, *objects) == outcome(toolchain.using(linker="lld"), main, *objects)


@pytest.mark.differs_in("bfd", reason="never goes back to an earlier archive")
@pytest.mark.parametrize("seed", range(15))
def test_random_archives_resolve_as_in_lld(toolchain, seed):
    # Each member defines one name. With more, lld's choice would depend on the order in which it
    # happens to meet the references, which is no rule that another linker could follow.
    chance = random.Random(seed)

    def references(names):
        return {name: chance.choice(["reference", "reference", "weak reference"]) for name in names}

    def member(number, defined):
        others = chance.sample([name for name in NAMES if name != defined], chance.randint(0, 2))
        return make_object(
            toolchain, number, {defined: chance.choice(["strong", "weak"]), **references(others)}
        )

    defined = [*NAMES, *chance.choices(NAMES, k=3)]
    chance.shuffle(defined)
    members = [member(number, name) for number, name in enumerate(defined, 2)]
    inputs = [toolchain.archive(*members[start : start + 3]) for start in (0, 3, 6)]
    inputs.insert(chance.randint(0, 3), make_object(toolchain, 1, references(chance.sample(NAMES, 3))))
    main = toolchain.c(PRINT_TABLE)
    assert outcome(toolchain, main, *inputs) == outcome(toolchain.using(linker="lld"), main, *inputs)
