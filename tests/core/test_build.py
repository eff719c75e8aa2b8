"""The build's two rewritings: of the declarations that Cython reads, and of the C that it writes."""

from pathlib import Path

from buildkit import compiling
from buildkit.declarations import needed_declarations

DECLARATIONS = {
    "user": "from table cimport Table\n",
    "table": """from near cimport twice
from far cimport thrice
cdef class Table:
    cdef inline long used(self) except -1 nogil:
        return twice(1)
    cdef inline long unused(self) except -1 nogil:
        return thrice(1)
""",
    "near": "cdef inline long twice(long x) except -1 nogil:\n    return 2 * x\n",
    "far": "cdef inline long thrice(long x) except -1 nogil:\n    return 3 * x\n",
}


def test_a_module_gets_the_bodies_that_it_reaches_and_every_method():
    needed = needed_declarations("user", "table.used()", DECLARATIONS)
    assert sorted(needed) == ["near", "table", "user"]
    assert needed["near"] == DECLARATIONS["near"]
    assert needed["table"].endswith("return twice(1)\n    cdef long unused(self) except -1 nogil\n")


def test_the_edits_fit_the_installed_cython(tmp_path):
    source = "def get(column, row):\n    return _get(column, row)\n"
    declarations = (
        "cdef inline long _get(long[::1] column, long row) except -1 nogil:\n    return column[row]\n"
    )
    compiling._write_package(tmp_path, {Path("sample.py"): source, Path("sample.pxd"): declarations})
    code = compiling._translate("sample", tmp_path).read_text()
    assert ">= (size_t)__pyx_v_column.shape[0]" in code
    assert '__Pyx_AddTraceback("sample.get"' in code and '__Pyx_AddTraceback("sample._get"' not in code
