"""The `build` fixture makes the same mistake with either linker, and returns the errors' records."""

import json

import pytest


def records(stderr):
    assert "Traceback" not in stderr, stderr
    return [json.loads(line) for line in stderr.splitlines() if line.startswith("{")]


class Build:
    def __init__(self, tools):
        self.tools, self.directory = tools, tools.directory
        self.write, self.archive = tools.write, tools.archive

    def c(self, source, *flags, name=None):
        return self.tools.c(source, "-fPIC", *flags, name=name)

    def cxx(self, source, *flags, name=None):
        return self.tools.cxx(source, "-fPIC", *flags, name=name)

    def caller(self, name):
        return self.c(f"int {name}(void); int main(void) {{ return {name}(); }}", "-fno-builtin", name="main")

    def errors(self, *arguments):
        result = self.link(*arguments, self.json_option)
        assert result.status == 1, result
        return [each for each in records(result.stderr) if each["severity"] == "error"]

    def error(self, *arguments):
        (found,) = self.errors(*arguments)
        return found

    def hints(self, *arguments):
        """The text of each hint of the link's one error, by its kind."""
        return {each["kind"]: each["text"] for each in self.error(*arguments)["hints"]}


class ElfBuild(Build):
    format, prefix, suffix, json_option = "elf", "", ".so", "-Wl,--json"

    def link(self, *arguments):
        return self.tools.drive(*arguments, "-o", "failed")

    def library(self, *arguments, name):
        self.tools.shared(*arguments, name=name + self.suffix)
        return name + self.suffix

    def limit(self, count):
        return [f"-Wl,--error-limit={count}"]

    def use_c_driver(self):
        self.tools.has_cxx = False

    def foreign(self):
        return self.tools.using(target="aarch64" if self.tools.target == "x86-64" else "x86-64")


class MachOBuild(Build):
    format, prefix, suffix, json_option = "macho", "_", ".dylib", "-json"

    def link(self, *arguments):
        mac = self.tools
        return mac.ld(*mac.target_flags, "-demangle", *arguments, *mac.system_libraries, "-o", "failed")

    def library(self, *arguments, name):
        self.tools.dylib(*arguments, name=name + self.suffix)
        return name + self.suffix

    def limit(self, count):
        return ["-error_limit", str(count)]

    def use_c_driver(self):
        self.tools.libraries.clear()

    def foreign(self):
        return self.tools.using(arch="arm64" if self.tools.arch == "x86_64" else "x86_64")


@pytest.fixture(params=["elf", "macho"])
def build(request, toolchain, mac):
    return ElfBuild(toolchain) if request.param == "elf" else MachOBuild(mac)
