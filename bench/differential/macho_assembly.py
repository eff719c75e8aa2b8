"""A unit as Mach-O assembly, and LLVM's assembler for it."""

import ctypes
from pathlib import Path

from bench.differential import machines
from bench.differential.assembly import Writer
from bench.differential.programs import (
    COMDAT,
    COMMON,
    FUNCTION,
    HIDDEN,
    LOCAL,
    STRONG,
    THREAD_LOCAL,
    WEAK,
    Definition,
    Name,
    some,
)

SECTIONS = {
    "code": ["__TEXT,__text,regular,pure_instructions"],
    "pointers": ["__DATA,__data", "__DATA,__const", "__DATA,__other"],
    "strings": ["__TEXT,__cstring,cstring_literals"],
    "marks": ["__DATA,__marks,regular,no_dead_strip"],
    "data": ["__DATA,__data", "__DATA,__const", "__TEXT,__const"],
    "constructor": ["__DATA,__mod_init_func,mod_init_funcs"],
    "destructor": ["__DATA,__mod_term_func,mod_term_funcs"],
}
OBJECT_FILE = 1  # LLVMCodeGenFileType


class MachOWriter(Writer):
    prefix, private = "_", "L"

    def assumptions(self, name: Name) -> set[str]:
        own = self.unit.definitions.get(name)
        is_own = own and (own.strength in (STRONG, LOCAL) or name in self.unit.visibility)
        return {machines.ANY, machines.GOT, machines.STORED} | ({machines.OWN} if is_own else set())

    def enter_section(self, purpose: str, label: str = "") -> None:
        self.lines.append(f".section {self.chance.choice(SECTIONS[purpose])}")
        if purpose == "marks":  # ld64 -r forgets that a nameless atom must be kept
            self.lines.append(f".no_dead_strip {label}_mark; {label}_mark:")

    def bounds_of_marks(self) -> str:
        return "section$start$__DATA$__marks, section$end$__DATA$__marks"

    def declare(self, name: Name) -> None:
        if name in self.unit.weak_references:
            self.lines.append(f".weak_reference _{name.text}")

    def define(self, name: Name, definition: Definition) -> None:
        symbol, strength, power = f"_{name.text}", definition.strength, definition.alignment.bit_length() - 1
        if strength != LOCAL:
            self.lines.append(
                f".private_extern {symbol}" if name in self.unit.visibility else f".globl {symbol}"
            )
        if strength == COMDAT and name not in self.unit.visibility and self.module.scope[name] == HIDDEN:
            self.lines.append(f".weak_def_can_be_hidden {symbol}")
        elif strength in (WEAK, COMDAT):
            self.lines.append(f".weak_definition {symbol}")
        if strength == COMMON:
            self.lines.append(f".comm {symbol}, {definition.size}, {max(power, 1)}")
        elif name.type == FUNCTION:
            self.enter_section("code")
            self.function(symbol, self.body(definition))
        elif name.type == THREAD_LOCAL:
            self._define_thread_local(symbol, definition, power)
        elif definition.is_zero and strength in (STRONG, LOCAL) and not self.aliases(name):
            self.lines.append(f".zerofill __DATA, __bss, {symbol}, {definition.size}, {power}")
        else:
            self.enter_section("data")
            aliases = "".join(f".globl {alias}; {alias}: " for alias in self.aliases(name))
            self.lines.append(f".p2align {power}; {aliases}{symbol}: {self.contents(definition)}")

    def _define_thread_local(self, symbol: str, definition: Definition, power: int) -> None:
        first = f"{symbol}$tlv$init"
        if definition.is_zero:
            self.lines.append(f".tbss {first}, {definition.size}, {power}")
        else:
            self.lines.append(".section __DATA,__thread_data,thread_local_regular")
            self.lines.append(f".p2align {power}; {first}: {self.contents(definition)}")
        self.lines.append(".section __DATA,__thread_vars,thread_local_variables")
        self.lines.append(f".p2align 3; {symbol}: .quad __tlv_bootstrap, 0, {first}")

    def add_events(self, table: str) -> None:
        purposes = ["constructor", *some(self.chance, ["constructor", "destructor", "destructor"], 0.3)]
        for index, purpose in enumerate(purposes):
            function = self.event(f"{purpose} {index}", "" if index else table)
            self.enter_section(purpose)
            self.lines.append(f".p2align 3; .quad {function}")


class Assembler:
    """Loading LLVM takes far longer than assembling a unit, so it is loaded once, into this process."""

    def __init__(self, library: str, triple: str) -> None:
        self._llvm, self._triple = ctypes.CDLL(library), triple.encode()
        for part in "TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser":
            self._call(f"Initialize{'AArch64' if triple.startswith('arm') else 'X86'}{part}")
        target = ctypes.c_void_p()
        self._call("GetTargetFromTriple", self._triple, ctypes.byref(target), None)
        self._machine = self._call("CreateTargetMachine", target, self._triple, b"", b"", 0, 0, 0)

    def assemble(self, source: str, output: Path) -> None:
        module, message = self._call("ModuleCreateWithName", b"unit"), ctypes.c_char_p()
        self._call("SetTarget", module, self._triple)
        self._call("SetModuleInlineAsm2", module, source.encode(), ctypes.c_size_t(len(source)))
        arguments = self._machine, module, bytes(output), OBJECT_FILE, ctypes.byref(message)
        self._call("TargetMachineEmitToFile", *arguments)
        self._call("DisposeModule", module)
        if message.value:
            raise RuntimeError(message.value.decode())

    def _call(self, name: str, *arguments: object) -> ctypes.c_void_p:
        function = getattr(self._llvm, "LLVM" + name)
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))
