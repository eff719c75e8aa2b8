"""Real projects, from Debian's sources, and the kinds of edit that are made to them.

The edits are those of a day's work, made mechanically to the project's own functions, and leave its tests
passing. In a text, `@` ends what goes outside the function, and `N` stands for the edit's number.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Project:
    package: str
    sources: str  # a pattern
    configure: str
    build: str
    test: str
    debugged: str  # a pattern for the program that gdb runs
    function: str  # a pattern for the start of a definition, up to its brace; the group is its name
    edits: dict[str, list[str]]
    arguments: str = ""  # for that program
    includes_first: bool = False  # what goes outside goes to the top of the file, not before the function
    files: dict[str, str] = field(default_factory=dict)  # to write first


C_EDITS = {
    "log a message": [
        '#include <stdio.h>\n#include <stdlib.h>@if (getenv("TRACE_N")) fprintf(stderr, "step N\\n");',
        '#include <stdio.h>\nint verbose_N;@if (verbose_N) printf("at %s:%d\\n", __func__, N);',
    ],
    "add a function": [
        "static int clamp_N(int x) { return x < 0 ? 0 : x > N ? N : x; }@(void)clamp_N(N);",
        "double mean_N(const int *v, int n) { double s = .5; while (n--) s += v[n]; return s / N; }"
        "@(void)mean_N(0, 0);",
    ],
    "call a new import": [
        "#include <time.h>@{ struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); }",
        '#include <stdlib.h>@{ volatile long n = strtol("N", 0, 0); (void)n; }',
        "#include <assert.h>\nstatic volatile int sane_N = N;@assert(sane_N);",
        '#include <string.h>\n#include <stdlib.h>@free(strndup("name N", 4));',
    ],
    "add data": [
        "static unsigned long calls_N[N];@calls_N[0]++;",
        'static const char *names_N[] = {"one N", "two N"}; const char *last_N;@last_N = names_N[1];',
    ],
}
CXX_EDITS = C_EDITS | {
    "use a template": [
        "#include <vector>\nnamespace { struct Item_N { int key; }; }@std::vector<Item_N>().push_back({N});",
        "#include <map>@{ std::map<int, double> seen; seen[N] = 1.5; }",
        "#include <algorithm>@{ long keys[] = {3, N, 1}; std::sort(keys, keys + 3); }",
        '#include <string>\n#include <vector>@std::vector<std::string>().push_back("n" + std::to_string(N));',
        '#include <sstream>@{ static bool b; if (!b) { std::ostringstream s; s << "n" << N; b = 1; } }',
    ],
    "add a local static or a handler": [
        '#include <string>@static std::string label_N("label N"); (void)label_N;',
        '#include <stdexcept>\nint fail_N;@try { if (fail_N) throw std::runtime_error("N"); } catch (...) {}',
    ],
    "add a global object": [
        '#include <string>\nstatic std::string title_N("title N");@(void)title_N.size();'
    ],
}
RUST_EDITS = {
    "log a message": [
        '@if std::env::var_os("TRACE_N").is_some() { std::eprintln!("step {}", N); }',
        '@if std::process::id() == 0 { std::println!("{:?}", (N, "at N", 1.5)); }',
    ],
    "add a function": [
        "@fn clamp_N(x: i64) -> i64 { x.max(0).min(N) } assert!(clamp_N(N) > 0);",
        '@#[derive(Debug, Clone)] struct Step_N(u8); let _ = std::format!("{:?}", Step_N(1).clone());',
    ],
    "call a new import": [
        "@let _ = std::time::Instant::now().elapsed();",
        '@if std::process::id() == 0 { let _ = std::fs::read_link("N"); }',
        '@let _ = "N.5".parse::<f32>();',
    ],
    "add data": [
        "@static CALLS_N: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(N); "
        "CALLS_N.fetch_add(1, std::sync::atomic::Ordering::Relaxed);"
    ],
    "use a template": [
        "@{ let mut seen = std::collections::BTreeMap::new(); seen.insert(N_u16, 1.5); }",
        "@{ let mut keys = std::vec![3_i64, N, 1]; keys.sort(); keys.dedup(); }",
        '@{ let mut seen = std::collections::HashSet::new(); seen.insert("N"); }',
    ],
}

C_FUNCTION = r"^(?=[A-Za-z])[^\n;(){}#=]*?(\w+) ?\((?:[^;{}#]|;\s*\n(?= +\w|\{))*?\{ *$"
RUST_FUNCTION = r"^ *(?:pub(?:\(\w+\))? )?fn (\w+)\([^;{}]*\{$"
# rustc hides what its linker prints.
RUST_LINKER = '#!/bin/sh\nexec cc "$@" -Wl,--verbose >> "$(dirname "$0")/links.log"\n'
CARGO = 'RUSTFLAGS="-C linker=$PWD/linker --cap-lints=allow" cargo test --offline --tests'
MANIFEST = """\
[package]
name = "semver"
version = "1.0.0"
edition = "2018"
[features]
default = ["std"]
std = []
[workspace]
"""

PROJECTS = {
    "c": Project(
        "zlib",
        "*.c",
        'CFLAGS="-g -O0" LDFLAGS=-Wl,--verbose ./configure',
        "make static shared",
        "make check",
        "example",
        C_FUNCTION,
        C_EDITS,
    ),
    "c++": Project(
        "ninja-build",
        "src/*.cc",
        "cmake -G Ninja -B out -DCMAKE_BUILD_TYPE=Debug -DCMAKE_EXE_LINKER_FLAGS=-Wl,--verbose",
        "ninja -C out ninja ninja_test",
        "cd out && ./ninja_test --gtest_filter=-SubprocessTest.*",  # those send signals, and are slow
        "out/ninja_test",
        C_FUNCTION,
        CXX_EDITS,
        arguments="--gtest_filter=-SubprocessTest.*",
        includes_first=True,
    ),
    "rust": Project(
        "librust-semver-dev",
        "src/*.rs",
        "chmod +x linker; rm -f Cargo.lock",
        f"{CARGO} --no-run; status=$?; cat links.log; rm links.log; exit $status",
        CARGO,
        "target/debug/deps/test_version_req-????????????????",
        RUST_FUNCTION,
        RUST_EDITS,
        files={"linker": RUST_LINKER, "Cargo.toml": MANIFEST},
    ),
}
