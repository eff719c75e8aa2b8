"""The files that a link reads and writes: `--dependency-file`, `--reproduce`, and keeping the two apart."""

import io
import os

from ligate.core.output import OutputFile, write_file
from ligate.core.overwriting import Sources
from ligate.elf.inputs import Inputs

# These options name a file that the link does not read.
OBJECTS = ("--separate-debug-file", "--lto-obj-path")
REPORTS = ("-Map", "--explain", "--why-extract", "--dependency-file", "--reproduce", "--print-gc-sections")
REPORTS_OF_LLVM = ("--thinlto-index-only", "--opt-remarks-filename")
WRITTEN = ("-o", *OBJECTS, *REPORTS, *REPORTS_OF_LLVM)
NOT_READ = (*WRITTEN, "-I", "--rpath", "--plugin", "--sysroot")


def protect_inputs(inputs: Inputs) -> None:
    """The output may replace a library that `-l` found, as when a library is linked to its last build."""
    settings = inputs.settings
    named = {option.names[0]: value for option, value in settings.parsed if option}
    if settings.separate_debug_file is not None:
        named["--separate-debug-file"] = settings.separate_debug_file or settings.output + ".dbg"
    in_space = dict.fromkeys(file.path for file in inputs.files)
    found = [file.path for file in inputs.files if file.found_by_search]
    others = [path for path in files_read(inputs) if path not in in_space]
    Sources(inputs.space, list(in_space), others).protect(
        settings.output,
        {option: named.get(option, "") for option in OBJECTS},
        {option: named.get(option, "") for option in REPORTS + REPORTS_OF_LLVM},
        replaceable=found,
    )


def files_read(inputs: Inputs) -> list[str]:
    """Without temporary files, which would make a build tool link again every time."""
    named = [
        value
        for option, value in inputs.settings.parsed
        if option
        and option.spelling.endswith(" FILE")
        and option.names[0] not in NOT_READ
        and os.path.isfile(value)
    ]
    temporary = {file.path for file in inputs.files if file.is_temporary}
    return [path for path in dict.fromkeys([*inputs.opened_paths, *named]) if path not in temporary]


def write_dependencies(inputs: Inputs) -> None:
    def escaped(path: str) -> str:
        return path.replace("$", "$$").replace(" ", "\\ ").replace("#", "\\#")

    paths = [escaped(path) for path in files_read(inputs)]
    rule = " \\\n  ".join([f"{escaped(inputs.settings.output)}:", *paths])
    empty_rules = "".join(f"\n{path}:\n" for path in paths)  # so that a deleted input does not stop make
    write_file(inputs.settings.dependency_file, os.fsencode(f"{rule}\n{empty_rules}"))


def write_reproduction(inputs: Inputs) -> None:
    """A tar file with every input under its absolute path, and the command line in `response.txt`."""
    import tarfile

    path = inputs.settings.reproduce
    folder = os.path.basename(path).removesuffix(".tar") or "link"
    response = os.fsencode("".join(f"{_quoted(word)}\n" for word in _relocated_arguments(inputs)))
    sources = {_inside(each): each for each in files_read(inputs)}
    with OutputFile(path, 0, executable=False) as file:
        stream = open(file.descriptor, "wb", closefd=False)  # noqa: SIM115
        with stream, tarfile.open(fileobj=stream, mode="w", dereference=True) as archive:
            entry = tarfile.TarInfo(f"{folder}/response.txt")
            entry.size = len(response)
            archive.addfile(entry, io.BytesIO(response))
            for inside, source in sources.items():
                archive.add(source, f"{folder}/{inside}")
        os.lseek(file.descriptor, 0, os.SEEK_SET)  # a pipe is given what follows this position


def _inside(path: str) -> str:
    return os.path.abspath(path).lstrip("/") or "."


def _relocated_arguments(inputs: Inputs) -> list[str]:
    words = [f"--sysroot={_inside(inputs.settings.sysroot or '/')}"]
    for option, value in inputs.settings.parsed:
        if option is None:
            words.append(_inside(value))
            continue
        name = option.names[0]
        if name in WRITTEN:
            value = os.path.basename(value)
        elif option.spelling.endswith((" FILE", " DIR")) and name not in NOT_READ and os.path.exists(value):
            value = _inside(value)
        if not name.startswith("-"):
            words += ["-z", f"{name}={value}" if value else name]
        elif name not in ("--reproduce", "--sysroot"):
            words += [name, value] if option.takes_value else [f"{name}={value}" if value else name]
    return words


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"')
    return word if word and escaped == word and word.split() == [word] and "'" not in word else f'"{escaped}"'
