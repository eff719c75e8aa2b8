"""`ligate dyld --check`: everything that would stop a launch, found without running any of the program."""

from __future__ import annotations

import sys

from ligate.core.errors import LinkError, printable
from ligate.dyld.command import require_host
from ligate.dyld.loader import Loader
from ligate.dyld.obstacles import require_runnable
from ligate.formats.macho import abi
from ligate.formats.macho.chains import Chains, has_chains
from ligate.formats.macho.fixup_abi import BIND_SYMBOL_FLAGS_WEAK_IMPORT
from ligate.formats.macho.fixup_reading import read_opcodes
from ligate.formats.macho.validation import violations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.images import Image
    from ligate.dyld.options import Options


HOST_ORDINALS = (abi.BIND_SPECIAL_DYLIB_MAIN_EXECUTABLE, abi.BIND_SPECIAL_DYLIB_FLAT_LOOKUP)


def check(options: Options) -> int:
    """With an SDK, the question is about a Mac. Without one, it is about `ligate dyld`."""
    if not options.sdks:
        require_host()
    path = options.command[0]
    problems: list[str] = []
    unprovided: set[bytes] = set()
    try:
        loader = Loader(path, options, as_on_a_mac=bool(options.sdks))
        loader.on_missing = problems.append
        loader.load_program()
        checked: list[Image] = []
        while new := [each for each in loader.images() if each not in checked]:
            checked += new
            for image in new:
                problems += (f"{printable(image.path)}: {each}" for each in violations(image.file))
                if not options.sdks:
                    require_runnable(image)
                problems += _missing_symbols(loader, image, unprovided)
        if not options.sdks and loader.architecture == "arm64":
            from ligate.dyld.host.engine import library_path

            library_path()
    except LinkError as error:
        problems += error.messages
    for problem in dict.fromkeys(problems):
        print(f"dyld: {problem}", file=sys.stderr)
    if problems:
        print(f"{printable(path)}: would not launch")
        return 1
    verb = "launch" if loader.main.file.type == abi.MH_EXECUTE else "load"
    print(f"{printable(path)}: would {verb} ({loader.architecture})")
    if unprovided:
        print("It would stop here if it used any of these, which Ligate's libSystem does not provide:")
        print("".join(f"  {printable(name)}\n" for name in sorted(unprovided)), end="")
    return 0


def _missing_symbols(loader: Loader, image: Image, unprovided: set[bytes]) -> list[str]:
    """Lazy ones too. Those of a missing library are passed over: the library has been reported."""
    file = image.file
    with image:
        lazy_and_not = ("bind", "lazy_bind")
        tables = (
            [Chains(file).imports]
            if has_chains(file)
            else [read_opcodes(file, each).imports for each in lazy_and_not]
        )
    wanted = {
        (imports.name_of(row), imports.ordinal[row]): None
        for imports in tables
        for row in range(imports.count)
        if not imports.flags[row] & BIND_SYMBOL_FLAGS_WEAK_IMPORT
    }
    problems = []
    for name, ordinal in wanted:
        library = loader.expected_in(image, ordinal)
        is_reported = ordinal > 0 and not library and image.wanted[ordinal - 1][0] != abi.LC_LOAD_WEAK_DYLIB
        # A library on its own may expect symbols of the program that will load it.
        is_for_host = ordinal in HOST_ORDINALS and loader.main.file.type != abi.MH_EXECUTE
        if is_reported or is_for_host or loader.resolve(image, name, ordinal):
            continue
        if loader.is_unprovided(image, name, ordinal):
            unprovided.add(name)
        else:
            problems.append(loader.not_found(image, name, ordinal))
    return problems
