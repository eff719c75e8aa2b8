"""Each cause of an undefined symbol gets its fix, and what only resembles a cause gets none."""

import pytest

from ligate.explain.errors.spelling import Name, are_close, is_slip

pytestmark = pytest.mark.ligate_only

elf_only = pytest.mark.parametrize("build", ["elf"], indirect=True)
macho_only = pytest.mark.parametrize("build", ["macho"], indirect=True)


def test_nothing_is_said_of_a_name_that_resembles_none(build):
    assert build.hints(build.caller("frobnicate_widget")) == {}


# Near spellings


def test_near_spelling(build):
    other = build.c("\nint compute_total(void) { return 1; }", "-g", name="sums")
    hint = f"did you mean {build.prefix}compute_total? sums.c:2 (sums.o) defines that"
    assert build.hints(build.caller("compute_totl"), other) == {"spelling": hint}


@pytest.mark.parametrize(("typed", "meant"), [("prinft", "printf"), ("pthread_craete", "pthread_create")])
def test_near_spelling_in_the_c_library(build, typed, meant):
    """In glibc, the second has an old version beside its default one."""
    assert f"did you mean {build.prefix}{meant}?" in build.hints(build.caller(typed))["spelling"]


def test_near_spelling_of_a_method(build):
    main = build.cxx("struct Pen { void setColour(int); }; int main() { Pen().setColour(1); }")
    other = build.cxx("struct Pen { void setColor(int); }; void Pen::setColor(int) {}")
    assert "did you mean Pen::setColor(int)?" in build.hints(main, other)["spelling"]


def test_wrapper_is_not_offered_as_what_it_calls(build):
    main = build.c("int parse_arg(void); int parse_args(void) { return parse_arg(); } int main() {}")
    assert build.hints(main) == {}


@macho_only
def test_assembly_that_lacks_the_underscore(build):
    other = build.tools.asm(".globl checksum\n.p2align 2\nchecksum: ret")
    assert "did you mean checksum?" in build.hints(build.caller("checksum"), other)["spelling"]


@pytest.mark.parametrize(
    "pair",
    [
        "lenght length",
        "getValue get_value",
        "pust puts",
        "initialise initialize",
        "Init init",
        "mallloc malloc",
    ],
)
def test_slips(pair):
    assert is_slip(*pair.split())


@pytest.mark.parametrize(
    "pair",
    [
        "get_size set_size",
        "pos_x pos_y",
        "add fadd",
        "pipe2 pipe",
        "crc16 crc32",
        "step1 step2",
        "bar baz",
        "lock_it clock_it",
    ],
)
def test_siblings_are_not_slips(pair):
    assert not is_slip(*pair.split())


# Signatures and namespaces


@pytest.mark.parametrize(
    ("declared", "defined"),
    [("area(int)", "area(double)"), ("area(int) const", "area(int)")],
    ids=["types", "const"],
)
def test_another_signature(build, declared, defined):
    main = build.cxx(f"struct Shape {{ int {declared}; }}; int main() {{ return Shape().area(1); }}")
    other = build.cxx(
        f"struct Shape {{ int {defined}; }}; int Shape::{defined} {{ return 1; }}", name="shape"
    )
    assert build.hints(main, other) == {
        "signature": f"shape.o defines Shape::{defined}: make the declaration and the definition agree"
    }


def test_another_signature_of_a_constructor_and_an_operator(build):
    main = build.cxx("struct V { V(int); void operator<<(int); }; int main() { V(1) << 2; }")
    other = build.cxx(
        "struct V { V(long); void operator<<(long); }; V::V(long) {} void V::operator<<(long) {}"
    )
    found = sorted(
        each["hints"][0]["definition"]["symbol"]["demangled"] for each in build.errors(main, other)
    )
    assert found == ["V::V(long)", "V::operator<<(long)"]


def test_added_parameter_is_noticed_and_an_unrelated_overload_is_not(build):
    main = build.cxx("void draw(int); int main() { draw(1); }")
    assert list(build.hints(main, build.cxx("void draw(int, bool) {}"))) == ["signature"]
    assert build.hints(main, build.cxx("void draw(const char *, bool) {}")) == {}


