"""`ligate completion`: print a script with which a shell completes commands and options.

The script holds the words itself, so pressing Tab starts no program.
"""

import argparse
from collections.abc import Iterator
from shlex import quote

from ligate.cli.main import COMMANDS
from ligate.cli.reference import command_references, linker_references

USAGE = "ligate completion {bash,fish,zsh}"
DESCRIPTION = "Print a script that completes Ligate's commands and options in that shell."
PROGRAMS = "ligate ld.ligate ld64.ligate"

Offers = dict[str, dict[str, str]]  # words and their help, by the context in which they are offered

# In each shell, the context is "ligate" for its first word, "ligate nm" or "ld.ligate" for an option, and
# "ld.ligate -z" for a keyword. Anything else is a file, or after `ligate run` a command.
BASH = """\
_ligate() {
    local context=${1##*/} words=
    if [[ $context == ligate && $COMP_CWORD -gt 1 ]]; then context="ligate ${COMP_WORDS[1]}"; fi
    if [[ $context == "ligate run" ]]; then
        local first=2
        while [[ $first -lt $COMP_CWORD && ${COMP_WORDS[first]} == -* ]]; do ((first++)); done
        if [[ $first -lt $COMP_CWORD || $2 == */* ]]; then COMPREPLY=(); return; fi
        if [[ $2 != -* ]]; then COMPREPLY=($(compgen -c -- "$2")); return; fi
    fi
    if [[ $context == ld.ligate && $3 == -z ]]; then context="ld.ligate -z"
    elif [[ $context != ligate && $2 != -* ]]; then context=; fi
    case $context in
%s
    esac
    COMPREPLY=($(compgen -W "$words" -- "$2"))
}
complete -o default -o bashdefault -F _ligate %s"""

ZSH = """\
#compdef %s
_ligate() {
    local topic=${words[1]:t}
    local -a offered
    if [[ $topic == ligate && $CURRENT -gt 2 ]]; then topic="ligate $words[2]"; fi
    if [[ $topic == "ligate run" ]]; then
        local first=3
        while [[ $first -lt $CURRENT && $words[first] == -* ]]; do ((first++)); done
        if [[ $first -lt $CURRENT || $PREFIX != -* ]]; then compset -n $first; _normal; return; fi
    fi
    if [[ $topic == ld.ligate && $words[CURRENT-1] == -z ]]; then topic="ld.ligate -z"
    elif [[ $topic != ligate && $PREFIX != -* ]]; then topic=; fi
    case $topic in
%s
    esac
    _describe word offered || _files
}
if [[ $funcstack[1] == _ligate ]]; then _ligate "$@"; else compdef _ligate %s; fi"""

FISH = """\
function __ligate_is_in
    set -l words (commandline -opc)
    set -l context (string replace -r '.*/' '' -- $words[1])
    if test $context = ligate; and set -q words[2]
        set context "ligate $words[2]"
    end
    if test $context = ld.ligate; and test "$words[-1]" = -z
        set context "ld.ligate -z"
    else if test $context != ligate; and not string match -q -- '-*' (commandline -ct)
        return 1
    end
    test $context = $argv[1]
end
complete -c ligate -n '__fish_seen_subcommand_from run' -a '(__fish_complete_subcommand --fcs-skip=2)'"""


def main(arguments: list[str]) -> int:
    writers = {"bash": _bash, "fish": _fish, "zsh": _zsh}
    parser = argparse.ArgumentParser(prog="ligate completion", usage=USAGE, description=DESCRIPTION)
    parser.add_argument("shell", choices=writers)
    print(writers[parser.parse_args(arguments).shell](_offers()))
    return 0


def _offers() -> Offers:
    offers = {"ligate": {name: summary for name, (_, summary) in COMMANDS.items()}}
    for each in (*linker_references(), *command_references()):
        offers |= {each.command: each.offered(), f"{each.command} -z": each.offered("-z ")}
    return {context: words for context, words in offers.items() if words}


def _bash(offers: Offers) -> str:
    cases = (
        f"        {quote(context)}) words={quote(' '.join(words))} ;;" for context, words in offers.items()
    )
    return BASH % ("\n".join(cases), PROGRAMS)


def _zsh(offers: Offers) -> str:
    def cases() -> Iterator[str]:
        for context, words in offers.items():
            yield f"        {quote(context)}) offered=("
            yield from (
                " " * 12 + quote(word.replace(":", r"\:") + f":{text}") for word, text in words.items()
            )
            yield "        ) ;;"

    return ZSH % (PROGRAMS, "\n".join(cases()), PROGRAMS)


def _fish(offers: Offers) -> str:
    def literal(text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"

    lines = [FISH]
    for context, words in offers.items():
        start = f"complete -c {context.split()[0]} -n {literal(f'__ligate_is_in {literal(context)}')} -f"
        lines += [f"{start} -a {literal(literal(word))} -d {literal(text)}" for word, text in words.items()]
    return "\n".join(lines)
