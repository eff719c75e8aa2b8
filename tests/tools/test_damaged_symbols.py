"""A damaged file gets its name and a cause from nm, objdump, dyld_info and the API, and never a traceback."""

import json
import os
import random
from functools import cached_property

import pytest
from symbol_samples import build_samples, run_in
from toolchain import LIGATE

import ligate
from ligate.tools.api import BadFile, Binary

ORIGINALS = [
    *("x86-64/a.o", "i386/libv.so", "x86-64/liba.so", "aarch64/lib.a"),
    *("arm64/a.o", "x86_64/b.o", "arm64/chains.dylib", "x86_64/opcodes", "both/lib.a"),
]
COPIES = int(os.environ.get("LIGATE_FUZZ_COPIES", "25"))
TABLES = [name for name, member in vars(Binary).items() if isinstance(member, cached_property)]


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    """Headers lie at the start of a file and tables at its end, so most changes go there."""
    samples, folder = build_samples(tmp_path_factory), tmp_path_factory.mktemp("damaged")
    chance = random.Random(1)
    for number, name in enumerate(ORIGINALS * COPIES):
        data = bytearray((samples.folder / name).read_bytes())
        used = [at for at in (*range(2000), *range(-2500, 0)) if abs(at) < len(data) and data[at]]
        for at in chance.choices(used, k=chance.choice([1, 2, 6])):
            at = min(at % len(data) + chance.choice([0, 0, 1, 3, 7]), len(data) - 1)
            data[at] = chance.choice([0, 1, 0x7F, 0x80, 0xFF, chance.randrange(256)])
        (folder / f"{number}.bad").write_bytes(
            data[: chance.randrange(len(data))] if number % 11 == 0 else data
        )
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "nm -amn",
        "nm -CD -f sysv",
        "nm -as --size-sort",
        "nm --json",
        "objdump -xTs",
        "objdump -RC",
        "objdump -dr",
        "objdump -m -r --indirect-symbols --dylibs-used",
        "objdump --exports-trie --bind --lazy-bind --weak-bind --rebase",
        "objdump --json -xR --indirect-symbols --function-starts",
        "dyld_info -platform -uuid -segments -linked_dylibs -inits -exports -imports",
        "dyld_info -no_validate -fixup_chains -opcodes -function_starts -fixups",
    ],
)
def test_tools_report_damage_and_go_on(damaged, command):
    result = run_in(damaged, LIGATE, *command.split(), *sorted(os.listdir(damaged)))
    messages = result.stderr.decode().splitlines()
    assert result.returncode == 1 and result.stdout
    assert [line for line in messages if not line.startswith("ligate ") or ".bad" not in line] == []
    assert not [line for line in messages if "out of memory" in line]
    if "--json" in command:
        assert json.loads(result.stdout)


def test_the_api_raises_only_its_own_error(damaged):
    failures = 0
    for path in damaged.iterdir():
        for name in TABLES:
            try:
                binary = ligate.open(path)
                table = getattr(binary, name)
                rows = list(table) if hasattr(table, "__len__") else []
                if name == "sections":
                    list(map(binary.contents, rows))
            except BadFile as failure:
                assert path.name in str(failure)
                failures += 1
    assert failures


def test_the_other_files_and_members_are_still_listed(toolchain):
    good = toolchain.c("int first;", name="good")
    cut = toolchain.write("cut.o", good.read_bytes()[:100])
    archive = toolchain.directory / "mixed.a"
    toolchain.run("ar", "qS", archive, cut, toolchain.write("notes.txt", "hello"), good).check()
    result = toolchain.run(LIGATE, "nm", "-A", cut, "absent", ".", "notes.txt", archive, good)
    assert result.status == 1
    assert [line.split(":0")[0] for line in result.stdout.splitlines() if " B " in line] == [
        "mixed.a:good.o",
        "good.o",
    ]
    assert [line.split(": ")[1:3] for line in result.stderr.splitlines()] == [
        *(["error", name] for name in ("cut.o", "absent", ".", "notes.txt", "mixed.a(cut.o)")),
        ["warning", "mixed.a(notes.txt)"],
    ]