def test_overload_that_the_caller_also_uses_is_not_offered(build):
    main = build.cxx("void draw(int), draw(double); int main() { draw(1); draw(1.0); }")
    assert build.hints(main, build.cxx("void draw(int) {}")) == {}


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("int area(int) { return 1; }", "area(int)"),
        ("namespace shapes { int area(int) { return 1; } }", "shapes::area(int)"),
        ("namespace geo::v2 { int area(int) { return 1; } }", "geo::v2::area(int)"),
    ],
    ids=["global", "sibling", "nested"],
)
def test_another_namespace(build, source, found):
    main = build.cxx("namespace geo { int area(int); } int main() { return geo::area(1); }")
    assert (
        f"defines {found}: declare and define it in the same"
        in build.hints(main, build.cxx(source))["namespace"]
    )


def test_method_defined_without_its_class(build):
    main = build.cxx(
        "struct Shape { int area() const; }; int area() { return 1; } int main() { return Shape().area(); }"
    )
    assert list(build.hints(main)) == ["namespace"]


def test_method_of_another_class_is_not_offered(build):
    main = build.cxx("struct Circle { int area(); }; int main() { return Circle().area(); }")
    assert (
        build.hints(main, build.cxx("struct Square { int area(); }; int Square::area() { return 1; }")) == {}
    )


@pytest.mark.parametrize(
    ("text", "path", "parameters"),
    [
        ("a::B<c::D, int>::run(void (*)(int)) const", ["a", "B<c::D, int>", "run"], "void (*)(int)"),
        ("std::pair<int, int> a::make<int>(int)", ["a", "make<int>"], "int"),
        ("a::B::operator()(int)", ["a", "B", "operator()"], "int"),
        ("a::operator<(a::B, a::B)", ["a", "operator<"], "a::B, a::B"),
        ("B::operator a::C() const", ["B", "operator a::C"], ""),
        ("(anonymous namespace)::count", ["count"], None),
        ("label[abi:cxx11]()", ["label"], ""),
    ],
)
def test_parts_of_a_demangled_name(text, path, parameters):
    name = Name(text, True)
    assert (name.path, name.parameters) == (path, parameters)


# C and C++


def test_cxx_calls_c_without_extern_c(build):
    main = build.cxx("int checksum(const char *); int main() { return checksum(0); }")
    other = build.c("int checksum(const char *text) { return 1; }", "-g", name="sum")
    assert build.hints(main, other) == {
        "extern-c": 'sum.c:1 (sum.o) defines checksum as a C function: put its declaration in extern "C" { }'
    }


def test_c_calls_cxx_without_extern_c(build):
    archive = build.archive(build.cxx("int checksum() { return 1; }", name="sum"), name="libsum.a")
    assert build.hints(build.caller("checksum"), archive) == {
        "extern-c": 'libsum.a(sum.o) defines checksum() as a C++ function: declare it extern "C" there'
    }


def test_method_is_not_taken_for_the_c_function_of_its_name(build):
    assert build.hints(build.cxx("struct File { int read(); }; int main() { return File().read(); }")) == {}


# Each side spells the type as its library would, so that no C++ library's headers are needed.
LISTS = {
    "new": "namespace std { inline namespace __cxx11 __attribute__((abi_tag)) { LIST } }",
    "old": "namespace std { LIST }",
    "libc++": "namespace std { inline namespace __1 { LIST } }",
}
LISTS = {abi: text.replace("LIST", "template <class T> struct list {};") for abi, text in LISTS.items()}


@pytest.mark.parametrize(
    ("ours", "theirs", "option"),
    [
        ("new", "old", "-D_GLIBCXX_USE_CXX11_ABI=0"),
        ("old", "new", "-D_GLIBCXX_USE_CXX11_ABI=1"),
        ("new", "libc++", "-stdlib=libc++"),
    ],
)
def test_another_abi(build, ours, theirs, option):
    main = build.cxx(LISTS[ours] + "void take(std::list<int>); int main() { take({}); }")
    other = build.cxx(LISTS[theirs] + "void take(std::list<int>) {}")
    assert [(each["kind"], each["option"]) for each in build.error(main, other)["hints"]] == [
        ("cxx-abi", option)
    ]


def test_another_abi_of_the_result_alone(build):
    main = build.cxx(LISTS["new"] + "std::list<int> all(); int main() { all(); }")
    other = build.cxx(LISTS["old"] + "std::list<int> all() { return {}; }")
    assert "libstdc++'s old ABI" in build.hints(main, other)["cxx-abi"]


