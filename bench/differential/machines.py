"""The instruction sequences by which code can reach a symbol, for each architecture and format.

A sequence is the body of a function, and leaves an address or a call's result in the result register.
`{s}` is the symbol, `{a}` an addend that `{minus}` takes off again, and `{r}` any register. The sequences are
those of the psABIs, which a linker may rewrite, and their near misses, which it may not.
"""

from dataclasses import dataclass

# What a sequence assumes of its symbol.
ANY = "any"
GOT = "GOT"  # it can have a GOT entry. GNU as gives a local symbol's an addend, which AArch64 forbids
STORED = "stored"  # data can hold its address
NEAR = "near"  # it has an address at a known distance, if need be as a copy or a PLT entry
FIXED = "fixed"  # and the output cannot move
OWN = "own"  # this module defines it, and nothing preempts that
STATIC_TLS = "static TLS"  # it is the executable's own
PLAIN, PLAIN_OWN = "plain", "plain own"  # it is no IFUNC, absent or local: the peers fail on those
IMMOBILE = "immobile"  # nothing, but the output cannot move

Sequences = dict[str, tuple[str, str]]  # by name: the assumption and the code


@dataclass(frozen=True)
class Machine:
    word: int
    registers: tuple[str, ...]
    enter: str
    leave: str
    constant: str  # yields {n}
    combine: str  # multiplies the result, and adds {n}
    arguments: tuple[str, str]  # each makes the result an argument of the next call
    load: str  # the word at the result, plus {minus}
    addresses: Sequences
    calls: Sequences
    thread_locals: Sequences
    local_address: str  # of a label in this object
    support: str = ""  # what each object needs once


def _x86_64_tail(jump: str) -> str:
    return f"call 1f; jmp 2f; 1: {jump}; 2:"


_X86_64_FRAME = (
    "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16",
    "pop %rbx; .cfi_def_cfa_offset 8; ret",
    "mov ${n}, %eax",
    "imul $1000, %eax; add ${n}, %eax",
    ("mov %rax, %rdi", "mov %rax, %rsi"),
    "mov (%rax), %rax; lea {minus}(%rax), %rax",
)
_X86_64_REGISTERS = "%rax", "%rcx", "%rbx", "%rsi", "%r8", "%r11"
_X86_64_GOT = "lea _GLOBAL_OFFSET_TABLE_(%rip), %rbx"
_X86_64_LARGE_GOT = "1: movabs $_GLOBAL_OFFSET_TABLE_ - 1b, %r11; lea 1b(%rip), %rbx; add %r11, %rbx"
_X86_64_GD = ".byte 0x66; lea {s}@tlsgd(%rip), %rdi"
_X86_64_LD = "lea {s}@tlsld(%rip), %rdi"

X86_64 = Machine(
    8,
    _X86_64_REGISTERS,
    *_X86_64_FRAME,
    addresses={
        "got": (ANY, "mov {s}@GOTPCREL(%rip), {r}; mov {r}, %rax"),
        "got-add": (ANY, "xor {r}, {r}; add {s}@GOTPCREL(%rip), {r}; mov {r}, %rax"),
        "got-push": (ANY, "push {s}@GOTPCREL(%rip); pop %rax"),
        "got-large": (PLAIN, _X86_64_LARGE_GOT + "; movabs ${s}@GOT, %rax; mov (%rbx,%rax), %rax"),
        "pcrel": (NEAR, "lea {s}{a}(%rip), {r}; lea {minus}({r}), %rax"),
        "gotoff": (PLAIN_OWN, _X86_64_GOT + "; movabs ${s}@GOTOFF, %rax; add %rbx, %rax"),
        "abs32": (FIXED, "mov ${s}{a}, %eax; lea {minus}(%rax), %rax"),
        "abs32s": (FIXED, "mov ${s}{a}, {r}; lea {minus}({r}), %rax"),
        "abs64": (FIXED, "movabs ${s}{a}, {r}; lea {minus}({r}), %rax"),
    },
    calls={
        "call": (ANY, "call {s}@PLT"),
        "jump": (ANY, _x86_64_tail("jmp {s}@PLT")),
        "call-got": (ANY, "call *{s}@GOTPCREL(%rip)"),
        "jump-got": (ANY, _x86_64_tail("jmp *{s}@GOTPCREL(%rip)")),
        "call-large": (PLAIN, _X86_64_LARGE_GOT + "; movabs ${s}@PLTOFF, %rax; add %rbx, %rax; call *%rax"),
    },
    thread_locals={
        "gd": (ANY, _X86_64_GD + "; .value 0x6666; rex64; call __tls_get_addr@PLT"),
        "gd-got": (ANY, _X86_64_GD + "; .byte 0x66; rex64; call *__tls_get_addr@GOTPCREL(%rip)"),
        "desc": (ANY, "lea {s}@tlsdesc(%rip), %rax; call *{s}@tlscall(%rax); add %fs:0, %rax"),
        "ie": (ANY, "mov {s}@gottpoff(%rip), {r}; add %fs:0, {r}; mov {r}, %rax"),
        "ie-add": (ANY, "mov %fs:0, {r}; add {s}@gottpoff(%rip), {r}; mov {r}, %rax"),
        "ld": (OWN, _X86_64_LD + "; call __tls_get_addr@PLT; lea {s}@dtpoff{a}{minus}(%rax), %rax"),
        "ld-got": (OWN, _X86_64_LD + "; call *__tls_get_addr@GOTPCREL(%rip); add ${s}@dtpoff, %rax"),
        "le": (STATIC_TLS, "mov %fs:0, {r}; lea {s}@tpoff{a}({r}), %rax; lea {minus}(%rax), %rax"),
    },
    local_address="lea {s}(%rip), %rax",
)

