"""What the compiler emits under less usual flags. The comparison with ld64 is the check."""

import pytest
from mac_toolchain import both_architectures

pytestmark = [pytest.mark.needs_apple, both_architectures]

stripped_or_not = pytest.mark.parametrize("strip", [[], ["-dead_strip"]], ids=["whole", "dead_strip"])

CXX = """
    extern "C" int printf(const char *, ...);
    struct Base { virtual ~Base() {} virtual int get() { return 1; } };
    template <int N> struct Item : Base { static inline int made = N; int get() override { return made++; } };
    static int table[5] = {1, 2, 3};
    static thread_local Item<3> mine;
    const char16_t *wide = u"wide";
    int NAME(unused)(int n) { return table[n] + Item<9>().get(); }
    __attribute__((cold, noinline)) static void complain(int n) { printf("%d %f", n, n * 1.37); throw n; }
    __attribute__((destructor)) static void finish() { table[0]++; }
    int NAME(large)(int n) { volatile char frame[70000]; frame[n] = 1; return printf("large") + frame[2]; }
    int NAME(work)(int n) {
        Item<1> one; Item<2> two;
        switch (n) { case 0: return one.get(); case 1: return two.get(); case 2: complain(n);
                     case 3: return mine.get(); case 4: return NAME(large)(n); case 5: return table[n - 3]; }
        try { complain(7); } catch (Base &) { return 1; } catch (int) { return 2; }
        return 0;
    }
"""
OBJC = """
    #import <objc/NSObject.h>
    @protocol Named <NSObject>
    @property(readonly) id name;
    @optional
    + (void)optional;
    @end
    __attribute__((objc_exception)) @interface NAME(Thing) : NSObject <Named> { @private int hidden; }
    @property(weak) id owner;
    @property(copy) int (^callback)(int);
    @property(class) int count;
    @end
    @implementation NAME(Thing)
    @dynamic count;
    + (void)load {}
    - (id)name { return @"name" ?: @"n\\u00e4me"; }
    - (int)direct __attribute__((objc_direct)) { return hidden; }
    - (void)dealloc { @synchronized(self) { [super description]; } }
    @end
    @interface NSObject (NAME(Extra)) <Named>
    @end
    @implementation NSObject (NAME(Extra))
    + (void)load {}
    - (id)name { return @"n\\u00e4me"; }
    @end
    int NAME(work)(int n) {
        __block int total = n;
        NAME(Thing) *thing = [[NAME(Thing) alloc] init];
        thing.callback = ^(int step) { return total += step; };
        @try { @throw thing; } @catch (NAME(Thing) *caught) { caught.callback(1); } @finally { total++; }
        try { throw 1; } catch (int) { total++; }
        return total + [thing conformsToProtocol:@protocol(Named)]
                     + [thing respondsToSelector:@selector(name)];
    }
"""
MAIN = """
    int work1(int), work2(int), __llvm_profile_runtime;
    int main(int count, char **) { return work1(count) + work2(count); }
"""


def link_twice_compiled(mac, compile, source, flags, *options):
    """Two copies, so that whatever is shared must be coalesced. The runtimes are left to dyld."""
    parts = [
        compile(source.replace("wide =", f"wide{n} ="), *flags.split(), f"-DNAME(x)=x##{n}") for n in (1, 2)
    ]
    program = mac.link(mac.cxx(MAIN), *parts, "-undefined", "dynamic_lookup", "-w", *options)
    assert program.calls("_main") == ["__Z5work1i", "__Z5work2i"]


@stripped_or_not
@pytest.mark.parametrize(
    "flags",
    [
        "-O2 -fomit-frame-pointer",
        "-Oz -fvisibility-inlines-hidden",
        "-O1 -fvisibility=hidden",
        "-O2 -femit-dwarf-unwind=always -fasynchronous-unwind-tables",
        "-O2 -faddrsig -fno-register-global-dtors-with-atexit -fno-use-cxa-atexit",
        "-O2 -mllvm -hot-cold-split=true -fstack-protector-all",
        "-O1 -fsanitize=address",
        "-O1 -fsanitize=undefined,fuzzer-no-link",
        "-O1 -fprofile-instr-generate -fcoverage-mapping",
        "-O1 -fembed-bitcode=marker",
    ],
)
def test_cxx(mac, flags, strip):
    link_twice_compiled(mac, mac.cxx, CXX, flags, *strip)


@stripped_or_not
def test_large_code_model(mac, strip):
    if mac.arch == "arm64":
        link_twice_compiled(mac, mac.cxx, CXX, "-O2 -mcmodel=large", *strip)
    else:  # Its code holds the addresses of imports. ld64 links that, with fixups that dyld cannot write.
        with pytest.raises(AssertionError, match="absolute address"):
            link_twice_compiled(mac, mac.cxx, CXX, "-O2 -mcmodel=large", *strip)


@stripped_or_not
@pytest.mark.parametrize("options", ["-fixup_chains", "-no_fixup_chains"])
def test_objective_cxx(mac, options, strip):
    link_twice_compiled(
        mac, mac.objcxx, OBJC, "-O1 -fobjc-arc -w", "-framework", "Foundation", options, *strip
    )
