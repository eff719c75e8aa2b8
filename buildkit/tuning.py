"""Edits to the C that Cython writes, for faster kernels that take less time to compile.

None changes what the code computes. Where a pattern stops matching, the C stays as it was.
"""

import re

ALWAYS_INLINE = "static inline __attribute__((always_inline)) "
MUST_INLINE = re.compile(
    r"^static CYTHON_INLINE (?=[^(\n]*\b(?:__pyx_f_|__Pyx_(?:(?:XCLEAR|INC)_MEMVIEW|div_|mod_)))",
    re.MULTILINE,
)
INLINE_FUNCTION = re.compile(rf"^{re.escape(ALWAYS_INLINE)}.*\{{\n(?:(?!\}}).*\n)*", re.MULTILINE)
TRACEBACK = re.compile(
    r"__pyx_gilstate_save = __Pyx_PyGILState_Ensure\(\);\s*__Pyx_AddTraceback\(.*\);"
    r"(?P<result>\s*__pyx_r = .*;)\s*__Pyx_PyGILState_Release\(__pyx_gilstate_save\);"
)
BOUNDS_CHECK = re.compile(
    r"(?P<axis>__pyx_t_\d+) = -1;\s*if \((?P<index>\w+) < 0\) \{\s*(?P=axis) = 0;\s*"
    r"\} else if \(unlikely\((?P=index) >= (?P<length>.*)\)\) (?P=axis) = 0;\s*"
    r"if \(unlikely\((?P=axis) != -1\)\) \{\s*(?P<raise>\w+)\((?P=axis)\);"
)


def force_inlining(code: str) -> str:
    """Only inlining makes it free to pass a memoryview, and keeps a local one in registers."""
    return MUST_INLINE.sub(ALWAYS_INLINE, code)


def tune_kernel(code: str) -> str:
    code = _shorten_tracebacks(force_inlining(code))
    # A negative index is a huge unsigned one, so one comparison serves for both ends.
    return BOUNDS_CHECK.sub(r"if (unlikely((size_t)\g<index> >= (size_t)\g<length>)) { \g<raise>(0);", code)


def _shorten_tracebacks(code: str) -> str:
    """A traceback names the file and the functions that are not inline. More costs code at every check."""
    code = code.replace("__pyx_lineno = lineno;", "").replace("__pyx_filename = __pyx_f[f_index];", "")
    code = code.replace("const char *__pyx_filename = NULL;", "const char *__pyx_filename = __pyx_f[0];")
    return INLINE_FUNCTION.sub(lambda function: TRACEBACK.sub(r"\g<result>", function[0]), code)
