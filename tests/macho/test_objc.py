"""Objective-C. No runtime is at hand, so these tests read the metadata as one would."""

import re

import pytest
from mac_toolchain import both_architectures, both_encodings, every_format

INTERFACE = """
    #import <objc/NSObject.h>
    @protocol Countable
    - (int)count;
    @end
    @interface Box : NSObject <Countable> { int contents; }
    + (id)box;
    @end
"""
BOX = f"""{INTERFACE}
    @implementation Box
    + (id)box {{ return [self new]; }}
    - (int)count {{ return contents; }}
    @end
"""
USER = INTERFACE + "int main(void) { return [[Box box] count] + !@protocol(Countable); }"
CATEGORY = f"""{INTERFACE}
    @implementation Box (Extra)
    - (int)extra {{ return [self count] + 1; }}
    @end
"""
RELATIVE_METHODS = 0x80000000


def section(image, name):
    (found,) = [each for each in image.sections if each.endswith(f",{name}")]
    return found


def pointers(image, name):
    return image.targets(section(image, name))


def methods(image, address):
    """A method list, absolute or relative: each selector -> its function."""
    flags, count = image.integer(address, 4), image.integer(address + 4, 4)
    if not flags & RELATIVE_METHODS:
        entries = range(address + 8, address + 8 + 24 * count, 24)
        return {image.target(entry): image.target(entry + 16) for entry in entries}

    def follow(place):
        return place + image.integer(place, 4, signed=True)

    entries = range(address + 8, address + 8 + 12 * count, 12)
    return {image.target(follow(entry)): image.describe(follow(entry + 8)) for entry in entries}


def instance_methods(image, name):
    """Those of a class itself and of the categories that name it."""
    own = image.address(f"_OBJC_CLASS_$_{name}")
    lists = [image.fixups[image.fixups[own + 32].value + 32].value]
    for each in image.sections.values():
        if each.name.endswith(",__objc_catlist"):
            categories = [image.fixups[at].value for at in range(each.address, each.address + each.size, 8)]
            lists += [image.fixups[at + 16].value for at in categories if image.fixups[at + 8].value == own]
    return {selector: function for each in lists for selector, function in methods(image, each).items()}


@every_format
@pytest.mark.parametrize("strip", [[], ["-dead_strip"]], ids=str)
def test_class_and_its_user(mac, strip):
    program = mac.link(mac.objc(USER), mac.objc(BOX), *strip)
    assert program.targets("__DATA_CONST,__objc_classlist") == ["_OBJC_CLASS_$_Box"]
    assert program.pointer("_OBJC_CLASS_$_Box") == "_OBJC_METACLASS_$_Box"
    assert program.pointer("_OBJC_CLASS_$_Box", 8) == "_OBJC_CLASS_$_NSObject from libobjc"
    assert instance_methods(program, "Box") == {'"count"': "-[Box count]"}
    assert pointers(program, "__objc_protolist") == ["__OBJC_PROTOCOL_$_Countable"]
    assert {'"box"', '"count"'} <= set(pointers(program, "__objc_selrefs"))
    assert program.contents("__DATA_CONST,__objc_imageinfo") == b"\0\0\0\0\x40\0\0\0"
    if mac.encoding == "opcodes":  # llvm-objdump does not follow chains.
        assert re.search(r"name +0x\w+ Box", program.objdump("--objc-meta-data"))


@both_architectures
@pytest.mark.differs_in("lld", reason="keeps each object's selector references")
def test_selectors_and_class_references_are_stored_once(mac):
    other = mac.objc(INTERFACE + "int other(void) { return [[Box box] count]; }")
    program = mac.link(mac.objc(USER), other, mac.objc(BOX))
    selectors = pointers(program, "__objc_selrefs")
    assert len(selectors) == len(set(selectors))
    assert program.contents("__TEXT,__objc_methname").split(b"\0").count(b"count") == 1
    assert pointers(program, "__objc_classrefs") == ["_OBJC_CLASS_$_Box"]


@both_architectures
def test_category_adds_its_methods(mac):
    program = mac.link(mac.objc(USER), mac.objc(BOX), mac.objc(CATEGORY), "-dead_strip")
    assert instance_methods(program, "Box") == {'"count"': "-[Box count]", '"extra"': "-[Box(Extra) extra]"}


def test_category_of_a_librarys_class_binds_to_it(mac):
    library = mac.dylib(mac.objc(BOX), name="libbox.dylib")
    assert {"_OBJC_CLASS_$_Box", "_OBJC_METACLASS_$_Box", "_OBJC_IVAR_$_Box.contents"} <= set(library.exports)
    program = mac.link(mac.main(), mac.objc(CATEGORY), library)
    (category,) = pointers(program, "__objc_catlist")
    assert program.pointer(category, 8) == "_OBJC_CLASS_$_Box from libbox"


