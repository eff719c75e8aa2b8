"""Whatever bytes of a file are wrong, readelf, ar and strip give an answer or name the fault."""

import importlib
import random

import pytest

SOURCE = """
    #include <stdio.h>
    static int count; __thread int per_thread;
    template <class T> int next(T) { return ++count + per_thread; }
    int main() { return puts("text") + next(1); }
"""
TRIALS = 40


def damaged(contents, chance):
    """Mostly near the ends, where the headers and tables are."""
    data = bytearray(contents)
    for _ in range(chance.randint(1, 4)):
        reach = chance.choice([100, 2500, len(data)])
        at = chance.choice([1, -1]) * chance.randrange(min(reach, len(data)))
        data[at] = chance.choice([0, 1, 0x7F, 0x80, 0xFF, data[at] ^ 1, chance.randrange(256)])
    return data[: chance.randrange(len(data))] if chance.random() < 0.05 else data


def try_tools(original, commands, capfd, monkeypatch):
    monkeypatch.chdir(original.parent)
    contents, chance, file = original.read_bytes(), random.Random(1), original.with_name("damaged")
    statuses = set()
    for _ in range(TRIALS):
        data = damaged(contents, chance)
        for command in commands:
            file.write_bytes(data)
            tool, *arguments = command.split()
            status = importlib.import_module(f"ligate.tools.{tool}.command").main([*arguments, "damaged"])
            statuses.add(status)
            if status:
                assert "damaged: " in capfd.readouterr().err
                assert file.read_bytes() == data
            assert file.stat().st_size < 40 * len(contents)
    assert statuses == {0, 1}


@pytest.fixture(autouse=True)
def any_bytes_in_output(capfd):
    yield
    capfd.readouterr()


@pytest.mark.parametrize("form", ["object", "program", "archive"])
def test_elf(toolchain, form, capfd, monkeypatch):
    file = toolchain.cxx(SOURCE, "-g1")
    commands = [
        "readelf -a -x1 -p2",
        "readelf -DsrW",
        "readelf -a --json",
        "strip",
        "strip -S",
        "strip --only-keep-debug",
    ]
    if form == "program":
        file = toolchain.link(file, "-Wl,-z,pack-relative-relocs,--hash-style=both").path
    elif form == "archive":
        members = [toolchain.using(compiler=each).c("int a;", "-flto") for each in ("clang", "gcc")]
        file, commands = toolchain.archive(*members, file), ["ar s", "ar tv", "strip", "readelf -c"]
    try_tools(file, commands, capfd, monkeypatch)


@pytest.mark.parametrize("form", ["object", "program", "universal"])
def test_mach_o(mac, form, capfd, monkeypatch):
    lld = mac.using(linker="lld", arch="arm64")
    file = lld.cxx(SOURCE, "-g1")
    if form == "program":
        file = lld.link(file).path
    elif form == "universal":
        file = lld.universal(lld.archive(file))
    try_tools(file, ["strip", "strip -S", *(["ar s"] if form == "universal" else [])], capfd, monkeypatch)
