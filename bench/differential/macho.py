"""Build one macOS program with Ligate and with ld64, and run both under `ligate dyld`."""

import re
from pathlib import Path
from random import Random

import ligate
from bench.differential import machines
from bench.differential.macho_assembly import Assembler, MachOWriter
from bench.differential.outcomes import Difference, Outcome, Verdict, events
from bench.differential.processes import Folder, import_ligate
from bench.differential.programs import ALIASES, Generator, Module, some

TARGETS = {"macos-x86_64": machines.APPLE_X86_64, "macos-arm64": machines.APPLE_ARM64}
LIGATE, PEER = "ligate", "ld64"
OPTIONS = [
    *["-dead_strip"] * 3,
    "-no_deduplicate",
    "-bind_at_load",
    "-all_load",
    "-x",
    "-no_data_const",
    "-headerpad 0x1000",
    "-no_function_starts",
    "-export_dynamic",
]
OPTION_RATE = 0.12
WITH_CHAINS = "13.0"
VERSIONS = {"x86_64": ["10.14", "11.0", WITH_CHAINS, WITH_CHAINS], "arm64": ["11.0", WITH_CHAINS]}
WEAKLY = "(weak)"

# The deliberate differences. docs/conformance.md gives each reason under its title.
INITIALIZER_ORDER = "Initializers keep their order with chains too"
WEAK_LIBRARY = "A library is weak if all imports from it are"
COMMON_ALIGNMENT = "A tentative definition has the strictest alignment of its name"
SECOND_NAME = "Every name of a live atom survives"
WEAK_IMPORT = "A flat library's weak import leaves the program's weak"
MIXED_REFERENCES = "One strong reference makes an import strong"
FLAT_ROOT = "`-dead_strip` keeps what a flat library imports"
TITLES = [
    FLAT_ROOT,
    MIXED_REFERENCES,
    WEAK_IMPORT,
    SECOND_NAME,
    INITIALIZER_ORDER,
    WEAK_LIBRARY,
    COMMON_ALIGNMENT,
]


class MachOToolchain:
    def __init__(self, name: str, shared: Folder, peer: str, sdk: Path) -> None:
        import_ligate("ligate.macho", "ligate.dyld", "ligate.tools.api", "ligate.tools.ar")
        self.name, self.arch, self.sdk = name, name.removeprefix("macos-"), str(sdk.resolve())
        self.linkers = {LIGATE: "ld64.ligate", PEER: peer}
        self.is_tame = "lld" in Path(peer).name  # which has no -r, and other rules for choosing among rivals
        triple = f"{self.arch}-apple-macos10.14"
        self.assembler = Assembler("libLLVM-19.so", triple)
        self.main, source = shared.path / f"main-{name}.o", str(Path(__file__).with_name("main.c"))
        shared.require(
            "clang-19", f"--target={triple}", "-isysroot", self.sdk, "-c", "-O1", source, "-o", str(self.main)
        )


