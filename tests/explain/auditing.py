"""Build the same images in either format, run them, and audit them."""

import json

import pytest
from toolchain import LIGATE

both_formats = pytest.mark.parametrize("images", ["elf", "macho"], indirect=True)
elf_only = pytest.mark.parametrize("images", ["elf"], indirect=True)
macho_only = pytest.mark.parametrize("images", ["macho"], indirect=True)


class Images:
    """`tools` is the `toolchain` or the `mac` fixture."""

    def __init__(self, tools, is_elf):
        self.tools, self.is_elf = tools, is_elf
        self.directory = tools.directory

    def c(self, source, *flags):
        return self.tools.c(source, "-fPIC", *flags)

    def cxx(self, source, *flags):
        """C++ that needs no runtime library."""
        built = self.tools.cxx(source, "-fPIC", "-fno-exceptions", "-fno-rtti", *flags)
        if self.is_elf:
            self.tools.has_cxx = False
        else:
            self.tools.libraries.clear()
        return built

    def library(self, name, *arguments):
        if self.is_elf:
            return self.tools.shared(*arguments, "-Wl,-rpath,$ORIGIN", name=f"lib{name}.so")
        return self.tools.dylib(*arguments, name=f"lib{name}.dylib")

    def program(self, source, *arguments, flags=()):
        rpath = ["-Wl,-rpath,$ORIGIN"] * self.is_elf
        return self.tools.link(self.tools.c(source, *flags), *arguments, *rpath, name="program")

    def options(self, elf=(), macho=()):
        return [f"-Wl,{each}" for each in elf] if self.is_elf else list(macho)

    def audit(self, *arguments, **env):
        sdk = [] if self.is_elf else ["--syslibroot", self.tools.sdk]
        return audit(self.tools, *sdk, *arguments, **env)


class Report:
    def __init__(self, result):
        assert result.status in (0, 1) and not result.stderr, result
        self.fields = json.loads(result.stdout)
        self.findings = self.fields["findings"]
        self.hazards, self.warnings, self.notes = map(self._kinds, ("hazard", "warning", "note"))
        assert result.status == bool(self.hazards)
        assert all(each["consequence"] and each["fix"] for each in self.findings)

    def _kinds(self, severity):
        return [each["kind"] for each in self.findings if each["severity"] == severity]

    @property
    def is_clean(self):
        return not self.hazards and not self.warnings

    def symbols(self, index=0):
        return {each["demangled"].lstrip("_") for each in self.findings[index]["symbols"]}


@pytest.fixture
def images(request, toolchain, mac):
    return Images(toolchain, True) if request.param == "elf" else Images(mac, False)


def audit(tools, *arguments, **env):
    return Report(tools.run(LIGATE, "audit", "--json", *arguments, **env))
