"""The recipe for Bazel. It needs Java, so only `make conformance-release` runs this file."""

from builds.test_recipes import follow

# Bazel would download these. Debian has all but the first in a version that suits its Bazel, and
# that one has only to forward to the built-in rules.
REPOSITORIES = {
    "rules_cc": "rules_cc",
    "rules_java": "/usr/share/bazel/rules/java",
    "platforms": "/usr/share/bazel/tools/platforms",
    "bazel_skylib": "/usr/share/bazel/tools/skylib",
}
RULES = ("cc_binary", "cc_library", "cc_toolchain", "cc_toolchain_suite")


def test_recipe_links_with_ligate(toolchain, linked):
    files = {
        ".bazelrc": f"startup --batch --output_user_root={toolchain.directory}/output\n"
        "startup --host_jvm_args=-XX:TieredStopAtLevel=1\n"
        "build --experimental_repository_disable_download",
        "WORKSPACE": "\n".join(
            f"local_repository(name = {a!r}, path = {b!r})" for a, b in REPOSITORIES.items()
        ),
        "rules_cc/WORKSPACE": "",
        "rules_cc/cc/BUILD": "",
        "rules_cc/cc/defs.bzl": "".join(
            f"def {each}(**given):\n  native.{each}(**given)\n" for each in RULES
        ),
        "BUILD": "cc_library(name = 'seven', srcs = ['seven.c'])\n"
        "cc_binary(name = 'main', srcs = ['main.c'], deps = [':seven'])",
        "seven.c": "int seven(void) { return 7; }",
        "main.c": "int seven(void); int main() { return seven(); }",
    }
    follow(toolchain, "Bazel", files)
    assert linked("bazel-bin/main").run().status == 7
