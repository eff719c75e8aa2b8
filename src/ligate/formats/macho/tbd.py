"""Text stubs (`.tbd`), which say what a dylib offers without holding its code.

Versions 1 to 4 are YAML, and version 5 is JSON. A file describes one library, and then any that it
re-exports and that have no file of their own. Each fact applies to some *targets*: pairs of an
architecture and a platform. Up to version 3, facts name architectures, and the library names the platform.
"""

from ligate.core.errors import BadInput, printable
from ligate.core.text import plain_lines
from ligate.formats.macho import abi
from ligate.formats.macho.platforms import SIMULATORS, parse_version, platform_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    Node = dict[str, Any]

NESTING_MARKS, NESTING_LIMIT = bytes.maketrans(b"-?:\t", b"    "), 400  # a block starts after a run of these
SAMPLE_STEP = 20
TAGS = {"!tapi-tbd-v1": 1, "!tapi-tbd-v2": 2, "!tapi-tbd-v3": 3, "!tapi-tbd": 4}

# What can stand in for an architecture that a stub lacks, the best first.
SUBSTITUTES = {"arm64": ("arm64e",), "x86_64h": ("x86_64",), "x86_64": ("x86_64h",)}

WEAK, THREAD_LOCAL = abi.EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION, abi.EXPORT_SYMBOL_FLAGS_KIND_THREAD_LOCAL
CLASS = ("_OBJC_CLASS_$_", "_OBJC_METACLASS_$_")

# The keys that list symbols: the export flags of each, and the prefixes that make names of its entries.
SYMBOL_KEYS = {
    key: (flags, prefixes)
    for keys, flags, prefixes in [
        ("symbols global", 0, ("",)),
        ("weak-def-symbols weak-ref-symbols weak-symbols weak", WEAK, ("",)),
        ("thread-local-symbols thread_local", THREAD_LOCAL, ("",)),
        ("objc-classes objc_class", 0, CLASS),
        ("objc-eh-types objc_eh_type", 0, ("_OBJC_EHTYPE_$_",)),
        ("objc-ivars objc_ivar", 0, ("_OBJC_IVAR_$_",)),
    ]
    for key in keys.split()
}


class Stub:
    """A library on one target."""

    def __init__(self) -> None:
        self.targets: list[tuple[str, int]] = []  # all that it has
        self.is_suitable = False  # if not, only its install name is filled in
        self.install_name = b""
        self.current_version = self.compatibility_version = 1 << 16
        self.flags: list[str] = []  # such as flat_namespace and not_app_extension_safe
        self.umbrella = b""
        self.clients: list[bytes] = []
        self.reexported: list[bytes] = []  # install names
        self.rpaths: list[bytes] = []
        self.exports: dict[int, list[str]] = {}  # by export flags
        self.undefined: dict[int, list[str]] = {}


def is_tbd(head: bytes) -> bool:
    """Judges by a file's first few thousand bytes."""
    lines = (line.strip() for line in plain_lines(head).splitlines())
    return next((line for line in lines if line[:1] not in b"#%"), b"").startswith((b"---", b"{"))


def read_tbd(contents: bytes, architecture: str, platform: int, origin: int = 0) -> list[Stub]:
    """The libraries of a file, the main one first. `origin` is the position that an error reports."""
    try:
        text = plain_lines(contents).decode()
        documents = _json_documents(text) if text.lstrip().startswith("{") else _yaml_documents(text)
        stubs = [_Reader(node, version, architecture, platform).stub for node, version in documents]
        if not stubs:
            raise ValueError("it describes no library")
        return stubs
    except (ValueError, RecursionError, TypeError) as failure:  # the last from a value that has a YAML tag
        cause = str(failure).partition("\n")[0]
        raise BadInput(origin, f"malformed text stub: {printable(cause)}") from None


def _json_documents(text: str) -> "Iterator[tuple[Node, int]]":
    import json

    root = json.loads(text, parse_int=str, parse_float=str)
    if root.get("tapi_tbd_version") != "5":
        raise ValueError(f"tapi_tbd_version {root.get('tapi_tbd_version')} is not supported")
    if not isinstance(root.get("main_library"), dict):
        raise ValueError("main_library is missing")
    for node in [root["main_library"], *_items(root, "libraries", dict)]:
        yield node, 5


