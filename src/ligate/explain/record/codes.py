"""The numbers in a record's columns. Users store these files, so a number never changes its meaning."""

from ligate.core import reachability


def _words(text: str) -> list[str]:
    """What JSON calls the numbers."""
    return text.split()


# `inputs.kind`
OBJECT, ARCHIVE, SHARED_LIBRARY, LINKER, OPTIMIZER = range(5)
INPUT_KINDS = ["object", "archive", "shared library", "linker", "optimizer"]

# `files.fate`
(
    NAMED,  # on the command line, or made during the link
    FORCED,  # a member that an option loads, wanted or not
    EXTRACTED,  # a member that defines a wanted name
    USED,  # a shared library that is recorded only because it gives a symbol
    NOT_EXTRACTED,
    UNUSED,  # a shared library that the output does not record
    INDIRECT,  # a shared library that only another one names
    REPEATED,  # a shared library that came earlier too
    IGNORED,  # not an object for this link
) = range(9)
FILE_FATES = _words("named forced extracted used not-extracted unused indirect repeated ignored")

# `kinds.contents`
CODE, READ_ONLY, WRITABLE, ZEROS, NOT_LOADED = range(5)
CONTENTS = ["code", "read-only", "writable", "zeros", "not loaded"]

# `nodes.fate`
(
    UNUSED_ROW,
    KEPT,
    EXEMPT,  # kept, and never collected: debug information and unwind tables
    COLLECTED,
    FOLDED,  # identical to its `leader`, which stands in for it
    MERGED,  # the same, but before liveness was decided, so that references lead to the leader
    DISCARDED,  # by a script or an option, or since it only speaks to the linker
    OVERRIDDEN,  # it holds a definition that lost
) = range(8)
NODE_FATES = _words("unused kept exempt collected folded merged discarded overridden")
STORED = KEPT, EXEMPT  # the fates of nodes that have bytes in the output

# `nodes.flags`
ENDS_IN_SYMBOL = 1  # its name goes on with that of its `symbol`
SUPPORTS = 2  # it is kept if something that it refers to is

# An edge is `row << EDGE_BITS | kind`. A companion is kept with a node, without a reference.
EDGE_BITS = reachability.EDGE_BITS
EDGE_KIND = (1 << EDGE_BITS) - 1
TO_SYMBOL, TO_NODE, TO_COMPANION = reachability.TO_SYMBOL, reachability.TO_NODE, reachability.TO_COMPANION

# `roots.reason`
(
    ENTRY,
    OPTION,
    EXPORT,
    INITIALIZER,
    NOTE,
    RETAINED,  # by an attribute
    BRACKETED,  # by __start_NAME or __stop_NAME
    SCRIPT,
    SYNTHETIC,
    RUNTIME,  # Objective-C's, Swift's or the loader
    VISIBLE,  # under --gc-keep-exported
    INDIVISIBLE,  # its object lacks .subsections_via_symbols
) = range(12)
ROOT_REASONS = _words(
    "entry option export initializer note retained bracketed script synthetic runtime visible indivisible"
)

# `mentions.kind` and `symbols.binding`
(
    REFERENCE,
    WEAK_REFERENCE,
    STRONG,
    WEAK,
    COMMON,
    SHARED,
    WEAK_SHARED,
    OFFERED,  # by a member that was not extracted, or a library that is not used
    DROPPED,  # in a section that was not linked, such as a COMDAT group's second copy
    PROVIDED,  # by the linker or a script
    LOCAL,
    LIBRARY_REFERENCE,  # by a shared library
) = range(12)
MENTION_KINDS = _words(
    "reference weak-reference strong weak common shared weak-shared offered dropped provided local "
    "library-reference"
)
REFERENCES = REFERENCE, WEAK_REFERENCE, LIBRARY_REFERENCE

# `mentions.grade`, which decides among Mach-O's weak definitions: visibility << GRADE_BITS | log2(alignment)
GRADE_BITS = 5

# `symbols.export`
(
    NOT_DEFINED,
    IS_LOCAL,
    IS_HIDDEN,
    LOCALIZED,  # by a version script
    EXCLUDED,  # by --exclude-libs
    NO_LOADER,  # a static program
    NOT_NEEDED,  # a program exports only what a library needs
    AUTO_HIDDEN,  # weak, and nothing compares its address
    NOT_LISTED,
    UNLISTED,  # by a list of what not to export
    NO_EXPORTS,
    # It is exported.
    BY_DEFAULT,
    BY_OPTION,  # --export-dynamic
    BY_LIST,
    FOR_LIBRARY,
) = range(15)
EXPORT_REASONS = _words(
    "not-defined local hidden localized excluded no-loader not-needed auto-hidden not-listed "
    "unlisted no-exports default option listed library"
)

# How a step of a chain is reached. This is worked out, and not stored.
BY_ROOT, BY_REFERENCE, BY_COMPANY, BY_SUPPORT = range(4)
HOWS = _words("root reference companion support")

# `permissions`
MAY_READ, MAY_WRITE, MAY_EXECUTE = 1, 2, 4