def test_class_with_a_load_method_is_listed_as_not_lazy(mac):
    source = BOX.replace("- (int)count {", "+ (void)load {}\n- (int)count {")
    program = mac.link(mac.main(), mac.objc(source), "-dead_strip")
    assert pointers(program, "__objc_nlclslist") == ["_OBJC_CLASS_$_Box"]


@both_architectures
def test_equal_constant_strings_are_one_object(mac):
    sources = 'id a = @"same", b = @"other";', 'id c = @"same";'
    program = mac.link(mac.main(), *map(mac.objc, sources), "-framework", "Foundation")
    a, b, c = (program.fixups[program.address(name)].value for name in ("_a", "_b", "_c"))
    assert a == c != b
    assert program.sections["__DATA_CONST,__cfstring"].size == 64
    assert program.target(a) == "___CFConstantStringClassReference from Foundation"
    assert (program.target(a + 16), program.target(b + 16)) == ('"same"', '"other"')


@every_format
def test_catching_keeps_its_personality_and_lsda(mac):
    source = """
        #import <objc/NSObject.h>
        __attribute__((objc_exception)) @interface NSException : NSObject
        @end
        void risky(void);
        int main(void) {
            @try { risky(); } @catch (NSException *problem) { return 1; } @catch (id) { return 2; }
        }
    """
    cxx = mac.cxx('extern "C" void risky() { try { throw 1; } catch (int) {} }')
    program = mac.link(mac.objc(source), cxx, "-framework", "Foundation", "-dead_strip")
    for function, routine in (
        ("_main", "___objc_personality_v0 from libobjc"),
        ("_risky", "___gxx_personality_v0 from libc++"),
    ):
        row = program.unwind(function)
        assert program.target(row.personality) == routine
        assert program.describe(row.lsda).startswith("GCC_except_table")
    assert {"_OBJC_EHTYPE_$_NSException from Foundation", "_OBJC_EHTYPE_id from libobjc"} <= set(
        program.targets()
    )


def sender(mac, *selectors):
    jump = "b" if mac.arch == "arm64" else "jmp"
    function = '.globl _send_{0}\n.p2align 2\n_send_{0}: {1} "_objc_msgSend${2}"\n'
    return mac.asm("".join(function.format(re.sub(r"\W", "", each), jump, each) for each in selectors))


@both_encodings
@pytest.mark.parametrize(
    ("arch", "option"),
    [("x86_64", "-objc_stubs_fast"), ("arm64", "-objc_stubs_fast"), ("arm64", "-objc_stubs_small")],
)
def test_selector_stub_passes_its_selector_to_the_runtime(mac, option):
    runtime = "int puts(const char *); int objc_msgSend(int self, char *name) { puts(name); return self; }"
    library = mac.library(runtime, name="libruntime.dylib")
    main = mac.c("int send_count(int), send_ab(int); int main(void) { return send_count(3) + send_ab(4); }")
    program = mac.link(main, sender(mac, "count", "a:b:"), library, option)
    assert sorted(pointers(program, "__objc_selrefs")) == ['"a:b:"', '"count"']
    assert program.calls("_send_ab") == ["_objc_msgSend$a:b:"]
    assert program.symbols["_objc_msgSend$count"].section == "__TEXT,__objc_stubs"
    assert program.imports["_objc_msgSend"] == "libruntime"
    assert not [name for name in [*program.imports, *program.exports] if "$" in name]
    program.check_run("count\na:b:\n", 7)


def test_dead_strip_drops_a_selector_stub(mac):
    program = mac.link(
        mac.main(), sender(mac, "kept", "dropped"), "-lobjc", "-dead_strip", "-u", "_send_kept"
    )
    assert pointers(program, "__objc_selrefs") == ['"kept"']


def test_objc_option_loads_members_with_classes_or_categories(mac):
    members = mac.objc(BOX), mac.objc(CATEGORY), mac.objc("int plain(void) { return 1; }")
    archive = mac.archive(*members)
    assert "_OBJC_CLASS_$_Box" not in mac.link(mac.main(), archive).symbols
    program = mac.link(mac.main(), archive, "-ObjC")
    assert set(instance_methods(program, "Box")) == {'"count"', '"extra"'}
    assert "_plain" not in program.symbols


def image_info(mac, flags):
    return mac.asm(f".section __DATA,__objc_imageinfo,regular,no_dead_strip\n.long 0, {flags}")


@pytest.mark.differs_in("lld", reason="keeps only the ABI's version")
def test_image_information_keeps_swifts_versions(mac):
    program = mac.link(mac.main(), image_info(mac, 0x40), image_info(mac, 0x05090740))
    assert program.contents(section(program, "__objc_imageinfo")) == bytes.fromhex("00000000 40070905")
