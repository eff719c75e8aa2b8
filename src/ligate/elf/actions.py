"""The words in which relocation policy is written: categories of symbols, contexts and actions."""

# Categories
(
    MISSING,  # undefined, and that is an error
    DISCARDED,
    PLAIN,  # at a known distance from everything else in the output
    MERGED,  # the section symbol of a mergeable section: the addend says which piece is meant
    FAR,  # plain, but perhaps more than 2 GiB away
    FIXED,  # an absolute value
    ABSENT,  # weak and undefined: zero
    INDIRECT,  # an IFUNC, which is reached through its PLT entry
    THREAD_LOCAL,
    # The loader resolves these.
    DYNAMIC_DATA,
    DYNAMIC_CODE,
    DYNAMIC_THREAD_LOCAL,
    DYNAMIC_UNDEFINED,
    CATEGORY_COUNT,
) = range(14)

# Contexts: the section that holds the relocation
READ_ONLY, CODE, WRITABLE, NOT_LOADED, CONTEXT_COUNT = range(5)

# Actions
(
    # The target is the symbol's address.
    DIRECT,
    REBASE,  # and the loader adds the load address
    VIA_COPY,
    VIA_CANONICAL_PLT,
    VIA_IFUNC_PLT,
    REBASE_IFUNC_PLT,
    # The target is something else.
    BIND,  # the loader fills in the field
    REBASE_BLANK,  # the same, with the symbol's address plus the load address
    VIA_PLT,
    VIA_GOT,
    GOT_ADDRESS,
    SYMBOL_SIZE,
    FROM_THREAD_POINTER,
    FROM_TLS_BLOCK,
    VIA_TP_SLOT,
    VIA_TLS_PAIR,
    VIA_MODULE_PAIR,
    VIA_DESCRIPTOR,
    TOMBSTONE,  # debug information about code that is gone
    NOTHING,
    # The architecture rewrites the instructions.
    SKIP_BRANCH,
    RELAX_GOT,
    RELAX_TO_LOCAL_EXEC,
    RELAX_TO_INITIAL_EXEC,
    RELAX_MODULE,
    # Errors
    REPORT_UNDEFINED,
    REPORT_DISCARDED,
    REPORT_NOT_PIC,
    REPORT_NOT_PIE,
    REPORT_FIXED_DISTANCE,
    REPORT_TLS_MISMATCH,
    REPORT_TLS_SEQUENCE,
    REPORT_TYPE,
    REPORT_OVERFLOW,
    REPORT_MISALIGNED,
    REPORT_GOT_ADDEND,
    REPORT_TEXT_RELOCATION,
    ACTION_COUNT,
) = range(38)

LAST_ADDRESS_ACTION = REBASE_IFUNC_PLT
FIRST_RELAXATION = SKIP_BRANCH
FIRST_REPORT = REPORT_UNDEFINED
