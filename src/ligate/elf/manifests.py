"""Files that record what a link read: `--dependency-file` and `--reproduce`."""

import io
import os

from ligate.core.errors import LinkError, printable
from ligate.core.output import write_file
from ligate.elf.inputs import Inputs

# These options name a file that the link does not read.
WRITTEN = ("-o", "-Map", "--explain", "--why-extract", "--dependency-file", "--reproduce")
NOT_READ = (*WRITTEN, "-I", "--rpath", "--plugin", "--sysroot")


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
    try:
        with tarfile.open(path, "w", dereference=True) as archive:
            entry = tarfile.TarInfo(f"{folder}/response.txt")
            entry.size = len(response)
            archive.addfile(entry, io.BytesIO(response))
            for inside, source in {_inside(each): each for each in files_read(inputs)}.items():
                archive.add(source, f"{folder}/{inside}")
    except OSError as failure:
        raise LinkError(f"cannot write {printable(path)}: {failure.strerror}") from None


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