@elf_only
def test_libstdcxx_string_of_the_old_abi(build):
    main = build.cxx("#include <string>\nvoid greet(const std::string &); int main() { greet({}); }")
    other = build.cxx("#include <string>\nvoid greet(const std::string &) {}", "-D_GLIBCXX_USE_CXX11_ABI=0")
    assert build.hints(main, build.library(other, name="libold")) == {
        "cxx-abi": "libold.so defines it for libstdc++'s old ABI: "
        "compile both with -D_GLIBCXX_USE_CXX11_ABI=0"
    }


def test_cxx_linked_by_the_c_driver(build):
    main = build.cxx(
        "struct A { virtual ~A() {} }; int main() { try { delete new A; throw 1; } catch (int) {} }"
    )
    build.use_c_driver()
    errors = build.errors(main)
    assert len(errors) > 4
    option = "-lstdc++" if build.format == "elf" else "-lc++"
    assert {(each["hints"][0]["kind"], each["hints"][0]["option"]) for each in errors} == {
        ("cxx-driver", option)
    }


def test_missing_key_function(build):
    main = build.cxx("struct Shape { virtual void draw(); }; int main() { Shape shape; }")
    error = build.error(main)
    assert error["symbol"]["demangled"] == "vtable for Shape"
    assert [each["kind"] for each in error["hints"]] == ["key-function"]
    assert "Shape's first virtual function that is neither inline nor pure" in error["text"]


def test_base_class_compiled_without_rtti(build):
    base = "struct Base { virtual void run(); };"
    main = build.cxx(base + "struct Child : Base { void run(); }; void Child::run() {} int main() {}")
    assert list(build.hints(main, build.cxx(base + "void Base::run() {}", "-fno-rtti"))) == ["no-rtti"]


def test_template_defined_out_of_sight(build):
    main = build.cxx("template <class T> T twice(T); int main() { return twice(1); }")
    assert list(build.hints(main)) == ["template"]


def test_missing_main_is_not_sought_in_libraries(build):
    build.archive(build.c("int main() {}"), name="lib/libtest_main.a")
    assert list(build.hints(build.c("int other;"), "-Llib")) == ["no-main"]


# Defined, but out of reach


@pytest.mark.parametrize("language", ["c", "cxx"])
def test_static_definition(build, language):
    compile = getattr(build, language)
    main = compile("int helper(int); int main() { return helper(1); }")
    other = compile(
        "\nstatic int helper(int x) { return x; }\nint use(void) { return helper(2); }", "-g", name="util"
    )
    hints = build.hints(main, build.archive(other, name="libutil.a"))
    assert list(hints) == ["static"]
    assert ":2 (libutil.a(util.o)) defines it, but as static: remove static" in hints["static"]


def test_definition_in_an_unnamed_namespace(build):
    main = build.cxx("int helper(); int main() { return helper(); }")
    other = build.cxx("namespace { int helper() { return 1; } } int use() { return helper(); }")
    assert "in an unnamed namespace" in build.hints(main, other)["static"]


def test_cxx_constant_without_extern(build):
    main = build.cxx("extern const int limit; int main() { return limit; }")
    other = build.cxx("const int limit = 4; const int *use() { return &limit; }")
    assert "declare it extern" in build.hints(main, other)["static"]


def test_hidden_in_a_library(build):
    library = build.library(build.c("int secret(void) { return 1; }", "-fvisibility=hidden"), name="libvault")
    assert build.hints(build.caller("secret"), library)["hidden"].startswith(f"{library} defines it, but")


@elf_only
def test_hidden_from_a_library_that_calls_back(build):
    library = build.library(
        build.c("int callback(void); int run(void) { return callback(); }"), name="libuser"
    )
    main = build.c("int callback(void) { return 1; } int main() {}", "-fvisibility=hidden", "-g", name="main")
    assert build.hints(main, library)["hidden"].startswith("main.c:1 (main.o) defines it, but as hidden")


@elf_only
def test_hidden_reference_to_a_library(build):
    main = build.c('__attribute__((visibility("hidden"))) int getpid(void); int main() { return getpid(); }')
    assert list(build.hints(main)) == ["hidden-reference"]