def _yaml_documents(text: str) -> "Iterator[tuple[Node, int]]":
    from yaml12 import Yaml, parse_yaml

    _refuse_extremes(text)
    # Without a handler, the parser wraps a tagged document, which takes as long as parsing it.
    handlers = {tag: _tagged(version) for tag, version in TAGS.items()}
    for document in parse_yaml(_with_tagged_versions(text), multi=True, handlers=handlers):
        if isinstance(document, Yaml):
            raise ValueError(f"the format {document.tag} is not supported")
        node, version = document if isinstance(document, tuple) else (document, 1)
        if not isinstance(node, dict):
            raise ValueError("a document is not a mapping")
        if version == 4 and node.get("tbd-version") not in (4, "4"):
            raise ValueError(f"tbd-version {node.get('tbd-version')} is not supported")
        yield node, version


def _with_tagged_versions(text: str) -> str:
    """As a number, 1.10 would become 1.1."""
    pieces = text.split("-version:")
    for index in range(1, len(pieces)):
        if pieces[index - 1].endswith(("\ncurrent", "\ncompatibility")) and pieces[index][:1] in (" ", "\t"):
            pieces[index] = " !!str " + pieces[index][1:]
    return "-version:".join(pieces)


def _tagged(version: int) -> "Callable[[object], tuple[object, int]]":
    return lambda node: (node, version)


