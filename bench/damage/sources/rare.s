# What x86-64 objects seldom hold.
    .text
    .globl _start, old, new
    .type _start, @function
_start:
    .cfi_startproc
    data16 lea local@tlsgd(%rip), %rdi
    .value 0x6666
    rex64 call __tls_get_addr@plt
    lea local@tlsld(%rip), %rdi
    call __tls_get_addr@plt
    lea local@tlsdesc(%rip), %rax
    call *local@tlscall(%rax)
    mov local@gottpoff(%rip), %rax
    mov large@gotpcrel(%rip), %rax
    jmp *absent@gotpcrel(%rip)
    .cfi_endproc
    .weak absent, __tls_get_addr
old: ret
new: ret
    .symver old, name@V1
    .symver new, name@@V2
    .largecomm large, 16, 16
    .section .tdata, "awT"
local: .long 1
    .section .ctors.00100, "aw"
    .quad old, new
    .section .metadata, "awo", @progbits, _start
    .quad .Lwide + 4, _start@size
    .section .rodata.str4.4, "aMS", @progbits, 4
.Lwide: .long 65, 66, 0, 66, 0
    .section .rodata.cst8, "aM", @progbits, 8
    .quad 1, 1
    .section .gnu.warning.old
    .asciz "old is old"
    .section .gnu.linkonce.t.once, "ax"
    ret
    .section .note.own, "a", @note
    .long 4, 4, 1
    .asciz "own"
    .long 7
    .section .note.GNU-stack, ""
