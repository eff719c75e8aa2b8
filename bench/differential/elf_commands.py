"""The inputs of each ELF link in a random order, under random options."""

from dataclasses import dataclass, field
from random import Random

from bench.differential.programs import DUPLICATE, Module, Program, some

GNU, LLD, LIGATE = "bfd", "lld", "ligate"
AS_NEEDED = "--as-needed"

# An option, or its spelling for each linker that does not take the one under "".
Option = str | dict[str, str]

# Each row is taken at this rate, and gives one of its options.
OPTION_RATE = 0.15
ANY_OUTPUT: list[list[Option]] = [
    ["--gc-sections"],
    ["--gc-sections"],
    ["--gc-sections"],
    [{"": "--icf=all", GNU: ""}],
    [{"": "--icf=all", GNU: ""}, {"": "--icf=safe", GNU: ""}],
    ["-z now"],
    ["-z norelro"],
    ["--hash-style=sysv", "--hash-style=both", "--hash-style=gnu"],
    ["-z separate-code", "-z noseparate-code"],
    ["-z max-page-size=0x4000", "-z max-page-size=0x10000"],
    ["-z pack-relative-relocs"],
    ["--no-relax"],
    ["-s", "-S", "-x", "-X", "--emit-relocs"],
    ["--build-id", "--build-id=sha1"],
    ["-O2"],
    ["--sort-common"],
    ["--sort-section=alignment"],
    ["--compress-debug-sections=zlib"],
    [{"": "", LIGATE: "--threads=1"}, {"": "", LIGATE: "--threads=3"}],
]
BY_TARGET: dict[str, list[list[Option]]] = {
    "x86-64": [[{"": "-z ibt", LLD: "-z force-ibt"}]],
    "i386": [[{"": "-z ibt", LLD: "-z force-ibt"}]],
    "aarch64": [["--fix-cortex-a53-843419"], ["-z pac-plt"]],
}


@dataclass
class Input:
    file: str
    members: list[str] = field(default_factory=list)  # of an archive, or the objects that -r joins
    state: str = ""  # --as-needed or --whole-archive

    @property
    def is_library(self) -> bool:
        return self.file.endswith(".so")

    @property
    def is_partial(self) -> bool:
        return self.file.endswith(".o") and bool(self.members)

    @property
    def words(self) -> list[str]:
        return ["--push-state", self.state, self.file, "--pop-state"] if self.state else [self.file]


@dataclass
class Link:
    output: str
    inputs: list[Input]
    options: list[Option]
    files: dict[str, str] = field(default_factory=dict)  # that the options name

    def words(self, linker: str) -> list[str]:
        spelled = (each if isinstance(each, str) else each.get(linker, each[""]) for each in self.options)
        return " ".join(spelled).split()


def output_name(module: Module) -> str:
    return module.name if module.is_executable else f"{module.name}.so"


def plan_link(chance: Random, target: str, kind: str, program: Program, module: Module) -> Link:
    options = [chance.choice(rivals) for rivals in some(chance, ANY_OUTPUT + BY_TARGET[target], OPTION_RATE)]
    if kind == "static-pie" and "--no-relax" in options:  # the peers' start-up code would crash
        options[options.index("--no-relax")] = {"": "", LIGATE: "--no-relax"}
    link = Link(output_name(module), _inputs(chance, module, not program.wrapped), options)
    defined = [name for name in program.names if module.defines(name)]
    link.options += [f"-u {name.text}" for name in some(chance, defined, 0.03)]
    if module.is_executable:
        link.options += ["--export-dynamic"] * (chance.random() < 0.2 and "static" not in kind)
        link.options += [f"--wrap={name.text}" for name in program.wrapped]
        link.options += [f"--defsym={new.text}={old.text}" for new, old in program.equated.items()]
        link.options += ["-z muldefs"] * (program.mistake == DUPLICATE and chance.random() < 0.5)
        if kind in ("no-pie", "static") and chance.random() < 0.15:
            link.options.append({"": "-Ttext-segment=0x20000000", LLD: "--image-base=0x20000000"})
    else:
        _choose_exports(chance, link, program, module)
    if f"{module.name}.map" not in link.files:
        # Without this, lld 19 leaves a library's version number on the definition that overrides it.
        link.files["all.map"] = "{ global: *; };\n"
        link.options.append({"": "", LLD: "--version-script=all.map"})
    return link


def _inputs(chance: Random, module: Module, may_join: bool) -> list[Input]:
    objects = [Input(f"{unit.name}.o") for unit in module.units if not unit.is_lazy]
    if may_join and len(objects) > 1 and chance.random() < 0.15:
        objects[:2] = [Input(f"{module.name}.o", [each.file for each in objects[:2]])]
    archives = [Input(f"{module.name}{letter}.a") for letter in "ab"]
    for unit in chance.sample(module.units, len(module.units)):
        chance.choice(archives).members += [f"{unit.name}.o"] * unit.is_lazy
    others = [archive for archive in archives if archive.members]
    for archive in some(chance, others, 0.1):
        archive.state = "--whole-archive"
    others += [Input(output_name(each), [], chance.choice(["", AS_NEEDED])) for each in module.libraries]
    chance.shuffle(objects)
    chance.shuffle(others)
    inputs = objects + others
    return chance.sample(inputs, len(inputs)) if chance.random() < 0.4 else inputs


def _choose_exports(chance: Random, link: Link, program: Program, module: Module) -> None:
    visible = [name for name in program.names if module.exports(name)]
    if module.unexported or chance.random() < 0.2:
        nodes: list[list[str]] = [["nothing"], ["nothing_else"]]
        for name in some(chance, visible, 0.6):
            chance.choice(nodes).append(chance.choice([name.text, f"{name.text}*"]))
        hidden = "; ".join(["local: u*", *(name.text for name in module.unexported)])
        first, second = ("; ".join(node) for node in nodes)
        link.files[f"{module.name}.map"] = f"V1 {{ global: {first}; {hidden}; }};\nV2 {{ {second}; }} V1;\n"
        link.options.append(f"--version-script={module.name}.map")
    # Whether these options bind an IFUNC depends, in GNU ld, on the instruction that refers to it.
    indirect = [name for name in program.names if module.defines(name) and program.may_be_indirect(name)]
    if chance.random() < 0.2:
        link.options.append("-Bsymbolic" if indirect or chance.random() < 0.3 else "-Bsymbolic-functions")
    elif chance.random() < 0.1:
        # Both peers mishandle a thread-local variable that a list leaves out.
        listed = ["t*", *(name.text for name in [*indirect, *some(chance, visible, 0.5)])]
        link.files[f"{module.name}.list"] = f"{{ {'; '.join(listed)}; }};\n"
        link.options.append(f"--dynamic-list={module.name}.list")