_I386_GD = "call ___tls_get_addr@PLT"

I386 = Machine(
    4,
    ("%eax", "%ecx", "%edx"),
    "push %ebx; .cfi_def_cfa_offset 8; .cfi_offset %ebx, -8; sub $8, %esp; .cfi_def_cfa_offset 16;"
    " call __x86.get_pc_thunk.bx; add $_GLOBAL_OFFSET_TABLE_, %ebx",
    "add $8, %esp; .cfi_def_cfa_offset 8; pop %ebx; .cfi_def_cfa_offset 4; ret",
    *_X86_64_FRAME[2:4],
    ("mov %eax, (%esp)", "mov %eax, 4(%esp)"),
    "mov (%eax), %eax; lea {minus}(%eax), %eax",
    addresses={
        "got": (ANY, "mov {s}@GOT(%ebx), {r}; mov {r}, %eax"),
        "got-base": (ANY, "mov %ebx, {r}; mov {s}@GOT({r}), %eax"),
        "got-add": (ANY, "xor {r}, {r}; add {s}@GOT(%ebx), {r}; mov {r}, %eax"),
        "got-push": (ANY, "push {s}@GOT(%ebx); pop %eax"),
        "got-absolute": (IMMOBILE, "mov {s}@GOT, %ecx; mov %ecx, %eax"),
        "gotoff": (OWN, "lea {s}@GOTOFF{a}(%ebx), {r}; lea {minus}({r}), %eax"),
        "abs32": (FIXED, "mov ${s}{a}, {r}; lea {minus}({r}), %eax"),
    },
    calls={
        "call": (ANY, "call {s}@PLT"),
        "jump": (ANY, _x86_64_tail("jmp {s}@PLT")),
        "call-got": (ANY, "call *{s}@GOT(%ebx)"),
        "jump-got": (ANY, _x86_64_tail("jmp *{s}@GOT(%ebx)")),
        "call-direct": (FIXED, "xor %ebx, %ebx; call {s}"),
    },
    thread_locals={
        "gd": (ANY, "lea {s}@tlsgd(,%ebx,1), %eax; " + _I386_GD),
        "gd-got": (ANY, "lea {s}@tlsgd(%ebx), %eax; call *___tls_get_addr@GOT(%ebx)"),
        "desc": (ANY, "lea {s}@tlsdesc(%ebx), %eax; call *{s}@tlscall(%eax); add %gs:0, %eax"),
        "ie": (ANY, "mov {s}@gotntpoff(%ebx), {r}; add %gs:0, {r}; mov {r}, %eax"),
        "ie-add": (ANY, "mov %gs:0, {r}; add {s}@gotntpoff(%ebx), {r}; mov {r}, %eax"),
        "ie-absolute": (IMMOBILE, "mov {s}@indntpoff, {r}; add %gs:0, {r}; mov {r}, %eax"),
        "ie-absolute-add": (IMMOBILE, "mov %gs:0, {r}; add {s}@indntpoff, {r}; mov {r}, %eax"),
        "ld": (OWN, "lea {s}@tlsldm(%ebx), %eax; " + _I386_GD + "; lea {s}@dtpoff(%eax), %eax"),
        "le": (STATIC_TLS, "mov %gs:0, {r}; lea {s}@ntpoff{a}({r}), %eax; lea {minus}(%eax), %eax"),
        "le-sub": (STATIC_TLS, "mov %gs:0, %eax; sub ${s}@tpoff, %eax"),
    },
    local_address="lea {s}@GOTOFF(%ebx), %eax",
    support='.section .text.__x86.get_pc_thunk.bx,"axG",@progbits,__x86.get_pc_thunk.bx,comdat;'
    " .globl __x86.get_pc_thunk.bx; .hidden __x86.get_pc_thunk.bx; .type __x86.get_pc_thunk.bx, @function;"
    " __x86.get_pc_thunk.bx: mov (%esp), %ebx; ret",
)