class MachOTrial:
    def __init__(self, toolchain: MachOToolchain, seed: int, folder: Folder) -> None:
        self.toolchain, self.folder = toolchain, folder
        self.chance = Random(f"{toolchain.name} {seed}")
        self.program = Generator(self.chance, is_elf=False, is_tame=toolchain.is_tame).generate()
        self.commands: list[list[str]] = []  # with {} for the linker's own folder
        self.chained: list[Module] = []  # those with chained fixups and archives
        self.verdict = Verdict()

    def compare(self) -> Verdict:
        (self.folder.path / "main.o").hardlink_to(self.toolchain.main)
        for module in self.program.modules:
            self._assemble(module)
            self._plan(module)
        self.verdict.judge(self._outcome(LIGATE), {PEER: self._outcome(PEER)}, self._explain)
        return self.verdict

    def _assemble(self, module: Module) -> None:
        for unit in module.units:
            source = MachOWriter(self.chance, TARGETS[self.toolchain.name], self.program, module, unit).text()
            (self.folder.path / f"{unit.name}.s").write_text(source)
            self.toolchain.assembler.assemble(source, self.folder.path / f"{unit.name}.o")

    def _plan(self, module: Module) -> None:
        chance = self.chance
        version = chance.choice(VERSIONS[self.toolchain.arch])
        self.chained += [module] * (version == WITH_CHAINS and any(unit.is_lazy for unit in module.units))
        target = ["-arch", self.toolchain.arch, "-platform_version", "macos", version, "14.0"]
        objects = [f"{unit.name}.o" for unit in module.units if not unit.is_lazy]
        if len(objects) > 1 and chance.random() < 0.15 and not self.toolchain.is_tame:
            self.commands.append(
                [*target, "-r", "-keep_private_externs", *objects[:2], "-o", f"{{}}/{module.name}.o"]
            )
            objects[:2] = [f"{{}}/{module.name}.o"]
        inputs = [*objects, *self._archives(module)]
        for library in module.libraries:
            way = chance.choice(["", "", "", "-weak_library ", "-needed_library "])
            inputs.append(f"{way}{{}}/{library.name}.dylib")
        chance.shuffle(inputs)
        words = " ".join([*self._options(module), *inputs]).split()
        self.commands.append([*target, "-syslibroot", self.toolchain.sdk, "-lSystem", *words])

    def _archives(self, module: Module) -> list[str]:
        archives: dict[str, list[str]] = {}
        for unit in self.chance.sample(module.units, len(module.units)):
            if unit.is_lazy:
                archives.setdefault(f"{module.name}{self.chance.choice('ab')}.a", []).append(f"{unit.name}.o")
        for name, members in archives.items():
            self.folder.require("ligate", "ar", "--format=darwin", "qcs", name, *members)
        return ["-force_load " * (self.chance.random() < 0.1) + name for name in archives]

    def _options(self, module: Module) -> list[str]:
        options = some(self.chance, OPTIONS, OPTION_RATE)
        options += some(self.chance, ["-flat_namespace"], 0 if self.toolchain.is_tame else OPTION_RATE)
        defined = [name for name in self.program.names if module.defines(name)]
        options += [f"-u _{name.text}" for name in some(self.chance, defined, 0.03)]
        absent = {name for unit in self.program.units for name in unit.weak_references}
        options += [f"-U _{name.text}" for name in sorted(absent)]
        if module.is_executable:
            return [*options, "-o {}/program main.o"]
        options += [f"-unexported_symbol _{name.text}" for name in module.unexported]
        file = f"{module.name}.dylib"
        return [*options, f"-dylib -U _note -install_name @loader_path/{file} -o {{}}/{file}"]

    def _outcome(self, linker: str) -> Outcome:
        outcome = Outcome()
        (self.folder.path / linker).mkdir()
        for command in self.commands:
            words = [word.format(linker) for word in command]
            output = self.folder.path / words[words.index("-o") + 1]
            if linker == PEER and output.name == "program":
                words += self._flat_roots(words, output)
            if (result := self.folder.run(self.toolchain.linkers[linker], *words)).status:
                outcome.note_failure(output.name, result)
                return outcome
            if output.suffix != ".o":
                outcome.facts |= _interface(output)
        outcome.note_run(self.folder.run("ligate", "dyld", f"{linker}/program"))
        return outcome

    def _flat_roots(self, words: list[str], output: Path) -> list[str]:
        """Options with which ld64 keeps what its flat libraries find in a program that is not stripped."""
        if not {"-flat_namespace", "-dead_strip"} <= set(words):
            return []
        whole = [word for word in words if word != "-dead_strip"]
        if self.folder.run(self.toolchain.linkers[PEER], *whole).status:
            return []
        program = ligate.open(output)
        flat = [
            each[each.index("-o") + 1].format(PEER)
            for each in self.commands[:-1]
            if "-flat_namespace" in each
        ]
        symbols = [symbol for path in flat for symbol in ligate.open(self.folder.path / path).symbols]
        wanted = {symbol.name for symbol in symbols if not symbol.is_defined}
        roots = [symbol.name for symbol in program.exports if symbol.name in wanted]
        self.verdict.explained.update([FLAT_ROOT] if roots else [])
        return [word for name in roots for word in ("-u", name)]

    def _explain(self, difference: Difference) -> str:
        flat = [command for command in self.commands if "-flat_namespace" in command]
        if len(flat) > 1 and flat[-1] is self.commands[-1] and difference.our_facts.get("status") == "0":
            missing = re.search(r"Symbol not found: _(\w+)", difference.their_facts.get("status", ""))
            if missing and f"_{missing[1]}" in flat[-1]:  # after -U
                return WEAK_IMPORT
        if difference.key.startswith("event"):
            ours, theirs = (
                self._settled(events(each)) for each in (difference.our_facts, difference.their_facts)
            )
            return INITIALIZER_ORDER if ours == theirs else ""
        if difference.key.endswith("needs"):
            ours, theirs = ((each or "").split() for each in (difference.ours, difference.theirs))
            module = next(each for each in self.program.modules if difference.key.startswith(each.name))
            optional = {
                f"@loader_path/{each.name}.dylib" for each in module.libraries if _uses_weakly(module, each)
            }
            pairs = zip(ours, theirs, strict=False)
            is_alike = all(a == b or (a == b + WEAKLY and b in optional) for a, b in pairs)
            if is_alike and len(ours) == len(theirs):
                return WEAK_LIBRARY
            mixed = [
                f"@loader_path/{each.name}.dylib"
                for each in module.libraries
                if _uses_both_ways(module, each)
            ]
            is_alike = ours == [each if each in ours else each.removesuffix(WEAKLY) for each in theirs]
            return MIXED_REFERENCES if is_alike and set(ours) - set(theirs) <= set(mixed) else ""
        if difference.key.startswith(aliases := tuple(name.text for name in ALIASES)):
            only_ours = difference.our_facts.keys() - difference.their_facts.keys()
            is_dropped = any(key.startswith(aliases) and key.endswith("exports") for key in only_ours)
            return SECOND_NAME if is_dropped else ""
        is_aligned = difference.ours == (difference.theirs or "").replace(" misaligned", "")
        return (
            COMMON_ALIGNMENT
            if is_aligned and difference.key[0] == "v" and str(difference.ours)[:1] == "0"
            else ""
        )

    def _settled(self, events: list[str]) -> list[str]:
        """The events, with each module's constructors sorted by unit if ld64 has them in load order."""
        for module in self.chained:
            units = {unit.name for unit in module.units}
            places = [
                at for at, event in enumerate(events) if event.split()[0] in units and "constructor" in event
            ]
            ordered = sorted((events[at] for at in places), key=lambda event: event.split()[0])
            for at, event in zip(places, ordered, strict=True):
                events[at] = event
        return events


def _uses_weakly(module: Module, library: Module) -> bool:
    return any(library.defines(name) for unit in module.units for name in unit.weak_references)


def _uses_both_ways(module: Module, library: Module) -> bool:
    weak = {name for unit in module.units for name in unit.weak_references if library.defines(name)}
    return any(weak & set(unit.references) - unit.weak_references for unit in module.units)


def _interface(path: Path) -> dict[str, str]:
    image = ligate.open(path)
    facts = {f"{path.name} needs": " ".join(each.name + WEAKLY * each.is_weak for each in image.libraries)}
    for symbol in image.exports:
        facts[f"{symbol.name[1:]} {path.name} exports"] = f"{symbol.kind} {symbol.binding}"
    return facts
