"""<dlfcn.h> and <mach-o/dyld.h>."""

from mac_toolchain import both_architectures, every_format, opcodes_only

from dyld.programs import c, main, output

COUNTER = c("""
    static int count;
    int next(void) { return ++count; }
    __attribute__((constructor)) static void begin(void) { printf("+ "); }
    __attribute__((destructor)) static void end(void) { printf("- "); }
""")
CALL = "#define CALL(handle, name) ((int (*)(void))dlsym(handle, name))()\n"


@every_format
def test_library_stays_until_its_last_close_and_then_starts_afresh(mac):
    mac.library(COUNTER, name="libn.dylib")
    body = """
        printf("%d ", dlopen("libn.dylib", RTLD_NOLOAD) != 0);
        void *first = dlopen("libn.dylib", RTLD_LAZY), *second = dlopen("@loader_path/libn.dylib", RTLD_NOW);
        printf("%d %d ", first == second, CALL(first, "next"));
        dlclose(first);
        printf("%d ", CALL(second, "next"));
        dlclose(second);
        printf("%d ", dlclose(second));
        void *kept = dlopen("libn.dylib", RTLD_NODELETE);
        dlclose(kept);
        printf("%d ", CALL(RTLD_DEFAULT, "next"));
    """
    assert output(mac.link(mac.c(main(body, CALL)))) == "0 + 1 1 2 - -1 + 1 - "


@both_architectures
def test_scopes(mac):
    source = "int name(void) {{ return {0}; }} int only{0}(void) {{ return {0}; }}"
    linked = mac.library(source.format(2))
    below = mac.library(source.format(4))
    mac.library(source.format(3), below, name="libopened.dylib")
    body = """
        void *local = dlopen("libopened.dylib", RTLD_LOCAL);
        printf("%d %d %d %d ", CALL(RTLD_DEFAULT, "name"), CALL(RTLD_NEXT, "name"), CALL(local, "name"),
            CALL(local, "only4"));
        printf("%d %d ", !dlsym(RTLD_DEFAULT, "only3"), !dlsym(RTLD_MAIN_ONLY, "only2"));
        printf("%d ", !dlsym(dlopen("libopened.dylib", RTLD_FIRST), "only4"));
        printf("%d %d", CALL(dlopen(0, 0), "only3"), dlsym(RTLD_DEFAULT, "strlen") == strlen);
    """
    program = mac.link(mac.c(main(body, CALL + "int name(void) { return 1; }")), linked)
    assert output(program) == "1 2 3 4 1 1 1 3 1"


def test_failure_is_reported_once_and_leaves_nothing_loaded(mac):
    lost = mac.library("int lost;")
    mac.library(COUNTER + "extern int lost; int *use = &lost;", lost, name="libn.dylib")
    mac.library("int other;", name=lost.path.name)
    body = """
        printf("%d %s\\n", !dlopen("libn.dylib", RTLD_NOW), "");
        puts(dlerror());
        printf("%d %d\\n", !dlerror(), !dlsym(RTLD_DEFAULT, "next") && !dlsym(RTLD_DEFAULT, "other"));
        puts(dlerror());
        dlopen("/no/such.dylib", RTLD_NOW);
        puts(dlerror());
    """
    lines = output(mac.link(mac.c(main(body)))).splitlines()
    assert lines[1].startswith("dlopen(libn.dylib, 0x0002): Symbol not found: _lost Referenced from: ")
    assert lines[2:] == [
        "1 1",
        "dlsym(RTLD_DEFAULT, other): symbol not found",
        "dlopen(/no/such.dylib, 0x0002): tried: '/no/such.dylib' (no such file)",
    ]


@both_architectures
def test_addresses_lead_to_images_symbols_and_sections(mac):
    library = mac.library("char table[100] = {1};", name="libt.dylib")
    before = """
        #include <mach-o/dyld.h>
        #include <mach-o/getsect.h>
        #include <mach-o/ldsyms.h>
        extern char table[];
        __attribute__((used, section("__DATA,__mine"))) static int mine[3] = {7};
        static void added(const struct mach_header *header, intptr_t slide) { printf("+"); }
    """
    body = """
        Dl_info info;
        dladdr(table + 50, &info);
        printf("%s %s %d %d\\n", info.dli_fname, info.dli_sname, info.dli_saddr == table,
            info.dli_fbase == _dyld_get_image_header(1));
        dladdr(added, &info);
        printf("%s %d\\n", info.dli_sname, dladdr(&info, &info));
        unsigned long size;
        int *found = (int *)getsectiondata(&_mh_execute_header, "__DATA", "__mine", &size);
        char path[1024];
        uint32_t room = sizeof path;
        _NSGetExecutablePath(path, &room);
        printf("%d %lu %d\\n", *found, size, !strcmp(path, _dyld_get_image_name(0)));
        _dyld_register_func_for_add_image(added);
        dlopen("libmore.dylib", 0);
    """
    mac.library("int more;", name="libmore.dylib")
    lines = output(mac.link(mac.c(main(body, before)), library)).splitlines()
    assert lines == [f"{library.path} table 1 1", "added 0", "7 12 1", "+++"]


@opcodes_only
def test_initializer_may_wait_for_a_thread_that_binds_lazily(mac):
    source = c("""
        static void *work(void *unused) { puts("worked"); return 0; }
        __attribute__((constructor)) static void begin(void) {
            pthread_t thread;
            pthread_create(&thread, 0, work, 0);
            pthread_join(thread, 0);
        }
    """)
    assert output(mac.link(mac.c(main("dlopen(argv[1], RTLD_LAZY);"))), mac.library(source)) == "worked\n"