def _refuse_extremes(text: str) -> None:
    """The parser copies what an alias names, and recurses on nested blocks. No stub needs either."""
    steps = SAMPLE_STEP, 1  # a long run shows in a sample too, and nearly every file ends there
    if all(
        b" " * (NESTING_LIMIT // step) in text[::step].encode().translate(NESTING_MARKS) for step in steps
    ):
        raise ValueError("it is nested too deeply")
    if "&" in text and "*" in text:
        import re

        anchors, aliases = (re.findall(mark + r"(?=([^\s,\[\]{}]{1,64}))", text) for mark in ("&", r"\*"))
        if not set(anchors).isdisjoint(aliases):
            raise ValueError("YAML's aliases are not supported")


def _items(node: "Node", key: str, kind: type) -> "list[Any]":
    items = node.get(key) or []
    if not isinstance(items, list) or not {kind}.issuperset(map(type, items)):
        raise ValueError(f"{key} is not a list of {'names' if kind is str else 'mappings'}")
    return items


def _symbol_names(node: "Node", key: str) -> list[str]:
    """These are most of a stub, so one join checks them all."""
    names = node.get(key) or []
    try:
        if b"\0" in "".join(names).encode():
            raise ValueError(f"a name in {key} holds a zero byte")
    except TypeError:
        names = None
    if not isinstance(names, list):
        raise ValueError(f"{key} is not a list of names")
    return names


def _names(node: "Node", key: str) -> list[bytes]:
    return [_checked(each, key) for each in _items(node, key, str)]


def _checked(name: object, key: str) -> bytes:
    if not isinstance(name, str) or not name or "\0" in name:
        raise ValueError(f"{key} is missing, or is not a name")
    return name.encode()


def _version(text: object) -> int:
    if isinstance(text, float):  # its key was so oddly written that it did not get its tag
        raise ValueError(f"the version {text} may have lost a final zero: put it in quotes")
    return 1 << 16 if text is None else parse_version(str(text), clamps=True)


class _Reader:
    def __init__(self, node: "Node", version: int, architecture: str, platform: int) -> None:
        self.node, self.version = node, version
        self.stub = stub = Stub()
        labels = dict(self._targets())
        stub.targets = list(labels)
        wanted = [(each, platform) for each in (architecture, *SUBSTITUTES.get(architecture, ()))]
        self.label = next((labels[each] for each in wanted if each in labels), "")  # of the target, in facts
        stub.is_suitable = bool(self.label)
        if version == 5:
            self._read_json()
        else:
            self._read_yaml()

    def _targets(self) -> "Iterator[tuple[tuple[str, int], str]]":
        node = self.node
        if self.version <= 3:
            name = str(node.get("platform"))
            zippered = [abi.PLATFORM_MACOS, abi.PLATFORM_MACCATALYST]
            for architecture in _items(node, "archs", str):
                for platform in zippered if name == "zippered" else [platform_number(name)]:
                    is_simulated = architecture.startswith(("x86", "i386")) and platform in SIMULATORS
                    yield (architecture, SIMULATORS[platform] if is_simulated else platform), architecture
            return
        described = [str(each.get("target")) for each in _items(node, "target_info", dict)]
        for label in described or _items(node, "targets", str):
            architecture, _, name = label.partition("-")
            yield (architecture, platform_number(name)), label

    def _facts(self, key: str) -> "list[Node]":
        """The entries under a key that apply to the target. One that names no targets applies to all."""
        scope = "archs" if self.version <= 3 else "targets"
        entries = _items(self.node, key, dict) if self.label else []
        return [each for each in entries if scope not in each or self.label in _items(each, scope, str)]

    def _listed(self, key: str, inner: str) -> list[bytes]:
        return [name for fact in self._facts(key) for name in _names(fact, inner)]

    def _single(self, key: str, inner: str) -> object:
        return next((fact.get(inner) for fact in self._facts(key)), None)

    def _read_yaml(self) -> None:
        node, stub = self.node, self.stub
        stub.install_name = _checked(node.get("install-name"), "install-name")
        stub.current_version = _version(node.get("current-version"))
        stub.compatibility_version = _version(node.get("compatibility-version"))
        stub.flags = _items(node, "flags", str)
        if self.version == 4:
            umbrella = self._single("parent-umbrella", "umbrella")
            stub.clients = self._listed("allowable-clients", "clients")
            stub.reexported = self._listed("reexported-libraries", "libraries")
        else:
            umbrella = node.get("parent-umbrella")
            stub.clients = self._listed(
                "exports", "allowable-clients" if self.version > 1 else "allowed-clients"
            )
            stub.reexported = self._listed("exports", "re-exports")
        stub.umbrella = _checked(umbrella, "parent-umbrella") if umbrella else b""
        stub.exports = self._symbols(self._facts("exports") + self._facts("reexports"))
        stub.undefined = self._symbols(self._facts("undefineds"))

    def _read_json(self) -> None:
        stub = self.stub
        names = self._facts("install_names") or _items(self.node, "install_names", dict)
        stub.install_name = _checked(names[0].get("name") if names else None, "install_names")
        stub.current_version = _version(self._single("current_versions", "version"))
        stub.compatibility_version = _version(self._single("compatibility_versions", "version"))
        stub.flags = [each.decode() for each in self._listed("flags", "attributes")]
        umbrella = self._single("parent_umbrellas", "umbrella")
        stub.umbrella = _checked(umbrella, "parent_umbrellas") if umbrella else b""
        stub.clients = self._listed("allowable_clients", "clients")
        stub.reexported = self._listed("reexported_libraries", "names")
        stub.rpaths = self._listed("rpaths", "paths")
        stub.exports = self._symbols(
            self._segments("exported_symbols") + self._segments("reexported_symbols")
        )
        stub.undefined = self._symbols(self._segments("undefined_symbols"))

    def _segments(self, key: str) -> "list[Node]":
        found = [
            fact[segment] for fact in self._facts(key) for segment in ("data", "text") if segment in fact
        ]
        return _items({key: found}, key, dict)

    def _symbols(self, facts: "list[Node]") -> dict[int, list[str]]:
        symbols: dict[int, list[str]] = {}
        for fact in facts:
            for key in filter(SYMBOL_KEYS.__contains__, fact):
                flags, prefixes = SYMBOL_KEYS[key]
                names = _symbol_names(fact, key)
                if self.version < 3 and key.startswith("objc"):  # these had the underscore of a C name
                    names = [name.removeprefix("_") for name in names]
                for prefix in prefixes:
                    symbols.setdefault(flags, []).extend(map(prefix.__add__, names) if prefix else names)
        return symbols
