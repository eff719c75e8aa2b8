"""Programs in other languages, and instrumented ones, bring their own run-time libraries and sections."""

import json
import re

import pytest

pytestmark = pytest.mark.ligate_only


def write_workspace(toolchain):
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'.format
    toolchain.write("Cargo.toml", package("app") + '[dependencies]\nseven = { path = "seven" }\n[workspace]')
    toolchain.write("build.rs", 'fn main() { println!("cargo:rustc-env=BUILT=yes"); }')
    toolchain.write(
        "src/main.rs",
        """
        fn main() { println!("{} {} {}", seven::seven!(), env!("BUILT"), cfg!(users_flag)); }
        #[test] fn expands() { assert_eq!(seven::seven!(), 7); }
        #[test] #[should_panic] fn unwinds() { panic!(); }
        """,
    )
    toolchain.write("seven/Cargo.toml", package("seven") + "[lib]\nproc-macro = true")
    toolchain.write(
        "seven/src/lib.rs",
        """
        use proc_macro::TokenStream;
        #[proc_macro] pub fn seven(_: TokenStream) -> TokenStream { "7".parse().unwrap() }
        """,
    )
    # Setting RUSTFLAGS would silence this.
    toolchain.write(".cargo/config.toml", '[build]\nrustflags = ["--cfg", "users_flag"]')


def test_cargo_links_a_binary_a_build_script_a_proc_macro_and_a_test_harness(toolchain, build, linked):
    write_workspace(toolchain)
    cargo = ("cargo", "--offline")
    log = build(*cargo, "build", "--all-targets", "--message-format=json", CARGO_TARGET_DIR="target").stdout
    files = [name for line in log.splitlines() for name in json.loads(line).get("filenames", ())]
    assert len([linked(name) for name in files]) == 4
    assert linked("target/debug/app").output() == "7 yes true\n"
    (harness,) = (name for name in files if "/deps/app-" in name)
    assert "2 passed; 0 failed" in linked(harness).output()


@pytest.mark.parametrize("driver", ["cc", "clang-19"])
def test_rust_cdylib_exports_only_its_c_interface(toolchain, build, linked, driver):
    source = """
        #[no_mangle]
        pub extern "C" fn seven() -> i32 { std::thread::spawn(|| 7).join().unwrap() }
    """
    build("rustc", "--crate-type=cdylib", f"-Clinker={driver}", toolchain.write("seven.rs", source))
    library = linked("libseven.so")
    assert "seven" in library.exports
    assert not [name for name in library.exports if name.startswith(("_ZN", "_R"))]
    program = toolchain.link(toolchain.c("int seven(void); int main() { return seven(); }"), "./libseven.so")
    assert program.run().status == 7


@pytest.mark.parametrize("options", [[], ["-buildmode=pie"]], ids=["exe", "pie"])
def test_go_calls_c_and_is_called_back(toolchain, build, linked, options, request):
    toolchain.write("go.mod", "module app\n")
    toolchain.write("twice.c", "int three(void); __thread int two = 2; int twice() { return two * three(); }")
    toolchain.write(
        "main.go",
        """
        package main

        // int twice(void);
        import "C"

        //export three
        func three() C.int { return 3 }

        func main() {
            result := make(chan C.int)
            go func() { result <- C.twice() }()
            println(<-result)
        }
        """,
    )
    # Compiling Go's run-time library is slow, so it is kept between runs.
    cache = str(request.config.cache.mkdir("go"))
    build("go", "build", "-buildvcs=false", *options, "-o", "app", CGO_ENABLED="1", GOCACHE=cache)
    assert linked("app").run().check().stderr == "6\n"


@pytest.mark.parametrize("options", [[], ["-static"]], ids=["dynamic", "static"])
def test_fortran_files_share_a_common_block(toolchain, build, linked, options):
    block = "integer :: n\ncommon /shared/ n\n"
    main = toolchain.write("main.f90", f"program main\n{block}n = 6\ncall bump\nprint '(i0)', n\nend\n")
    bump = toolchain.write("bump.f90", f"subroutine bump\n{block}n = n + 1\nend\n")
    build("gfortran", *options, main, bump)
    assert linked("a.out").output() == "7\n"


def test_openmp_threads_have_private_data_and_share_a_named_lock(toolchain, build, linked):
    source = """
        #include <omp.h>
        int own = 10, total;
        #pragma omp threadprivate(own)
        int main() {
            #pragma omp parallel num_threads(4)
            {
                own += omp_get_thread_num();
                #pragma omp barrier
                #pragma omp critical(sum)
                total += own;
            }
            return total;
        }
    """
    build("gcc", "-fopenmp", toolchain.write("main.c", source))
    assert linked("a.out").run().status == 46


both_drivers = pytest.mark.parametrize("driver", ["gcc", "clang-19"])


@both_drivers
def test_address_sanitizer_reports_only_the_overflow(toolchain, build, linked, driver):
    source = "int table[4];\nint main(int count, char **words) { return table[count + 2]; }"
    build(driver, "-g", "-fsanitize=address", "-Wl,--gc-sections", toolchain.write("main.c", source))
    program = linked("a.out")
    assert program.output(ASAN_OPTIONS="detect_leaks=0") == ""
    report = program.run("overflow").stderr
    assert "global-buffer-overflow" in report
    assert re.search(r"in main \S*main\.c:2", report)


@both_drivers
def test_thread_sanitizer_reports_a_race(toolchain, build, linked, driver):
    source = """
        #include <pthread.h>
        int shared, done;
        void *work(void *unused) { shared = 1; __atomic_store_n(&done, 1, __ATOMIC_RELAXED); return 0; }
        int main() {
            pthread_t thread;
            pthread_create(&thread, 0, work, 0);
            while (!__atomic_load_n(&done, __ATOMIC_RELAXED)) {}
            shared = 2;
            return pthread_join(thread, 0);
        }
    """
    build(driver, "-g", "-fsanitize=thread", toolchain.write("main.c", source))
    report = linked("a.out").run().stderr
    assert "ThreadSanitizer: data race" in report
    assert "global 'shared'" in report


COUNTED = "int step(int n) { return n + 1; }\nint main() { return step(step(step(-3))); }\n"


def test_gcov_counts_calls(toolchain, build, linked):
    build("gcc", "--coverage", toolchain.write("main.c", COUNTED), "-o", "main")
    linked("main").run().check()
    assert re.search(r" 3: +1:int step", toolchain.run("gcov", "--stdout", "main.c").check().stdout)


def test_llvm_cov_counts_calls(toolchain, build, linked):
    options = ("-fprofile-instr-generate", "-fcoverage-mapping", "-Wl,--gc-sections")
    build("clang-19", *options, toolchain.write("main.c", COUNTED))
    linked("a.out").run().check()
    toolchain.run("llvm-profdata-19", "merge", "default.profraw", "-o", "counts").check()
    listing = toolchain.run("llvm-cov-19", "show", "a.out", "-instr-profile=counts").check().stdout
    assert re.search(r"1\| +3\|int step", listing)
