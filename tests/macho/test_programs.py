"""Small programs of each language link, and run."""

import pytest
from mac_toolchain import both_architectures, every_format, x86_64_only

HELLO = 'int puts(const char *); int main(void) { puts("hello"); }'


@both_architectures
def test_smallest_program(mac):
    program = mac.link(mac.c("int main(void) { return 7; }"))
    assert (program.header.cpu, program.header.filetype) == (mac.arch.upper(), "EXECUTE")
    assert program.header.flags == {"NOUNDEFS", "DYLDLINK", "TWOLEVEL", "PIE"}
    assert program.command("LC_MAIN")["entryoff"] == program.address("_main") - program.base
    assert program.command("LC_LOAD_DYLINKER")["name"] == "/usr/lib/dyld"
    assert set(program.exports) == {"__mh_execute_header", "_main"}
    assert program.libraries == ["libSystem"]
    program.check_run(status=7)


@every_format
def test_hello_through_clang(mac):
    program = mac.clang_link(mac.c(HELLO))
    assert program.imports["_puts"] == "libSystem"
    assert program.calls("_main") == ["stub _puts"]
    assert "_puts from libSystem" in program.targets()
    program.check_run("hello\n")


@every_format
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_objects_share_functions_and_data(mac, level):
    user = """
        #include <stdio.h>
        extern int table[4], zeroed[1000], *third;
        extern const char *const names[];
        extern const double ratio;
        int twice(int);
        int (*function)(int) = twice;
        int main(void) {
            zeroed[999] += table[1];
            fprintf(stdout, "%d %d %d %s %.1f", function(*third), twice(1), zeroed[999], names[1], ratio);
        }
    """
    owner = """
        int table[4] = {1, 2, 3, 4}, zeroed[1000], *third = &table[2];
        const char *const names[] = {"zero", "one"};
        const double ratio = 2.5;
        int twice(int value) { return 2 * value; }
    """
    program = mac.link(mac.c(user, level), mac.c(owner, level))
    assert program.pointer("_third") == "_table+8"
    assert program.pointer("_function") == "_twice"
    assert program.pointer("_names", 8) == '"one"'
    program.check_run("6 2 2 one 2.5")


@both_architectures
def test_switch_tables_and_label_addresses(mac):
    source = """
        volatile int seen;
        __attribute__((noinline)) int choose(int key) {
            switch (key) {
            case 0: seen = 5; return 1;
            case 1: seen++; return seen;
            case 2: seen *= 3; return 9;
            case 3: seen--; return 4;
            case 4: seen ^= 8; return seen + 2;
            default: return 0;
            }
        }
        __attribute__((noinline)) int jump(int key) {
            static void *labels[] = {&&first, &&second};
            goto *labels[key];
            first: return seen;
            second: return 10;
        }
        int main(void) { choose(0); choose(1); choose(2); return choose(4) + jump(seen > 0); }
    """
    program = mac.link(mac.c("int before(void) { return 1; }"), mac.c(source, "-O2"), "-dead_strip")
    assert {target.partition("+")[0] for target in program.targets()} == {"_jump"}
    program.check_run(status=38)


@every_format
def test_virtual_functions_templates_and_static_objects(mac):
    shared = """
        extern "C" int printf(const char *, ...);
        struct Shape { virtual ~Shape() {} virtual int sides() const = 0; };
        template <int N> struct Polygon : Shape { int sides() const override { return N; } };
        inline int next() { static int count = printf("once "); return ++count; }
        Shape *triangle();
    """
    main = """
        int main() {
            Shape *shape = triangle();
            int same = dynamic_cast<Polygon<3> *>(shape) != nullptr, count = next();
            printf("%d %d %d %d", shape->sides(), Polygon<4>().sides(), same, count);
            delete shape;
        }
    """
    other = "Shape *triangle() { next(); return new Polygon<3>; }"
    program = mac.link(mac.cxx(shared + main), mac.cxx(shared + other))
    assert program.imports["___dynamic_cast"] == "libc++"
    assert "__ZTVN10__cxxabiv120__si_class_type_infoE+16 from libc++" in program.targets()
    program.check_run("once 3 4 1 7")


