"""A small kernel, laid out by a script, boots in a system emulator."""

import pytest

pytestmark = pytest.mark.host_only

SCRIPT = """
    OUTPUT_FORMAT("elf32-i386")
    ENTRY(reset)
    MEMORY {
        rom (rx) : ORIGIN = 1M, LENGTH = 64K
        ram (rw) : ORIGIN = 4M, LENGTH = 64K
    }
    MULTIBOOT_MAGIC = 0x1badb002;
    SECTIONS {
        .header : { LONG(MULTIBOOT_MAGIC) LONG(0) LONG(-MULTIBOOT_MAGIC) } > rom
        .text : { *(.text .text.*) } > rom =0xf4
        .rodata : {
            *(.rodata .rodata.*)
            . = ALIGN(4);
            steps = .;
            KEEP(*(SORT_BY_NAME(.step.*)))
            steps_end = .;
        } > rom
        .data : { data = .; *(.data .data.*) data_end = .; } > ram AT> rom
        .bss (NOLOAD) : { bss = .; *(.bss .bss.* COMMON) bss_end = .; } > ram
        stored_data = LOADADDR(.data);
        PROVIDE(stack_top = ORIGIN(ram) + LENGTH(ram));
        ASSERT(stack_top - bss_end >= 4K, "no room for the stack")
        /DISCARD/ : { *(.eh_frame .note.*) }
    }
"""
KERNEL = r"""
    extern char data[], data_end[], stored_data[], bss[], bss_end[];
    extern void (*const steps[])(void), (*const steps_end[])(void);
    char greeting[] = "booted";
    int count;

    __asm__(".pushsection .text; .globl reset; reset: mov $stack_top, %esp; call boot; .popsection");
    static void out(short port, char byte) { __asm__ volatile("outb %0, %1" : : "a"(byte), "d"(port)); }
    static void say(const char *text) { while (*text) out(0xe9, *text++); }
    static void second(void) { say(count ? ", then counted" : ", out of order"); }
    static void first(void) { say(greeting); count++; }
    __attribute__((used, section(".step.2"))) static void (*const step_2)(void) = second;
    __attribute__((used, section(".step.1"))) static void (*const step_1)(void) = first;

    void boot(void) {
        say(*(volatile char *)greeting ? "data was not in ROM; " : "");
        for (int at = 0; at < data_end - data; at++) data[at] = stored_data[at];
        for (int at = 0; at < bss_end - bss; at++) bss[at] = 0;
        for (int step = 0; step < steps_end - steps; step++) steps[step]();
        out(0xf4, 20);
    }
"""


def test_a_multiboot_kernel_copies_its_data_from_rom_and_runs(toolchain):
    flags = "-m32", "-ffreestanding", "-fno-pic", "-fno-stack-protector", "-fdata-sections"
    script = toolchain.write("kernel.ld", SCRIPT)
    arguments = "-m", "elf_i386", "-T", script, "--gc-sections", toolchain.c(KERNEL, *flags)
    kernel = toolchain.ld_link(*arguments)
    devices = "-debugcon", "stdio", "-device", "isa-debug-exit,iobase=0xf4"
    machine = "-nodefaults", "-display", "none", "-no-reboot", "-m", "16"
    result = toolchain.run("qemu-system-i386", *machine, *devices, "-kernel", kernel.path)
    assert (result.stdout, result.status) == ("booted, then counted", 2 * 20 + 1)
