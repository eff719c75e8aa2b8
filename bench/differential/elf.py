"""Build one ELF program with Ligate, GNU ld and lld, and run all three.

The peers disagree about which archive members and `--as-needed` libraries a command line loads, and that
changes everything after it. So each choice of Ligate's is checked against the peer whose rule it follows,
and the other peer links again from a command line that spells the choice out.
"""

from dataclasses import replace
from random import Random

from bench.differential import elf_deliberate as deliberate
from bench.differential.elf_assembly import ElfWriter
from bench.differential.elf_commands import AS_NEEDED, GNU, LIGATE, LLD, Input, Link, plan_link
from bench.differential.elf_toolchain import ElfToolchain, Linked
from bench.differential.outcomes import Outcome, Verdict
from bench.differential.processes import Folder
from bench.differential.programs import Generator, Module, weighted

SHARES = {"pie": 9, "no-pie": 9, "static": 1, "static-pie": 1}  # a static link takes much longer


class ElfTrial:
    def __init__(self, toolchain: ElfToolchain, seed: int, folder: Folder) -> None:
        self.toolchain, self.folder, self.verdict = toolchain, folder, Verdict()
        self.chance = chance = Random(f"{toolchain.name} {seed}")
        self.kind = weighted(chance, SHARES)
        self.program = Generator(chance, is_elf=True, is_static="static" in self.kind).generate()
        self.links = [
            plan_link(chance, toolchain.name, self.kind, self.program, each) for each in self.program.modules
        ]
        self.ours: dict[str, Linked] = {}  # by output

    def compare(self) -> Verdict:
        self._make_inputs()
        ours = self._outcome(LIGATE)
        peers = {GNU: self._outcome(GNU)}
        if (self.toolchain.name, self.kind) == ("i386", "static-pie"):
            self.verdict.explained.add(deliberate.STATIC_PIE)
        else:
            peers[LLD] = self._outcome(LLD)
        needed = self.ours["program"].needed if "program" in self.ours else []
        self.verdict.judge(
            ours, peers, lambda each: deliberate.explain(each, self.program, self.links, needed)
        )
        return self.verdict

    def _make_inputs(self) -> None:
        toolchain, folder, chance = self.toolchain, self.folder, self.chance
        (folder.path / "main.o").hardlink_to(toolchain.main)
        moves = self.kind in ("pie", "static-pie")
        for module in self.program.modules:
            for unit in module.units:
                writer = ElfWriter(chance, toolchain.target.machine, self.program, module, unit, moves)
                (folder.path / f"{unit.name}.s").write_text(writer.text())
                flags = ["--gdwarf-5"] * (chance.random() < 0.15)
                folder.require(toolchain.tool("as"), *flags, f"{unit.name}.s", "-o", f"{unit.name}.o")
        for link in self.links:
            for name, text in link.files.items():
                (folder.path / name).write_text(text)
            for each in link.inputs:
                if each.file.endswith(".a"):
                    toolchain.archive(folder, each.file, each.members)

    def _outcome(self, linker: str) -> Outcome:
        outcome = Outcome()
        (self.folder.path / linker).mkdir()
        for link in self.links:
            if linker == LIGATE:
                linked = self.ours[link.output] = self._link(linker, link, link.inputs)
            elif link.output not in self.ours:
                return outcome
            else:
                linked = (self._gnu_link if linker == GNU else self._lld_link)(link, self.ours[link.output])
            if linked.result.status:
                outcome.note_failure(link.output, linked.result)
                return outcome
            outcome.facts |= linked.facts
        outcome.note_run(self.folder.run(*self.toolchain.target.emulator, f"{linker}/program"))
        return outcome

    def _link(self, linker: str, link: Link, inputs: list[Input]) -> Linked:
        return self.toolchain.link(self.folder, linker, replace(link, inputs=inputs), self.kind)

    def _gnu_link(self, link: Link, ours: Linked) -> Linked:
        linked = self._link(GNU, link, link.inputs)
        is_alike = ours.result.status or (linked.needed, linked.result.status) == (ours.needed, 0)
        if linked.objects == ours.objects and is_alike:
            return linked
        self.verdict.explained.add(deliberate.LATER_FILES)
        libraries = [each for each in link.inputs if each.is_library]
        objects = _objects(link, ours)
        linked = self._link(GNU, link, [*objects, Input("--start-group"), *libraries, Input("--end-group")])
        if linked.needed == ours.needed:
            return linked
        if set(linked.needed) != set(ours.needed):
            keeps_more = set(ours.needed) > set(linked.needed)
            if not (reason := deliberate.libraries_reason(self._module(link), link, keeps_more)):
                return linked
            self.verdict.explained.add(reason)
        return self._link(GNU, link, [*objects, *self._as_loaded(libraries, ours)])

    def _module(self, link: Link) -> Module:
        return self.program.modules[self.links.index(link)]

    def _lld_link(self, link: Link, ours: Linked) -> Linked:
        inputs = link.inputs if ours.result.status else self._as_loaded(link.inputs, ours)
        if inputs != link.inputs:
            self.verdict.explained.add(deliberate.AS_NEEDED)
        linked = self._link(LLD, link, inputs)
        if linked.objects == ours.objects:
            return linked
        module = self._module(link)
        members = [unit for unit in module.units if unit.is_lazy and f"{unit.name}.o" in ours.objects]
        if reason := deliberate.members_reason(self.program, module, members):
            self.verdict.explained.add(reason)
        elif all(each.state != AS_NEEDED for each in link.inputs):
            self.verdict.unexplained.append(f"Ligate loads {ours.objects}, lld loads {linked.objects}")
        return self._link(LLD, link, [*_objects(link, ours), *(each for each in inputs if each.is_library)])

    def _as_loaded(self, inputs: list[Input], ours: Linked) -> list[Input]:
        """The same inputs, with `--as-needed` decided. A library that another brings in stays optional."""
        loaded = list(ours.needed)
        for library in loaded:
            loaded += self.ours[library].needed
        return [
            replace(each, state="" if each.file in ours.needed else AS_NEEDED) if each.is_library else each
            for each in inputs
            if not each.is_library or each.file in loaded
        ]


def _objects(link: Link, ours: Linked) -> list[Input]:
    by_name = {each.file: each for each in link.inputs}
    return [by_name.get(file) or Input(file) for file in ours.objects]
