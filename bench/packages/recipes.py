"""How each package is built and tested. The commands are for bash, and know nothing of the linker."""

import subprocess
from dataclasses import dataclass

from bench.packages import verdicts


@dataclass(frozen=True)
class Recipe:
    name: str  # of the Debian source package
    system: str
    build: str
    test: str
    style: verdicts.Style = verdicts.AUTOMAKE


# For suites that answer only with an exit status.
PRELUDE = 'check() { if "$@"; then echo -e "\\nPASS: $*"; else echo -e "\\nFAIL: $*"; fi; }\n'

CPYTHON_TESTS = """
    test_capi test_ctypes test_embed test_import test_importlib.extension test_threading_local
    test_thread test_exceptions test_math test_struct test_json test_zlib test_sqlite3
    test_hmac test_ucn test_codecencodings_jp
""".split()  # noqa: SIM905
SQLITE_TESTS = "loadext loadext2 select1 func expr join trigger1 fts3aa json101 thread1 mutex1 date"
# Debian's Lua comes without its test suite, so the interpreter loads a C module, which calls back into it.
LUA_MODULE = r"""
cat > seven.c <<END
#include "lua.h"
int luaopen_seven(lua_State *state) { lua_pushinteger(state, 7); return 1; }
END
gcc -shared -fPIC -Isrc seven.c -o seven.so
check src/lua5.4 -e 'assert(require "seven" == 7 and not pcall(error))'
echo 'assert(math.sqrt(49) == 7)' | src/luac5.4 -o root.luac - && check src/lua5.4 root.luac
"""
LUA_MAKE = "make -j1 LIBTOOL=libtool DEB_HOST_MULTIARCH=."


def autotools(name: str, options: str = "", tests: str = "", prepare: str = "") -> Recipe:
    build = f"{prepare}\n./configure --disable-static --disable-dependency-tracking {options}\nmake"
    return Recipe(name, "Autotools", build, f"make -k check {tests}")


def cmake(name: str, options: str = "", source: str = ".", prepare: str = "") -> Recipe:
    build = f"cmake -G Ninja -S {source} -B out -DCMAKE_BUILD_TYPE=None {options}\nninja -C out -j$JOBS"
    return Recipe(
        name, "CMake", f"{prepare}\n{build}".lstrip(), "cd out && ctest --timeout 600", verdicts.CTEST
    )


def meson(name: str, options: str = "") -> Recipe:
    build = f"meson setup out --buildtype=plain --wrap-mode=nodownload {options}\nninja -C out -j$JOBS"
    return Recipe(name, "Meson", build, "meson test -C out -t 10 --num-processes $JOBS", verdicts.MESON)


def all_recipes() -> list[Recipe]:
    python = subprocess.check_output(["py3versions", "--default"], text=True).strip()
    return [
        Recipe(
            "zlib", "configure", "./configure\nmake", "for t in static shared 64; do check make test$t; done"
        ),
        Recipe(
            "lua5.4",
            "Make, libtool",
            f"""echo '#define DEB_HOST_MULTIARCH "."' > src/lua5.4-deb-multiarch.h\n{LUA_MAKE} linux""",
            f"check {LUA_MAKE} test{LUA_MODULE}",
        ),
        Recipe(
            "libcap2",
            "Make",
            "make COPTS=-O0 GOLANG=no PAM_CAP=no",
            "for d in libcap tests; do check make COPTS=-O0 -C $d test; done",
        ),
        cmake("cmocka", "-DUNIT_TESTING=ON -DWITH_EXAMPLES=ON"),
        cmake("json-c", "-DBUILD_STATIC_LIBS=OFF"),
        cmake("jansson", "-DJANSSON_BUILD_SHARED_LIBS=ON -DJANSSON_BUILD_DOCS=OFF"),
        # One of Debian's patches needs XML_DTD to have a value.
        cmake("expat", "-DEXPAT_BUILD_DOCS=OFF", "expat", "sed -i 's/XML_DTD$/& 1/' expat/*.h.cmake"),
        cmake("libgc", "-Dbuild_tests=ON -Denable_cplusplus=ON -Dwithout_libatomic_ops=OFF"),
        meson("wayland", "-Ddocumentation=false -Ddtd_validation=false"),
        meson("fribidi", "-Ddocs=false"),
        autotools("xz-utils", "--disable-nls --disable-doc"),
        autotools("libbsd"),
        autotools(
            "libxcrypt",
            "--disable-werror --enable-hashes=glibc --enable-obsolete-api=glibc",
            prepare="./autogen.sh",
        ),
        autotools(
            "libffi",
            "--disable-docs",
            "RUNTESTFLAGS='-a closure.exp=unwind*\\ closure_*\\ nested_struct?.c go.exp'",
        ),
        Recipe(
            "jemalloc",
            "Autoconf",
            "./configure --disable-static --disable-doc\nmake build_lib_shared tests_integration",
            "for t in $(find test/integration -type f -executable); do check sh test/test.sh $t; done",
        ),
        Recipe(
            "sqlite3",
            "Autotools",
            "./configure --disable-static --enable-fts3\nmake all testfixture",
            f"for t in {SQLITE_TESTS}; do ./testfixture test/$t.test --verbose=1; done",
            verdicts.SQLITE,
        ),
        Recipe(
            python,
            "Autoconf",
            "./configure --enable-shared --without-static-libpython --without-ensurepip OPT=-O0\nmake",
            f"LD_LIBRARY_PATH=$PWD ./python -m test -v {' '.join(CPYTHON_TESTS)}",
            verdicts.UNITTEST,
        ),
        cmake("xerces-c", "-Dnetwork=OFF -Dtranscoder=gnuiconv"),
    ]