def test_entry_point_can_be_named(mac):
    program = mac.link(mac.c("int main(void) { return 1; } int begin(void) { return 2; }"), "-e", "_begin")
    assert program.command("LC_MAIN")["entryoff"] == program.address("_begin") - program.base
    program.check_run(status=2)


def test_entry_point_can_be_in_a_library(mac):
    program = mac.link(mac.c("int unused;"), mac.library("int main(void) { return 3; }"))
    assert program.describe(program.base + program.command("LC_MAIN")["entryoff"]) == "stub _main"
    program.check_run(status=3)


@both_architectures
def test_header_has_its_symbols(mac):
    source = """
        extern unsigned _mh_execute_header[], __dso_handle[];
        unsigned *pointers[] = {_mh_execute_header, __dso_handle};
        int main(void) { return _mh_execute_header[0] != 0xfeedfacf || pointers[1] != __dso_handle; }
    """
    program = mac.link(mac.c(source))
    assert program.targets("__DATA,__data") == ["header", "header"]
    assert program.symbols["__mh_execute_header"].flags == {"referenced dynamically"}
    assert "___dso_handle" not in program.exports
    program.check_run()


@pytest.mark.parametrize("kind", ["dylib", "bundle"])
def test_header_symbol_of_a_library_is_private(mac, kind):
    image = getattr(mac, kind)(mac.c(f"extern char _mh_{kind}_header; void *header = &_mh_{kind}_header;"))
    assert image.pointer("_header") == "header"
    assert set(image.exports) == {"_header"}


@both_architectures
def test_section_and_segment_boundaries_have_symbols(mac):
    source = """
        extern int first __asm("section$start$__DATA$__items"), last __asm("section$end$__DATA$__items");
        extern char none __asm("section$start$__DATA$__absent"), no_end __asm("section$end$__DATA$__absent");
        extern char text __asm("segment$start$__TEXT"), data_end __asm("segment$end$__DATA");
        __attribute__((section("__DATA,__items"), used)) static int item = 3;
        void *volatile bounds[] = {&text, &data_end, &none, &no_end};
        int main(void) {
            int sum = 0;
            for (int *each = &first; each != &last; each++) sum += *each;
            return sum + (bounds[2] != bounds[3]);
        }
    """
    other = mac.c('__attribute__((section("__DATA,__items"), used)) static int item = 4;')
    program = mac.link(mac.c(source), other, "-dead_strip")
    data = program.segments["__DATA"]
    assert program.pointer("_bounds") == "header"
    last = max(each.address + each.size for each in program.sections.values())
    assert last <= program.fixups[program.address("_bounds") + 8].value <= data["vmaddr"] + data["vmsize"]
    assert program.sections["__DATA,__absent"].size == 0
    assert not [name for name in [*program.exports, *program.imports] if "$" in name]
    program.check_run(status=7)


@x86_64_only
@pytest.mark.parametrize("encoding", ["opcodes"])
def test_program_without_pie_has_nothing_to_rebase(mac):
    program = mac.link(mac.c("int value = 7, *pointer = &value; int main() { return *pointer; }"), "-no_pie")
    assert "PIE" not in program.header.flags
    assert program.fixups == {}
    assert program.integer(program.address("_pointer")) == program.address("_value")
    program.check_run(status=7)


@every_format
@pytest.mark.differs_in("ld64", "lld", reason="the GOT loses its type, or the link fails")
def test_boundaries_enclose_the_sections_that_the_linker_makes(mac):
    names = ["__TEXT,__unwind_info", "__TEXT,__stubs", "__DATA_CONST,__got", "__TEXT,__eh_frame"]
    source = "int printf(const char *, ...);\n"
    for index, name in enumerate(each.replace(",", "$") for each in names):
        source += (
            f'extern char s{index} __asm("section$start${name}"), e{index} __asm("section$end${name}");\n'
        )
    calls = "".join(f'printf("%ld ", &e{index} - &s{index});' for index in range(len(names)))
    program = mac.link(mac.c(source + f"int main(void) {{ {calls} }}"))
    sizes = [program.sections[name].size if name in program.sections else 0 for name in names]
    assert all(sizes[:3])
    program.check_run("".join(f"{size} " for size in sizes))
