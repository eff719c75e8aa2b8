"""Sentences for what a record holds as numbers. The keys are the words that JSON uses."""

# After the name of a root
ROOTS = {
    "entry": "is the entry point",
    "option": "is named by an option or a script",
    "export": "is exported",
    "initializer": "runs at start-up or exit",
    "note": "is a note",
    "retained": "is marked to be kept",
    "bracketed": "is used through __start_ or __stop_ symbols",
    "script": "is kept by a script",
    "synthetic": "is made by the linker",
    "runtime": "is read at run time",
    "visible": "is visible, and --gc-keep-exported keeps that",
    "indivisible": "is in an object without .subsections_via_symbols, which is kept whole",
}

# Before the name of the next step of a chain
STEPS = {
    "reference": "refers to",
    "companion": "cannot be parted from",
    "support": "is referred to, and so keeps,",
}

# After the name of a file
FILE_FATES = {
    "named": "is on the command line",
    "forced": "is loaded by an option, wanted or not",
    "extracted": "is extracted",
    "used": "is needed, since it gives a symbol",
    "not-extracted": "is not extracted: no name that was still undefined led to it",
    "unused": "is not needed, so the output does not name it",
    "indirect": "is named only by another shared library",
    "repeated": "was given before",
    "ignored": "is not an object for this link",
}

MENTIONS = {
    "strong": "strong definition",
    "weak": "weak definition",
    "common": "common symbol",
    "shared": "shared library's definition",
    "weak-shared": "shared library's weak definition",
    "offered": "definition",
    "dropped": "copy",
    "provided": "definition by the linker, an option or a script",
    "local": "local definition",
}

# After "exported:" or "not exported:"
EXPORTS = {
    "not-defined": "the output does not define it",
    "local": "it is local to its file",
    "hidden": "its visibility is hidden",
    "localized": "a version script makes it local",
    "excluded": "--exclude-libs names its archive",
    "no-loader": "a static program has no table of exports",
    "not-needed": "a program exports only what its shared libraries mention; see --export-dynamic",
    "auto-hidden": "it is weak, and nothing compares its address",
    "not-listed": "the list of exported symbols does not name it",
    "unlisted": "the list of unexported symbols names it",
    "no-exports": "-no_exported_symbols is in effect",
    "default": "it is visible, and no option, list or script hides it",
    "option": "--export-dynamic is in effect",
    "listed": "a list or an option names it",
    "library": "a shared library refers to it, or defines it too",
}
