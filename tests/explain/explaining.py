"""Link for either format with a record, and ask `ligate why` about it."""

import json
import os

import pytest
from toolchain import LIGATE

both_formats = pytest.mark.parametrize("format", ["elf", "macho"])
SECTIONS = ("-ffunction-sections", "-fdata-sections")
RECORD = "link.explain"


def why(toolchain, *arguments, record=RECORD):
    return toolchain.run(LIGATE, "why", record, *arguments)


class Explainer:
    """The few things in which the two toolchains differ. `tools` has the rest."""

    def __init__(self, tools, is_macho):
        self.tools, self.is_macho = tools, is_macho
        self.collect = "-dead_strip" if is_macho else "-Wl,--gc-sections"
        self.explain = ["-explain", RECORD] if is_macho else [f"-Wl,--explain={RECORD}"]
        self.path = os.fspath(tools.directory / RECORD)

    def c(self, source, *flags, name=None):
        return self.tools.c(source, *SECTIONS, *flags, name=name)

    def cxx(self, source, *flags, name=None):
        return self.tools.cxx(source, *SECTIONS, *flags, name=name)

    def link(self, *arguments):
        return self.tools.link(*arguments, *self.explain, name="program")

    def shared(self, *arguments):
        link = self.tools.dylib if self.is_macho else self.tools.shared
        return link(*arguments, *self.explain)

    def spelled(self, name):
        """A C name, as files spell it."""
        return "_" * self.is_macho + name

    def text(self, *arguments):
        return why(self.tools, *arguments).check().stdout

    def matches(self, name):
        return json.loads(self.text("--json", "--all", "--", name))["answers"][0]["matches"]

    def ask(self, name):
        (answer,) = self.matches(name)
        return answer

    def chain(self, name):
        """The symbols from `main` on."""
        names = [step["symbol"] for step in self.ask(name)["chain"]]
        return [each.removeprefix(self.spelled("")) for each in names[names.index(self.spelled("main")) :]]

    def losers(self, name):
        return {each["file"]: each["rule"] for each in self.ask(name)["definitions"] if each["rule"]}


@pytest.fixture
def linker(toolchain, mac, format):
    return Explainer(mac if format == "macho" else toolchain, format == "macho")


@pytest.fixture
def elf(toolchain):
    return Explainer(toolchain, False)


@pytest.fixture
def macho(mac):
    return Explainer(mac, True)