@elf_only
def test_withdrawn_version(build):
    script = build.write("old.map", "V1 { global: ancient; local: *; };")
    old = build.c('int kept(void) { return 1; } __asm__(".symver kept, ancient@V1");')
    library = build.library(old, f"-Wl,--version-script={script}", name="libold")
    assert list(build.hints(build.caller("ancient"), library)) == ["old-version"]


# Guesses that would mislead


@pytest.mark.parametrize("name", ["stricmp", "strxcpy", "memicmp"])
def test_another_systems_function_is_no_misspelling(build, name):
    assert build.hints(build.caller(name)) == {}


@pytest.mark.parametrize("typed", ["mallloc", "maloc"])
def test_doubled_and_dropped_letters_in_the_c_library(build, typed):
    assert f"did you mean {build.prefix}malloc?" in build.hints(build.caller(typed))["spelling"]


@pytest.mark.parametrize(
    ("declared", "defined", "is_offered"),
    [
        ("Pen *", "const Pen &", True),
        ("Pen *", "art::Pen *", True),
        ("int, Pen *", "Pen *, long", True),
        ("int, Pen *", "int, Ink *", True),
        ("Pen *", "Ink *", False),
        ("int", "const char *", False),
        ("int, int", "Pen *, Ink *", False),
        ("int", "int, Pen *, Ink *, bool", False),
    ],
)
def test_overload_is_offered_only_if_related(declared, defined, is_offered):
    assert are_close(Name(f"draw({declared})", True), Name(f"draw({defined})", True)) == is_offered


# What the source leaves out


def test_static_member_that_is_only_declared(build):
    source = "struct Pen { static int count; }; int main() { return Pen::count; }"
    assert "define Pen::count in one source file" in build.hints(build.cxx(source))["static-member"]
    assert build.hints(build.cxx("namespace art { extern int n; } int main() { return art::n; }")) == {}


def test_pure_virtual_destructor_without_a_body(build):
    source = "struct Base { virtual ~Base() = 0; }; struct Pen : Base {}; int main() { Pen pen; }"
    errors = {each["symbol"]["demangled"]: each for each in build.errors(build.cxx(source, "-O0"))}
    assert [each["kind"] for each in errors["Base::~Base()"]["hints"]] == ["destructor"]


@macho_only
def test_objective_c_class_with_no_implementation_or_two(build):
    user = build.tools.asm(".globl _main\n.p2align 2\n_main: ret\n.data\n.p2align 3\n.quad _OBJC_CLASS_$_Pen")
    assert "no input has @implementation Pen" in build.hints(user)["objc-class"]
    both = [build.tools.asm(".data\n.globl _OBJC_CLASS_$_Pen\n_OBJC_CLASS_$_Pen: .quad 0") for _ in "12"]
    assert "each has @implementation Pen" in build.hints(user, *both)["objc-class"]


@elf_only
def test_errno_declared_by_hand(build):
    main = build.tools.c("extern int errno; int main(void) { return errno; }")
    assert "<errno.h>" in build.hints(main)["thread-local"]


# Links of other kinds


def test_definition_that_link_time_optimization_dropped(build):
    main = build.cxx("int total(); int main() { return total(); }", "-flto", "-O1")
    other = build.c("int total(void) { return 1; }", "-flto", "-O1", name="sums")
    flags = ["-flto"] if build.format == "elf" else []
    assert build.hints(main, other, *flags)["extern-c"].startswith("sums.o defines total as a C function")


def test_warning_has_the_same_hint_as_an_error(build):
    main = build.c("int sum_totl(void);\nint main(void) { return sum_totl(); }", "-g", name="main")
    other = build.c("int sum_total(void) { return 1; }")
    is_elf = build.format == "elf"
    flags = ["-Wl,--warn-unresolved-symbols"] if is_elf else ["-flat_namespace", "-undefined", "warning"]
    text = build.link(main, other, *flags).check().stderr
    assert f"warning: undefined symbol: {build.prefix}sum_totl" in text
    assert f"did you mean {build.prefix}sum_total?" in text
    assert ("referenced by main.c:2 (main.o, in function main)" in text) == is_elf


@elf_only
def test_halves_of_a_wrapper(build):
    main = build.c(
        "int __real_puts(char *); int __wrap_puts(char *s) { return __real_puts(s); } int main() {}"
    )
    (hint,) = build.error(main)["hints"]
    build.link(main, hint["option"]).check()
    assert "drop that option" in build.hints(build.caller("rand"), "-Wl,--wrap=rand")["wrap"]
