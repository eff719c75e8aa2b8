"""rustc brings large archives, a section a function, and its own mix of relocations."""

import re

import pytest

pytestmark = pytest.mark.host_only


def flags_against_bundled_lld(toolchain):
    """Since 1.90, rustc passes over the system's linker for an lld of its own."""
    minor = int(re.match(r"rustc 1\.(\d+)", toolchain.run("rustc", "--version").check().stdout)[1])
    return ["-Clinker-features=-lld", "-Clink-self-contained=-linker"] if minor >= 90 else []


@pytest.mark.parametrize("flags", ["-g", "-Ctarget-feature=+crt-static"])
def test_rust_program_runs_threads_and_catches_a_panic(toolchain, flags):
    source = toolchain.write(
        "main.rs",
        """
        use std::cell::Cell;
        thread_local!(static COUNT: Cell<u32> = Cell::new(10));
        fn next() -> u32 {
            COUNT.with(|count| { count.set(count.get() + 1); count.get() })
        }
        fn main() {
            next();
            let other = std::thread::spawn(next).join().unwrap();
            let caught = std::panic::catch_unwind(|| panic!("expected")).is_err();
            println!("{} {} {}", next(), other, caught);
        }
        """,
    )
    linking = ["-Clinker=gcc", f"-Clink-arg={toolchain.linker_flag}", *flags_against_bundled_lld(toolchain)]
    toolchain.run("rustc", flags, *linking, source).check()
    program = toolchain.open("main")
    toolchain.assert_linked_here(program)
    assert program.output() == "12 11 true\n"
