"""Short runs of what `make conformance-incremental` runs at length."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from commands import run_command
from toolchain import LIGATE

from bench.incremental.projects import PROJECTS, RUST_LINKER
from bench.incremental.replay import replay

pytestmark = pytest.mark.ligate_only

ROOT = Path(__file__).parents[3]


def test_random_edits_behave_as_after_full_links():
    command = [sys.executable, "-m", "bench.incremental.sequences", "--steps=60", "--length=12"]
    said = run_command(ROOT, *command).check().stdout
    assert "60 steps, 0 differences" in said
    assert int(re.search(r"(\d+) patched", said)[1]) >= 40


def test_cargo_patches_although_it_renames_objects_and_links_the_output(project):
    toolchain = project.toolchain
    toolchain.write("Cargo.toml", '[package]\nname = "demo"\nversion = "0.0.0"\n[workspace]\n')
    toolchain.write("linker", RUST_LINKER).chmod(0o755)
    bodies = {
        'print!("one")': "one",
        'print!("{:?}", "2.5".parse::<f32>().map(|x| vec![x; 2]))': "Ok([2.5, 2.5])",
    }
    for body, expected in bodies.items():
        toolchain.write("src/main.rs", f"fn main() {{ {body} }}")
        flags = f"-C linker={toolchain.directory}/linker"
        command = [LIGATE, "run", "--incremental", "cargo", "run", "-q", "--offline"]
        assert toolchain.run(*command, RUSTFLAGS=flags).check().stdout == expected
    said = re.findall(r"incremental: (.*)", (toolchain.directory / "links.log").read_text())
    assert said == ["full link (no earlier link left its state)", "patched"]


def test_replay_of_edits_to_a_cmake_project(project):
    toolchain = project.toolchain
    lists = """
        cmake_minimum_required(VERSION 3.13)
        project(demo CXX)
        add_library(parts STATIC src/parts.cc)
        add_executable(demo src/main.cc)
        target_link_libraries(demo parts)"""
    toolchain.write("CMakeLists.txt", lists)
    toolchain.write("src/parts.cc", "int twice(int x) {\n  return *new int(2) * x;\n}\n")
    toolchain.write("src/main.cc", "int twice(int);\n\nint main() {\n  return twice(2) != 4;\n}\n")
    small = replace(PROJECTS["c++"], build="ninja -C out", test="out/demo", debugged="out/demo", arguments="")
    assert replay("c++", small, toolchain.directory, 5) >= 4
