"""Make a link with both linkers, and demand that the results agree and that Apple's tools accept ours."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from ..structure import check_structure
from .deliberate import LD64_OPTIONS, unexplained
from .facts import ASPECTS, facts
from .views import views

SHOWN = 8  # Facts of one aspect and one side.


def differences(ours, theirs):
    ours, theirs = views(ours, theirs)
    for aspect in ASPECTS:
        found = unexplained(facts(aspect, ours), facts(aspect, theirs))
        for linker, extra in zip(("Ligate", "ld64"), found, strict=True):
            yield from (f"only {linker}, {fact}" for fact in sorted(extra)[:SHOWN])
            if len(extra) > SHOWN:
                yield f"only {linker}, {aspect.__name__}: and {len(extra) - SHOWN} more"


def refusals(mac, image):
    """A tool's name -> its complaint, for those of Apple's that will not rewrite an image."""
    options = {
        "strip": ["-S", "-x", "copy"],
        "codesign_allocate": ["-i", "copy", "-a", mac.arch, "16384", "-o", "allocated"],
        "install_name_tool": ["-add_rpath", "/x", "copy"],
    }
    found = {}
    for tool, arguments in options.items():
        shutil.copyfile(image, mac.directory / "copy")
        result = mac.run(mac.apple_tool(f"apple-{tool}"), *arguments)
        if result.status:
            found[tool] = result.stderr
    return found


def compare_outputs(apple, ours, theirs):
    if ours.header.filetype == "OBJECT":
        # What matters of an object is what Apple's linker makes of it.
        options = "-undefined", "dynamic_lookup", "-install_name", "/final", "-S", "-w", *LD64_OPTIONS
        if apple.ld(*apple.target_flags, "-dylib", theirs, *options, "-lSystem").status:
            return  # It cannot stand alone, as when a thread-local variable is undefined.
        ours, theirs = (apple.dylib(each, *options) for each in (ours, theirs))
        problems = []
    else:
        check_structure(ours)
        refused = refusals(apple, ours)
        excused = refusals(apple, theirs) if refused else {}
        problems = [f"{tool} refuses: {why}" for tool, why in refused.items() if tool not in excused]
    problems += differences(ours, theirs)
    assert not problems, "\n".join([f"{ours} differs from ld64's", *problems])


@dataclass(frozen=True)
class Comparison:
    """Stands between a toolchain and each of its links."""

    folder: Path  # For ld64's outputs, as a test may look at what its own folder holds.
    same_verdict: bool  # Whether ld64 must succeed exactly when Ligate does.

    def __call__(self, mac, arguments, link):
        """`link(mac, arguments, options)` makes the link, with some more of the linker's options."""
        words = [word for word in arguments if not str(word).startswith("--threads")]
        named = [words[index + 1] for index, word in enumerate(words[:-1]) if word == "-o"]
        name = named[-1] if named else "a.out"
        output, reference = mac.directory / name, self.folder / "reference"
        # First, so that Ligate's side outputs, such as a map, replace its.
        default_name = ["-final_output", name] * ("-dylib" in words and "-final_output" not in words)
        apple = mac.using(linker="ld64", comparison=None)
        theirs = link(apple, [*words, "-o", reference], [*default_name, *LD64_OPTIONS])
        ours = link(mac, arguments, [])
        if self.same_verdict:
            assert bool(ours.status) == bool(theirs.status), f"{ours}\n{theirs}"
        if (
            not (ours.status or theirs.status or "ignoring file" in theirs.stderr)
            and output.is_file()
            and reference.exists()
        ):
            elsewhere = apple.using(directory=self.folder, libraries=[])
            compare_outputs(elsewhere, mac.open(output), mac.open(reference))
        reference.unlink(missing_ok=True)
        return ours
