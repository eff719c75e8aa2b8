"""Exports whose names start with `$ld$` describe the library as older systems have it.

    $ld$hide$os10.14$_name                  with this deployment target, the name is not there
    $ld$add$os10.14$_name                   it is there, although today's library lacks it
    $ld$weak$os10.14$_name                  it may be missing, so -no_weak_imports hides it
    $ld$install_name$os10.14$PATH           the library is somewhere else
    $ld$compatibility_version$os10.14$1.0
    $ld$previous$PATH$VERSION$PLATFORM$FROM$UNTIL$_name$

The last holds for a range of deployment targets, and puts the name, or else the whole library, at PATH.
"""

from ligate.core.errors import Diagnostics, printable
from ligate.formats.macho.platforms import parse_version
from ligate.macho.libraries.exports import joined, offer_of
from ligate.macho.libraries.interfaces import Interface
from ligate.macho.settings import Settings


def obey_directives(interface: Interface, settings: Settings, diagnostics: Diagnostics) -> None:
    system = b"os%d.%d" % (settings.minimum_version >> 16, settings.minimum_version >> 8 & 0xFF)
    added: list[bytes] = []
    for directive in interface.offer.take_directives():
        action, _, rest = directive.removeprefix(b"$ld$").partition(b"$")
        condition, _, value = rest.partition(b"$")
        try:
            if action == b"previous":
                _obey_previous(interface, rest, settings)
            elif condition == system:
                _obey(interface, action, value, added, settings)
        except ValueError:
            diagnostics.warn(f"{printable(interface.path)}: ignoring the directive {printable(directive)}")
    if added:
        space = interface.offer.space
        names = dict.fromkeys(added, 0) | interface.offer.take(added)
        interface.offer = joined(space, [interface.offer, offer_of(space, names)])


def _obey(interface: Interface, action: bytes, value: bytes, added: list[bytes], settings: Settings) -> None:
    if action in (b"hide", b"weak"):
        interface.hidden += [value] if action == b"hide" or settings.weak_imports_are_errors else []
    elif action == b"add":
        added.append(value)
    elif action == b"install_name":
        interface.install_name = value
    elif action == b"compatibility_version":
        interface.compatibility_version = parse_version(value.decode())
    else:
        raise ValueError


def _obey_previous(interface: Interface, fields: bytes, settings: Settings) -> None:
    path, version, platform, first, end, name = fields.split(b"$", 5)
    if int(platform) != settings.platform:
        return
    if parse_version(first.decode()) <= settings.minimum_version < parse_version(end.decode()):
        compatible = parse_version(version.decode()) if version else interface.compatibility_version
        if name := name.removesuffix(b"$"):
            interface.moved.setdefault((path, compatible), []).append(name)
        else:
            interface.install_name, interface.compatibility_version = path, compatible
