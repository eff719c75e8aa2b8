"""The commands in docs/build-systems.md work as they are printed."""

import os
import re
from pathlib import Path

import pytest
from toolchain import LIGATE

pytestmark = pytest.mark.ligate_only

PAGE = (Path(__file__).parents[2] / "docs/build-systems.md").read_text()
RECIPES = dict(re.findall(r"^## (\w+)\n\n```sh\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))
MAIN = {"main.c": "int main() { return 7; }"}

# Each project's files, and the program that it makes.
PROJECTS = {
    "Make": (MAIN | {"Makefile": "main: main.o"}, "main"),
    "CMake": (MAIN | {"CMakeLists.txt": "project(p C)\nadd_executable(main main.c)"}, "build/main"),
    "Meson": (MAIN | {"meson.build": "project('p', 'c')\nexecutable('main', 'main.c')"}, "build/main"),
    "Cargo": (
        {
            "Cargo.toml": '[package]\nname = "main"\nversion = "1.0.0"',
            "src/main.rs": "fn main() { std::process::exit(7) }",
        },
        "target/debug/main",
    ),
    "Go": (
        {"go.mod": "module main", "main.go": 'package main\nimport "os"\nfunc main() { os.Exit(7) }'},
        "main",
    ),
}


def follow(toolchain, name, files, **env):
    for path, text in files.items():
        toolchain.write(path, text)
    path = f"{Path(LIGATE).parent}:{os.environ['PATH']}"
    toolchain.run("sh", "-ec", RECIPES[name], PATH=path, **env).check()


@pytest.mark.parametrize("name", sorted(set(RECIPES) - {"Bazel"}))  # which is in bazel_recipe.py
def test_recipe_links_with_ligate(toolchain, linked, name):
    files, program = PROJECTS[name]
    follow(toolchain, name, files, CARGO_TARGET_DIR="target", CARGO_NET_OFFLINE="true")
    assert linked(program).run().status == 7
