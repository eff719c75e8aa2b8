"""ar's command line: `ar [-]KEY [PLACE] [COUNT] ARCHIVE [FILE...]`, where KEY is a bundle of letters."""

from ligate.core.errors import LinkError, printable
from ligate.core.options import Option, flag, no_effect, one_of, refused, setting
from ligate.core.text import expand_response_files
from ligate.formats.archive_writing import BSD, DARWIN, GNU
from ligate.tools.flags import Syntax


class Request:
    def __init__(self) -> None:
        self.operation = ""
        self.archive = ""
        self.files: list[str] = []
        self.side = self.place = ""  # "after" or "before", and the member
        self.has_count = False
        self.count = 1  # which of the members with one name is meant
        self.wants_index: bool | None = None
        self.is_deterministic = True
        self.is_quiet = self.is_verbose = self.is_thin = self.only_newer = self.keeps_dates = False
        self.keeps_folders = self.flattens = self.shows_offsets = False
        self.format = ""
        self.folder = ""  # to extract into


def _operation(spelling: str, help: str) -> Option:
    def choose(request: Request, _: str) -> None:
        if request.operation not in ("", spelling[1]):
            raise ValueError(f"it cannot be combined with -{request.operation}")
        request.operation = spelling[1]

    return Option(spelling, help, choose)


def _format(text: str) -> str:
    return one_of("default", GNU, BSD, DARWIN)(text).removeprefix("default")


PLUGIN = no_effect("--plugin PATH", "Ligate reads the symbols of LLVM's and GCC's intermediate code itself")

# Meson looks for "[D]", "[T]" and "@<" in the help.
SYNTAX = Syntax(
    "ar [-]{r|q|d|m|t|p|x|s}[abcsuvDU...] [PLACE] [COUNT] ARCHIVE [FILE...]",
    "Make, change, list and unpack archives. They are deterministic [D] unless U is given, and can be\n"
    "thin [T]. The word @<file> stands for the words in that file.",
    [
        _operation("-r --replace", "Add files, each in the place of a member with its name"),
        _operation("-q --quick", "Add files at the end; with s, the same as r"),
        _operation("-d --delete", "Delete members"),
        _operation("-m --move", "Move members to the end, or to PLACE"),
        _operation("-t --list", "List members"),
        _operation("-p --print", "Write members to standard output"),
        _operation("-x --extract", "Copy members into the current folder"),
        _operation("-M", "Follow the MRI script on standard input"),
        flag("-s", "wants_index", True, "Write an index, as every change does by default"),
        flag("-S", "wants_index", False, "Write no index"),
        flag("-a", "side", "after", "Put files after the member PLACE"),
        flag("-b -i", "side", "before", "Put files before the member PLACE"),
        flag("-c", "is_quiet", True, "Do not say that the archive is being created"),
        flag("-D", "is_deterministic", True, "Store zero for times and owners, and 644 for modes (default)"),
        flag("-U", "is_deterministic", False, "Store the true times, owners and modes"),
        flag("-u", "only_newer", True, "Replace only members that are older than their files"),
        flag("-N", "has_count", True, "Of the members with one name, take number COUNT"),
        flag("-P", "keeps_folders", True, "Store and match names with their folders"),
        flag("-L", "flattens", True, "Add an archive's members rather than the archive"),
        flag("-o", "keeps_dates", True, "Give extracted files their stored times"),
        flag("-O", "shows_offsets", True, "List the members' offsets too"),
        flag("-T --thin", "is_thin", True, "Store the files' paths rather than their contents"),
        flag("-v", "is_verbose", True, "Say what is done, or list details"),
        setting(
            "--format FORMAT", "format", "gnu, bsd or darwin; by default, what suits the members", _format
        ),
        setting("--output FOLDER", "folder", "Extract into this folder"),
        PLUGIN,
        no_effect("--target NAME", "Each member shows its own format"),
        no_effect("-X32_64", "It concerns AIX"),
        refused("-f", "names are never shortened"),
        refused("-l --record-libdeps[=LIBRARIES]", "Ligate does not record an archive's dependencies"),
    ],
    help="-h",
    version="-V",
)
OPERATIONS = ("--replace", "--quick", "--delete", "--move", "--list", "--print", "--extract")
TAKE_VALUES = ("--plugin", "--target", "--format", "--output")


def read_request(arguments: list[str]) -> Request:
    request = Request()
    operands = SYNTAX.parse(_with_dash(expand_response_files(arguments)), request)
    if not request.operation and not request.wants_index:
        raise LinkError("name an operation, such as r, t or x; --help lists them")
    if request.operation == "M":
        return request
    if request.operation == "q" and request.wants_index:  # as GNU ar's manual has it
        request.operation = "r"
    if request.side and request.operation not in ("r", "m"):
        raise LinkError("a, b and i go with r and m only")
    if request.has_count and request.operation not in ("d", "x"):
        raise LinkError("N goes with d and x only")
    if request.is_thin and request.format not in ("", GNU):
        raise LinkError(f"the {request.format} format has no thin archives")
    if len(operands) < 1 + bool(request.side) + request.has_count:
        raise LinkError("name an archive")
    request.place = operands.pop(0) if request.side else ""
    if request.has_count:
        count = operands.pop(0)
        if not (count.isascii() and count.isdigit() and len(count) < 10 and int(count)):
            raise LinkError(f"N needs a count from 1 up, not '{printable(count)}'")
        request.count = int(count)
    request.archive, *request.files = operands
    return request


def _with_dash(words: list[str]) -> list[str]:
    """The key needs no dash. Long options can come before it, as gcc-ar puts them."""
    at = 0
    while at < len(words) and words[at].startswith(("--", "-X")):
        if words[at] == "--" or words[at] in OPERATIONS:
            return words
        at += 1 + (words[at] in TAKE_VALUES)
    if at < len(words) and not words[at].startswith("-"):
        return [*words[:at], "-" + words[at], *words[at + 1 :]]
    return words