_ARM_FRAME = (
    "stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 29, -16; .cfi_offset 30, -8",
    "ldp x29, x30, [sp], 16; .cfi_def_cfa_offset 0; ret",
    "mov w0, {n}",
    "mov w1, 1000; mul w0, w0, w1; add w0, w0, {n}",
    ("", "mov x1, x0"),
    "ldr x0, [x0]; mov x1, {minus}; add x0, x0, x1",
)
_ARM_REGISTERS = "x0", "x2", "x9", "x15"
_ARM_CALLS = {"call": (ANY, "bl {s}"), "jump": (ANY, "bl 1f; b 2f; 1: b {s}; 2:")}
_ARM_UNDO = "; mov x1, {minus}; add x0, {r}, x1"
_ARM_ADD_TP = "; mrs x1, tpidr_el0; add x0, x1, "

AARCH64 = Machine(
    8,
    _ARM_REGISTERS,
    *_ARM_FRAME,
    addresses={
        "got": (GOT, "adrp {r}, :got:{s}; ldr {r}, [{r}, :got_lo12:{s}]; mov x0, {r}"),
        "got-apart": (GOT, "adrp x1, :got:{s}; nop; ldr x0, [x1, :got_lo12:{s}]"),
        "got-small": (PLAIN, "adrp {r}, _GLOBAL_OFFSET_TABLE_; ldr x0, [{r}, #:gotpage_lo15:{s}]"),
        "page": (NEAR, "adrp {r}, {s}{a}; add {r}, {r}, :lo12:{s}{a}" + _ARM_UNDO),
        "movw": (
            FIXED,
            "movz {r}, :abs_g3:{s}{a}; movk {r}, :abs_g2_nc:{s}{a}; movk {r}, :abs_g1_nc:{s}{a};"
            " movk {r}, :abs_g0_nc:{s}{a}" + _ARM_UNDO,
        ),
        "literal": (FIXED, "ldr {r}, 1f; b 2f; .p2align 3; 1: .xword {s}{a}; 2: nop" + _ARM_UNDO),
    },
    calls=_ARM_CALLS,
    thread_locals={
        "desc": (
            ANY,
            "adrp x0, :tlsdesc:{s}; ldr x2, [x0, :tlsdesc_lo12:{s}]; add x0, x0, :tlsdesc_lo12:{s};"
            " .tlsdesccall {s}; blr x2" + _ARM_ADD_TP + "x0",
        ),
        "ie": (ANY, "adrp {r}, :gottprel:{s}; ldr {r}, [{r}, :gottprel_lo12:{s}]" + _ARM_ADD_TP + "{r}"),
        "le": (
            STATIC_TLS,
            "mrs {r}, tpidr_el0; add {r}, {r}, :tprel_hi12:{s}{a}, lsl 12;"
            " add {r}, {r}, :tprel_lo12_nc:{s}{a}" + _ARM_UNDO,
        ),
        "le-movw": (STATIC_TLS, "movz {r}, :tprel_g1:{s}; movk {r}, :tprel_g0_nc:{s}" + _ARM_ADD_TP + "{r}"),
    },
    local_address="adrp x0, {s}; add x0, x0, :lo12:{s}",
)

APPLE_X86_64 = Machine(
    8,
    _X86_64_REGISTERS,
    *_X86_64_FRAME,
    addresses={
        "got": (ANY, "movq {s}@GOTPCREL(%rip), {r}; mov {r}, %rax"),
        "got-add": X86_64.addresses["got-add"],
        "got-push": (ANY, "pushq {s}@GOTPCREL(%rip); pop %rax"),
        "pcrel": (OWN, X86_64.addresses["pcrel"][1]),
    },
    calls={
        "call": (ANY, "call {s}"),
        "jump": (ANY, _x86_64_tail("jmp {s}")),
        "call-got": X86_64.calls["call-got"],
    },
    thread_locals={"tlv": (ANY, "movq {s}@TLVP(%rip), %rdi; call *(%rdi)")},
    local_address=X86_64.local_address,
)

APPLE_ARM64 = Machine(
    8,
    _ARM_REGISTERS,
    *_ARM_FRAME,
    addresses={
        "got": (ANY, "adrp {r}, {s}@GOTPAGE; ldr {r}, [{r}, {s}@GOTPAGEOFF]; mov x0, {r}"),
        "got-apart": (ANY, "adrp x1, {s}@GOTPAGE; nop; ldr x0, [x1, {s}@GOTPAGEOFF]"),
        "page": (OWN, "adrp {r}, {s}@PAGE{a}; add {r}, {r}, {s}@PAGEOFF{a}" + _ARM_UNDO),
    },
    calls=_ARM_CALLS,
    thread_locals={
        "tlv": (ANY, "adrp x0, {s}@TLVPPAGE; ldr x0, [x0, {s}@TLVPPAGEOFF]; ldr x1, [x0]; blr x1")
    },
    local_address="adrp x0, {s}@PAGE; add x0, x0, {s}@PAGEOFF",
)
