"""Objective-C classes that several images implement."""

from collections.abc import Iterator

from ligate.core.errors import printable
from ligate.tools.api import Symbol
from ligate.tools.audit.findings import HAZARD, SHARE, Finding, labels
from ligate.tools.process.images import Image, Process


def duplicate_classes(process: Process) -> Iterator[Finding]:
    """The runtime knows classes by name, so hiding their symbols does not help."""
    holders: dict[str, list[Image]] = {}
    for image in process.images:
        for name in dict.fromkeys(image.classes()):
            holders.setdefault(name, []).append(image)
    stubs = [each for each in process.images if not each.binary]
    names: dict[tuple[Image, ...], list[str]] = {}
    for name, images in holders.items():
        names.setdefault((*images, *(each for each in stubs if each.implements(name))), []).append(name)
    for owners, classes in names.items():
        if len(owners) > 1:
            more = f" and {len(classes) - 1} more are" if classes[1:] else " is"
            where = "both " * (len(owners) == 2) + labels(owners)
            yield Finding(
                HAZARD,
                "duplicate-class",
                f"class {printable(classes[0])}{more} implemented in {where}",
                "The runtime knows one class by that name, and each image uses its own. Casts and "
                "isKindOfClass: fail between them, singletons are two, and +load runs in each.",
                f"{SHARE} If the classes are unrelated, rename one.",
                owners,
                [Symbol(each, 0, 0, "object", "global") for each in classes],
            )
