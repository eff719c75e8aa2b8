"""A random C++ program whose output shows how it was linked, and random edits to it.

Each module gives its inline and weak functions a value of its own, so the output tells whose copy won. Weak
references tell which archive members were loaded, constructors tell in what order, and addresses are compared
across modules. Nothing is included, to keep the compiler quick.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

PLACES = ("loose", "loose", "liba", "libb")
THREAD_SHARE = 8  # one function in this many has a thread-local variable
SHARED_NAMES = 6  # of inline functions, weak functions and strings

PRELUDE = """\
extern "C" {
int printf(const char *, ...); int fputs(const char *, void *); int atoi(const char *); int toupper(int);
unsigned long strlen(const char *); char *getenv(const char *); double cbrt(double); int getpagesize();
int strverscmp(const char *, const char *); void *reallocarray(void *, unsigned long, unsigned long);
void free(void *); extern void *stdout; extern char **environ; extern int optind, opterr;
}
typedef unsigned u;
#define NOINLINE __attribute__((noinline))
struct Guard { u *sum; ~Guard() { *sum += 3; } };
template <int N> NOINLINE u instance(u x) { static u calls; return x * N + ++calls; }
"""
IMPORTS = [
    'x += fputs("", stdout) >= 0;',
    'x += atoi("12");',
    "x += toupper(x & 63);",
    'x += getenv("NOT_SET") == 0;',
    "x += cbrt(x & 255);",
    "x += getpagesize() > 0;",
    'x += strverscmp("a2", "a10") < 0;',
    "free(reallocarray(0, 2, 2));",
    "x += environ != 0;",
    "x += optind + opterr;",
    "{ int (*volatile p)(int) = toupper; x += p(97); }",
]


@dataclass
class Function:
    module: int
    statements: list[tuple[str, int]] = field(default_factory=list)  # a kind, and its subject


@dataclass
class Module:
    place: str
    salt: int
    comment_lines: int = 0
    has_constructor: bool = False
    entries: int = 0  # in the section that __start_ and __stop_ mark
    data_size: int = 1


class Model:
    def __init__(self, random: Random, throws: bool) -> None:
        self.random, self.throws = random, throws
        self.modules = {0: Module("loose", 0, entries=1)}
        self.functions = {0: Function(0)}
        self.strong: dict[int, int] = {}  # by weak function: the module that overrides it
        for _ in range(random.randint(3, 7)):
            self.add_module()
        for _ in range(4 * len(self.modules)):
            self.add_function()
        for _ in range(3 * len(self.functions)):
            self.add_statement()
        for module in self.modules.values():
            module.has_constructor = random.random() < 0.4

    def edit(self) -> str:
        """Make one, and name it."""
        weighted: dict[Callable[[], None], int] = {
            **{self.add_statement: 24, self.remove_statement: 18, self.change_salt: 8, self.add_function: 10},
            **{self.remove_function: 8, self.move_function: 4, self.shift_lines: 4, self.resize_data: 4},
            **{self.add_module: 2, self.remove_module: 2, self.move_module: 1, self.override: 3},
            **{self.toggle_constructor: 2, self.change_entries: 1},
        }
        edit = self.random.choices(list(weighted), list(weighted.values()))[0]
        edit()
        return edit.__name__

    def _module(self) -> int:
        return self.random.choice(list(self.modules))

    def _function(self) -> int:
        return self.random.choice(list(self.functions))

    def add_module(self) -> None:
        self.modules[max(self.modules) + 1] = Module(self.random.choice(PLACES), self.random.randrange(1000))

    def remove_module(self) -> None:
        if (module := self._module()) and len(self.modules) > 3:
            del self.modules[module]
            for function in self.functions.values():
                function.module = self._module() if function.module == module else function.module

    def move_module(self) -> None:
        if module := self._module():
            self.modules[module].place = self.random.choice(PLACES)

    def add_function(self) -> None:
        caller, number = self._function(), max(self.functions) + 1
        module = self.functions[caller].module if self.random.random() < 0.4 else self._module()
        self.functions[number] = Function(module, [self._statement()])
        if self.random.random() < 0.8:  # or else it is garbage, for now
            self.functions[caller].statements.append(("call", number))

    def remove_function(self) -> None:
        if number := self._function():
            del self.functions[number]

    def move_function(self) -> None:
        if number := self._function():
            self.functions[number].module = self._module()

    def _statement(self) -> tuple[str, int]:
        random = self.random
        kind = random.choice([*["call"] * 5, *STATEMENTS, *["throw"] * self.throws])
        if "{f}" in STATEMENTS.get(kind, "{f}"):
            return kind, self._function()
        return kind, random.randrange(1000)

    def add_statement(self) -> None:
        statements = self.functions[0 if self.random.random() < 0.1 else self._function()].statements
        statements.insert(self.random.randint(0, len(statements)), self._statement())

    def remove_statement(self) -> None:
        if statements := self.functions[self._function()].statements:
            statements.pop(self.random.randrange(len(statements)))

    def change_salt(self) -> None:
        self.modules[self._module()].salt = self.random.randrange(1000)

    def shift_lines(self) -> None:
        self.modules[self._module()].comment_lines = self.random.randrange(20)

    def resize_data(self) -> None:
        self.modules[self._module()].data_size = self.random.randint(1, 40)

    def override(self) -> None:
        name = self.random.randrange(SHARED_NAMES)
        if self.strong.pop(name, None) is None:
            self.strong[name] = self._module()

    def toggle_constructor(self) -> None:
        self.modules[self._module()].has_constructor ^= True

    def change_entries(self) -> None:
        if module := self._module():
            self.modules[module].entries = self.random.randrange(3)

    def source(self, number: int) -> str:
        module = self.modules[number]
        own = {name: each for name, each in self.functions.items() if each.module == number}
        declarations: dict[str, None] = {}
        bodies = [self._definition(name, each, number, declarations) for name, each in own.items()]
        lines = [PRELUDE, *["//"] * module.comment_lines, *declarations, *bodies]
        lines += [f"u weak{name}() {{ return {5000 + number}; }}" for name in self._overridden(number)]
        lines += [
            f'static u entry{index} __attribute__((section("entries"), used)) = {module.salt + index};'
            for index in range(module.entries)
        ]
        if module.has_constructor:
            lines.append(f'static int made = printf("module {number} is made with {module.salt}\\n");')
        return "\n".join([*lines, *[MAIN] * (number == 0), ""])

    def _overridden(self, module: int) -> list[int]:
        return [name for name, home in self.strong.items() if home == module]

    def _definition(self, name: int, function: Function, home: int, declarations: dict[str, None]) -> str:
        module, lines = self.modules[home], []
        for kind, subject in function.statements:
            text = CALL if kind == "call" else THROW if kind == "throw" else STATEMENTS[kind]
            subject -= subject % THREAD_SHARE if kind == "thread" else 0
            if "{f}" in text and subject not in self.functions:
                continue
            values = {"f": subject, "n": subject, "s": subject % SHARED_NAMES, "salt": module.salt}
            values |= {"own": name}
            head, _, body = text.format(**values, call=IMPORTS[subject % len(IMPORTS)]).rpartition("@")
            if kind == "weak" and values["s"] in self._overridden(home):
                head = f"u weak{values['s']}();"
            declarations[head] = None
            lines.append("  " + body)
        declarations[f"u f{name}(u, int);"] = None
        body = "\n".join([*[RAISE] * self.throws, *lines])
        return DEFINITION.format(
            f=name, salt=module.salt, size=module.data_size, share=THREAD_SHARE, body=body
        )


# Before any "@" stands what the statement needs declared. `d` limits the depth of calls.
CALL = "u f{f}(u, int);@if (d) x = f{f}(x, d - 1);"
THROW = "u f{f}(u, int);@try {{ Guard g{{&x}}; f{f}(x, -1); }} catch (u y) {{ x += y; }}"
RAISE = "  if (d < 0) throw x & 255;"
STATEMENTS = {
    "arithmetic": "for (u i = 0; i < (x & 3); i++) x = x * {n} + (x >> 3);",
    "string": 'printf("{own} says {n} and %u\\n", x);',
    "float": "x += u((x & 1023) * 1.{n} + 0.{s});",
    "import": "{call}",
    "data": "extern u data{f}[];@x += data{f}[0]++;",
    "zeros": "extern u zeros{f}[];@x += zeros{f}[0]++;",
    "pointer": "u f{f}(u, int); extern u (*self{f})(u, int);@x += self{f} == f{f};",
    "table": "u f{f}(u, int);@{{ static u (*volatile p)(u, int) = f{f}; if (d) x += p(x, 0); }}",
    "literal": 'extern const char *word{f};@x += word{f} == (const char *volatile)"word {f}";',
    "inline": "inline NOINLINE u inline{s}() {{ static u n; return ++n + {salt}; }}@x += inline{s}();",
    "template": "x = instance<{n} % 12>(x);",
    "weak": "__attribute__((weak)) u weak{s}() {{ return {salt}; }}@x += weak{s}();",
    "probe": "extern u mark{f} __attribute__((weak));@x += &mark{f} ? 7 : 0;",
    "thread": "extern __thread u local{f};@x += local{f}++;",
}
DEFINITION = """\
u data{f}[{size}] = {{{salt}}}, zeros{f}[{size}], mark{f} = 1;
u (*self{f})(u, int) = f{f};
const char *word{f} = "word {f}";
#if {f} % {share} == 0
__thread u local{f} = {salt};
#endif
u f{f}(u x, int d) {{
{body}
  return (x + {salt}) & 0xffffff;
}}"""
MAIN = """\
extern u __start_entries[], __stop_entries[];
extern "C" int run() {
  for (u *entry = __start_entries; entry < __stop_entries; entry++) printf("entry %u\\n", *entry);
  printf("%u\\n", f0(1, 4));
  return 0;
}"""
