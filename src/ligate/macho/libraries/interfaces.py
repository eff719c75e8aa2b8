"""What one dylib says of itself, whether its file is the dylib or a text stub."""

from ligate.core.buffers import InputSpace
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO
from ligate.formats.macho.tbd import WEAK, Stub
from ligate.macho.libraries.exports import Offer, offer_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Interface:
    def __init__(self, path: str, install_name: bytes, offer: Offer) -> None:
        self.path, self.install_name, self.offer = path, install_name, offer
        self.current_version = self.compatibility_version = 0
        self.header_flags = 0
        self.umbrella = b""
        self.clients: list[bytes] = []
        self.reexported: list[bytes] = []  # install names
        self.dependents: list[bytes] = []  # the others that it loads
        self.rpaths: list[bytes] = []
        self.undefined: Callable[[], dict[bytes, bool]] = dict  # whether each import is weak
        self.inlined: dict[bytes, Stub] = {}  # the other libraries of its text stub, by install name
        # From `$ld$` directives:
        self.hidden: list[bytes] = []  # also in the libraries that it re-exports
        self.moved: dict[tuple[bytes, int], list[bytes]] = {}  # names, by an earlier library and its version


def stub_interface(space: InputSpace, path: str, stub: Stub, inlined: dict[bytes, Stub]) -> Interface:
    offer = Offer(space, sum(map(len, stub.exports.values())))
    for flags, names in stub.exports.items():
        offer.add_names("\0".join(names).encode(), len(names), flags)
    interface = Interface(path, stub.install_name, offer)
    interface.current_version = stub.current_version
    interface.compatibility_version = stub.compatibility_version
    interface.header_flags = 0 if "flat_namespace" in stub.flags else abi.MH_TWOLEVEL
    interface.umbrella, interface.clients = stub.umbrella, stub.clients
    interface.reexported, interface.rpaths, interface.inlined = stub.reexported, stub.rpaths, inlined
    interface.undefined = lambda: {
        name.encode(): flags == WEAK for flags, names in stub.undefined.items() for name in names
    }
    return interface


def image_interface(space: InputSpace, path: str, image: MachO) -> Interface:
    identity = image.identity()
    image.require(bool(identity) or image.type == abi.MH_EXECUTE, "damaged: a dylib has no install name")
    interface = Interface(path, identity.name if identity else b"", _image_offer(space, image))
    if identity:
        interface.current_version = identity.current_version
        interface.compatibility_version = identity.compatibility_version
    interface.header_flags, interface.rpaths = image.flags, image.rpaths()
    interface.umbrella = b"".join(map(image.text, image.find_all(abi.LC_SUB_FRAMEWORK)[:1]))
    interface.clients = [image.text(each) for each in image.find_all(abi.LC_SUB_CLIENT)]
    for each in image.dependents():
        (interface.reexported if each.is_reexported else interface.dependents).append(each.name)
    interface.undefined = lambda: {
        name: bool(desc & abi.N_WEAK_REF) for name, kind, desc in _globals(image) if kind == abi.N_UNDF
    }
    return interface


def _image_offer(space: InputSpace, image: MachO) -> Offer:
    if not image.find(abi.LC_DYLD_INFO, abi.LC_DYLD_INFO_ONLY, abi.LC_DYLD_EXPORTS_TRIE):
        weak = abi.EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION
        defined = [each for each in _globals(image) if each[1] not in (abi.N_UNDF, abi.N_PBUD)]
        return offer_of(space, {name: weak if desc & abi.N_WEAK_DEF else 0 for name, _, desc in defined})
    from ligate.formats.macho.trie import Trie

    exports = Trie(image.exports_trie(), image.origin).exports()
    offer = Offer(space, exports.count)
    base = space.add_bytes(bytes(exports.names))
    offer.add_columns(base, exports.name_start, exports.name_length, exports.flags, 0)
    return offer


def _globals(image: MachO) -> list[tuple[bytes, int, int]]:
    """Each name, type and n_desc. Only a library that is flat, or older than exports tries, needs them."""
    from struct import iter_unpack

    entries, table = image.symbol_table()
    strings = bytes(table) + b"\0"
    return [
        (strings[name : strings.find(b"\0", name)], bits & abi.N_TYPE, desc)
        for name, bits, desc in iter_unpack("<IBxH8x", entries)
        if bits & (abi.N_STAB | abi.N_PEXT | abi.N_EXT) == abi.N_EXT
    ]
