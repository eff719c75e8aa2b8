"""What the build needs to know about the package's modules, found without importing them."""

import ast
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

NATIVE = "ligate.core.native"
MARKERS = {"table", "base_table", "native", "inline"}


def marker(node: ast.AST) -> str | None:
    """The decorator from `ligate.core.native` on a class or function, if it has one."""
    decorators = node.decorator_list if isinstance(node, ast.FunctionDef | ast.ClassDef) else []
    return next((each.id for each in decorators if isinstance(each, ast.Name) and each.id in MARKERS), None)


class Module:
    def __init__(self, package: "Package", name: str, path: Path) -> None:
        self.package, self.name, self.path = package, name, path
        self.text = path.read_text(encoding="utf-8")

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.text, self.path)

    @cached_property
    def imports(self) -> list[ast.ImportFrom]:
        """The top-level imports from other modules of the package."""
        statements = (node for node in self.tree.body if isinstance(node, ast.ImportFrom))
        return [node for node in statements if node.module in self.package.modules]

    @cached_property
    def is_kernel(self) -> bool:
        """A module is compiled if it imports from `ligate.core.native`."""
        return NATIVE in self.text and any(node.module == NATIVE for node in self.imports)

    def declares(self, name: str) -> bool:
        """Whether kernels reach `name` in this module at the C level."""
        if self.name == NATIVE:
            return name not in MARKERS
        return any(marker(node) and getattr(node, "name", None) == name for node in self.tree.body)

    @cached_property
    def constants(self) -> dict[str, int]:
        """The upper-case integers in scope, by the expression that names them: `X` or `module.X`."""
        found: dict[str, int] = {}
        for node in self.imports:
            for alias in node.names:
                local = alias.asname or alias.name
                if module := self.package.modules.get(f"{node.module}.{alias.name}"):
                    found |= {f"{local}.{name}": value for name, value in module.constants.items()}
                elif alias.name in (theirs := self.package.modules[str(node.module)].constants):
                    found[local] = theirs[alias.name]
        for statement in self.tree.body:
            if isinstance(statement, ast.Assign):
                found |= _evaluate(statement, found)
        return found


def _evaluate(statement: ast.Assign, known: dict[str, int]) -> dict[str, int]:
    """The integers that an assignment defines, if it is plain arithmetic on known ones."""

    class Substitute(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            if isinstance(getattr(node, "ctx", None), ast.Load) and ast.unparse(node) in known:
                return ast.Constant(known[ast.unparse(node)])
            return self.generic_visit(node)

    defined: dict[str, object] = {}
    code = ast.unparse(Substitute().visit(ast.parse(ast.unparse(statement))))
    try:
        exec(code, {"__builtins__": {"range": range}}, defined)
    except NameError:
        return {}
    return {name: value for name, value in defined.items() if name.isupper() and type(value) is int}


class Package:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.modules: dict[str, Module] = {}
        for path in sorted(root.glob("ligate/**/*.py")):
            name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
            self.modules[name] = Module(self, name, path)

    def kernels(self) -> Iterator[Module]:
        return (module for module in self.modules.values() if module.is_kernel)

    def imported_by(self, *names: str) -> list[Module]:
        """These modules, each after its package and whatever it imports as it loads."""
        ordered: list[Module] = []
        seen: set[str] = set()

        def visit(name: str) -> None:
            if name in self.modules and name not in seen:
                visit(name.rpartition(".")[0])
                if name not in seen:  # unless its package imports it
                    seen.add(name)
                    for node in self.modules[name].imports:
                        for each in [
                            str(node.module),
                            *(f"{node.module}.{alias.name}" for alias in node.names),
                        ]:
                            visit(each)
                    ordered.append(self.modules[name])

        for name in names:
            visit(name)
        return ordered
