"""Shell completion and the manual pages follow the option tables."""

import pytest
from toolchain import LIGATE

from ligate.cli.main import COMMANDS

pytestmark = pytest.mark.ligate_only

# What has been typed, a word that must be offered, and one that must not.
CASES = [
    ("ligate re", "readelf", "run"),
    ("ligate nm --dem", "--demangle", "--debug-syms"),
    ("ligate dyld --ch", "--check", "--root"),
    ("ligate run -- gc", "gcc", "readelf"),
    ("ligate run --incremental gc", "gcc", "readelf"),
    ("ligate run --incremental -- gc", "gcc", "readelf"),
    ("ligate run --inc", "--incremental", "gcc"),
    ("ld.ligate main.o --gc", "--gc-sections", "-dead_strip"),
    ("ld.ligate -z re", "relro", "now"),
    ("ld64.ligate -dead_", "-dead_strip", "--gc-sections"),
]

ASK_BASH = """
source ./script
read -ra COMP_WORDS <<< "$1"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_ligate "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
"""
# zsh completes only in its line editor, so this types into one, and lists what reaches `compadd`.
ASK_ZSH = """
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell 'autoload -U compinit; compinit -uD; source ./script'
zpty -w shell 'note() { local -a found; builtin compadd -O found "$@"; print -l -- $found >> offered }'
zpty -w shell 'compadd() { note "$@"; builtin compadd "$@" }'
zpty -w shell 'ask() { zle complete-word; exit }; zle -N ask; bindkey "^I" ask'
zpty -wn shell "$1"$'\\t'
zpty -r shell > /dev/null
cat offered; rm offered
"""
ASK = {
    "bash": ["bash", "-c", ASK_BASH, "bash"],
    "fish": ["fish", "-Nc", "source ./script; complete -C $argv[1] | cut -f1"],
    "zsh": ["zsh", "-fc", ASK_ZSH, "zsh"],
}


@pytest.mark.parametrize("shell", ASK)
def test_shell_completes_commands_options_and_keywords(toolchain, shell):
    toolchain.write("script", toolchain.run(LIGATE, "completion", shell).check().stdout)
    for line, wanted, unwanted in CASES:
        offered = toolchain.run(*ASK[shell], line, HOME=str(toolchain.directory)).check().stdout.split()
        assert wanted in offered and unwanted not in offered, line


def test_every_command_has_a_well_formed_manual_page(toolchain):
    toolchain.run(LIGATE, "manual", "man").check()
    pages = {each.stem: each for each in (toolchain.directory / "man/man1").iterdir()}
    assert set(pages) == {"ligate", "ld.ligate", "ld64.ligate", *(f"ligate-{name}" for name in COMMANDS)}
    complaints = toolchain.run("mandoc", "-Tlint", "-Wwarning", *pages.values()).stdout.splitlines()
    assert [each for each in complaints if "missing date" not in each] == []
    text = toolchain.run("sh", "-c", "mandoc man/man1/ld.ligate.1 | sed 's/.\\x08//g'").check().stdout
    assert "-o FILE, --output FILE Write the output to FILE" in " ".join(text.split())
    assert "-z relro" in text
