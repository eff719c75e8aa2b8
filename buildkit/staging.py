"""Prepare kernel modules for Cython's pure Python mode.

Cython needs a `.pxd` that declares whatever one compiled module uses from another. Kept by hand, it
would repeat every column and signature, so it is derived here from the annotations. The staged `.py`
is the source, line for line, except that:

- whatever the `.pxd` now provides (imports, markers, column types, inline functions) is blanked;
- named integer constants become literals, which the C compiler can fold;
- without the GIL, variables, products and left shifts are 64 bits wide, whatever column they start from.
"""

import ast
from collections.abc import Iterator

from buildkit.modules import MARKERS, NATIVE, Module, Package, marker

C_TYPES = {"i64", "Column", "Ints", "Bytes", "MutableBytes", "Text"}

# Functions report an exception through their result, so that callers need not take the GIL to ask.
RESULTS = {"None": ("int", "except -1"), "bool": ("bint", "except -1"), "i64": ("i64", "except? FAILED")}

Position = tuple[int, int]


def stage(package: Package) -> tuple[dict[str, str], dict[str, str]]:
    """The source and the declarations of each kernel module. The longest, to be started first, lead."""
    longest = sorted(package.kernels(), key=lambda module: -len(module.text))
    staged = {module.name: _Staged(module) for module in longest}
    declarations = {name: "\n".join(each.declarations()) + "\n" for name, each in staged.items()}
    declarations[NATIVE] = package.modules[NATIVE].path.with_suffix(".pxd").read_text("utf-8")
    return {name: each.source() for name, each in staged.items()}, declarations


def _start(node: ast.stmt | ast.expr) -> Position:
    return node.lineno - 1, node.col_offset


def _end(node: ast.stmt | ast.expr) -> Position:
    assert node.end_lineno is not None and node.end_col_offset is not None
    return node.end_lineno - 1, node.end_col_offset


def _attributes(table: ast.ClassDef) -> Iterator[ast.AnnAssign]:
    """The statements of the form `self.name: Type = value`."""
    for node in ast.walk(table):
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Attribute):
            yield node


def _integers(function: ast.FunctionDef) -> list[str]:
    """The variables that a function assigns without the GIL, and does not annotate."""
    assigned: set[str] = set()
    annotated = {each.arg for each in function.args.args}

    def visit(node: ast.AST, nogil: bool) -> None:
        if isinstance(node, ast.AnnAssign):
            annotated.add(ast.unparse(node.target))
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and nogil:
            assigned.add(node.id)
        for child in ast.iter_child_nodes(node):
            visit(child, _is_nogil(node, nogil))

    visit(function, False)
    return sorted(assigned - annotated)


def _is_nogil(node: ast.AST, outside: bool) -> bool:
    """Whether the inside of a statement runs without the GIL."""
    if isinstance(node, ast.With) and ast.unparse(node.items[0]).startswith("cython."):
        return ast.unparse(node.items[0]) == "cython.nogil"
    return outside or (isinstance(node, ast.FunctionDef) and marker(node) is not None)


