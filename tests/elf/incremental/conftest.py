"""The `project` fixture: a program that is edited and linked again, and compared with a full link."""

import re

import pytest
from toolchain import KINDS


class Project:
    def __init__(self, toolchain):
        self.toolchain = toolchain
        self.path = toolchain.directory / "program"
        self.compile_flags = ["-g"]
        self.arguments = []

    def c(self, name, source, *flags):
        return self.toolchain.c(f"#include <stdio.h>\n{source}", *self.compile_flags, *flags, name=name)

    def cxx(self, name, source, *flags):
        return self.toolchain.cxx(f"#include <stdio.h>\n{source}", *self.compile_flags, *flags, name=name)

    def archive(self, name, *members):
        (self.toolchain.directory / name).unlink(missing_ok=True)
        self.toolchain.run("ar", "qcsD", name, *members).check()
        return name

    def start(self, *arguments):
        self.arguments = [*KINDS[self.toolchain.kind].link_flags, *arguments]
        assert self.link() == "full link (no earlier link left its state)"

    def attempt(self):
        return self.toolchain.drive(*self.arguments, "-Wl,--incremental,--verbose", "-o", self.path)

    def link(self):
        return outcome(self.attempt().check().stdout)

    def relink(self, expected="patched"):
        """Return what the program prints, which must be what it prints after a full link."""
        said = self.link()
        assert said == expected or (expected != "patched" and expected in said), said
        self.toolchain.drive(*self.arguments, "-o", "reference").check()
        output = self.open().output()
        assert output == self.toolchain.open("reference").output()
        return output

    def open(self):
        return self.toolchain.open(self.path)


def outcome(text):
    (line,) = re.findall(r"^incremental: (.*)$", text, re.MULTILINE)
    return line


@pytest.fixture
def project(toolchain, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(toolchain.directory / "cache"))
    return Project(toolchain)


@pytest.fixture
def ballast():
    """The size of an array in `answer`."""
    return 1


@pytest.fixture
def answer(project, ballast):
    """A program that prints 1, already linked once. Calling it changes the number."""

    def change(number):
        return project.c("value", f"int value(void) {{ return {number}; }}")

    main = """
        int value(void);
        int main(int count, char **words) {
            if (count > 1) { puts("waiting"); fflush(stdout); getchar(); }
            printf("%d", value());
        }"""
    project.start(project.c("main", f"char ballast[{ballast}] = {{1}};{main}"), change(1), "-Wl,--build-id")
    return change