class _Staged:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.edits: list[tuple[Position, Position, str]] = []
        self.cimports = [
            (str(node.module), alias)
            for node in module.imports
            for alias in node.names
            if module.package.modules[str(node.module)].declares(alias.name)
        ]
        self.tables = {alias.name for _, alias in self.cimports if alias.name[0].isupper()}
        self.tables |= {
            node.name for node in module.tree.body if isinstance(node, ast.ClassDef) and marker(node)
        }
        self._rewrite(module.tree, nogil=False)
        self.lines = self._edited_lines()

    def _rewrite(self, node: ast.AST, nogil: bool) -> None:
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            number = self.module.constants.get(ast.unparse(node))
            if number is not None:
                literal = f"({number})" if abs(number) < 2**31 else f"cython.cast(cython.long, {number})"
                self.edits.append((_start(node), _end(node), literal))
                return
        elif isinstance(node, ast.FunctionDef) and marker(node):
            for inner in ast.walk(node):
                if isinstance(inner, ast.Return) and inner.value is None:
                    self.edits.append((_start(inner), _end(inner), "return 0"))
        elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Attribute) and node.value:
            self.edits.append((_end(node.target), _end(node.annotation), ""))
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.LShift | ast.Mult) and nogil:
            self.edits.append((_start(node.left), _start(node.left), "cython.cast(cython.long, "))
            self.edits.append((_end(node.left), _end(node.left), ")"))
        for child in ast.iter_child_nodes(node):
            self._rewrite(child, _is_nogil(node, nogil))

    def _edited_lines(self) -> list[str]:
        lines = self.module.text.encode().split(b"\n")  # columns count bytes
        for (line, start), (_, end), text in sorted(self.edits, reverse=True):
            lines[line] = lines[line][:start] + text.encode() + lines[line][end:]
        return [line.decode() for line in lines]

    def source(self) -> str:
        lines = list(self.lines)

        def replace(node: ast.stmt | ast.expr, text: str = "") -> None:
            first, last = _start(node)[0], _end(node)[0]
            lines[first : last + 1] = [text] + [""] * (last - first)

        provided = {alias.name for _, alias in self.cimports} | MARKERS
        for index, statement in enumerate(self.module.imports):
            kept = ", ".join(ast.unparse(alias) for alias in statement.names if alias.name not in provided)
            parts = ["import cython"] * (index == 0) + [f"from {statement.module} import {kept}"] * bool(kept)
            replace(statement, "; ".join(parts))
        for node in ast.walk(self.module.tree):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and marker(node):
                replace(node.decorator_list[0])
            if isinstance(node, ast.FunctionDef) and marker(node) == "inline":
                replace(node)
            elif isinstance(node, ast.FunctionDef) and (names := _integers(node)):
                # The line above is free, except before a class's first method.
                decorator = f"@cython.locals({', '.join(f'{name}=cython.long' for name in names)})"
                above = lines[node.lineno - 2]
                lines[node.lineno - 2] = (above and above + "\n") + " " * node.col_offset + decorator
        return "\n".join(lines)

    def declarations(self) -> Iterator[str]:
        yield "cimport cython"
        yield f"from {NATIVE} cimport FAILED"
        for module, alias in self.cimports:
            yield f"from {module} cimport {ast.unparse(alias)}"
        for node in self.module.tree.body:
            if isinstance(node, ast.FunctionDef) and marker(node):
                yield from self._function(node, "")
            elif isinstance(node, ast.ClassDef) and marker(node):
                yield from self._table(node)

    def _table(self, node: ast.ClassDef) -> Iterator[str]:
        if marker(node) == "table" and not node.bases:  # Cython refuses overrides in a final class
            yield "@cython.final"
        yield f"cdef class {node.name}{''.join(f'({ast.unparse(base)})' for base in node.bases)}:"
        yield "    pass"
        for attribute in _attributes(node):
            name = ast.unparse(attribute.target).removeprefix("self.")
            access = "" if name.startswith("_") else "public "
            yield f"    cdef {access}{self._c_type(attribute.annotation)} {name}"
        for method in node.body:
            if isinstance(method, ast.FunctionDef) and marker(method):
                yield from self._function(method, "    ")

    def _function(self, node: ast.FunctionDef, indent: str) -> Iterator[str]:
        assert node.returns, f"{self.module.path}: {node.name} needs a result type"
        result, failure = RESULTS[ast.unparse(node.returns)]
        parameters = ", ".join(
            f"{self._c_type(each.annotation)} {each.arg}" if each.annotation else each.arg
            for each in node.args.args
        )
        signature = f"{result} {node.name}({parameters}) {failure} nogil"
        if marker(node) == "inline":
            yield f"{indent}cdef inline {signature}:"
            yield from (f"{indent}    cdef i64 {name}" for name in _integers(node))
            body = node.body[1:] if ast.get_docstring(node) else node.body
            yield from self.lines[_start(body[0])[0] : _end(node)[0] + 1]
        else:
            yield f"{indent}cdef {signature}"

    def _c_type(self, annotation: ast.expr) -> str:
        name = ast.unparse(annotation)
        if name in C_TYPES or name in self.tables:
            return name
        return "bint" if name == "bool" else "object"
