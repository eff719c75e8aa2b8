"""Where macOS's C library and the host's differ, a program gets macOS's behaviour."""

from mac_toolchain import both_architectures

from dyld.programs import main, output

HEADERS = "".join(f"#include <{name}.h>\n" for name in ("err", "libgen", "regex", "termios", "semaphore"))


def printed(mac, body, before=""):
    return output(mac.link(mac.c(main(body, HEADERS + before), "-w")))


@both_architectures
def test_conversions_that_only_macos_has(mac):
    body = r"""
        long number = -1; char text[80], set[9]; wchar_t wide[40]; time_t zero = 0;
        sscanf("77 D%ld", "%O %[%D]", &number, set);
        printf("%s %%D %d%% %4D %U %O DOU\n", set, 1, number, 1L << 40, 8L);
        strftime(text, 80, "%+|%v|%%v", gmtime(&zero)); puts(text);
        wcsftime(wide, 40, L"%v", gmtime(&zero)); printf("%ls ", wide);
        swprintf(wide, 40, L"%D", -5L); printf("%ls", wide);
    """
    assert printed(mac, body).splitlines() == [
        "D% %D 1%   63 1099511627776 10 DOU",
        "Thu Jan  1 00:00:00 GMT 1970| 1-Jan-1970|%v",
        " 1-Jan-1970 -5",
    ]


@both_architectures
def test_wide_and_narrow_calls_share_a_stream(mac):
    body = r"""
        setlocale(LC_ALL, "C.UTF-8");
        printf("a "); printf("%d ", wprintf(L"é%d%.1Lf ", 1, 2.5L)); putwchar(L'€'); fputws(L" b ", stdout);
        FILE *file = tmpfile(); wchar_t line[9];
        fwprintf(file, L"€x"); fputs("é\nz\xff", file); rewind(file);
        ungetwc(fgetwc(file), file); printf("%x ", fgetwc(file)); printf("%c ", getc(file));
        printf("%ls%d %d ", fgetws(line, 9, file), fwide(file, 0), fwide(stdout, 0));
        fgetwc(file); printf("%d ", fgetwc(file)); printf("%d ", errno == EILSEQ);
        printf("%d ", fgetws(line, 9, file) == 0); printf("%d", feof_unlocked(file));
    """
    assert printed(mac, body) == "a é12.5 6 € b 20ac x é\n1 -1 -1 1 1 1"


@both_architectures
def test_parts_of_paths_leave_their_argument_alone(mac):
    body = r"""
        char *paths[] = {"/usr/lib/", "usr", "/", "", "//a", "a//b", 0};
        for (int i = 0; i < 7; i++) printf("%s,%s ", dirname(paths[i]), basename(paths[i]));
    """
    assert printed(mac, body) == "/usr,lib .,usr /,/ .,. /,a a,b .,. "


@both_architectures
def test_template_has_any_number_of_xs(mac):
    body = r"""
        char few[] = "aXXX", many[] = "bXXXXXXXXXXXX.c", none[] = "c", folder[] = "dXX";
        printf("%d %d ", mkstemp(few) > 2, mkstemps(many, 2) > 2);
        printf("%d %s %d ", strncmp(many, "bXXXXXX", 7) != 0, many + 13, access(few, W_OK));
        mkstemp(none); printf("%d ", mkstemp(none)); printf("%d %d", errno == EEXIST, chdir(mkdtemp(folder)));
    """
    assert printed(mac, body) == "1 1 1 .c 0 -1 1 0"


def test_regular_expressions_have_none_of_the_hosts_escapes(mac):
    before = """
        static void try(char *pattern, int flags, char *text) {
            regex_t regex; printf("%d", !regcomp(&regex, pattern, flags) && !regexec(&regex, text, 0, 0, 0));
        }
    """
    body = r"""
        try("\\w", 0, "a"); try("\\w", 0, "w"); try("a\\|b", 0, "b"); try("a\\|b", REG_EXTENDED, "a|b");
        try("[[:<:]]b", 0, "ab"); try("[[:<:]]b", 0, "a b"); try("a.*", REG_NOSPEC, "ab");
        try("a.*", REG_NOSPEC, "a.*"); try("\\\\w", 0, "\\w");
    """
    assert printed(mac, body, before) == "010101011"


@both_architectures
def test_calls_from_bsd(mac):
    before = """
        static int by_first(const void *a, const void *b) { return *(char *)a - *(char *)b; }
        static void last(void) { printf("quick"); fflush(stdout); }
    """
    body = r"""
        const char *why; char pairs[] = "b1a2b0a1", name[128]; size_t size; int primary, replica;
        printf("%lld ", strtonum("-12", -20, 5, &why)); strtonum("9", 0, 5, &why); printf("%s ", why);
        printf("%lld ", strtonum("1x", 0, 5, &why)); printf("%s ", why);
        mergesort(pairs, 4, 2, by_first); printf("%s %d ", pairs, timingsafe_bcmp("ab", "ac", 2));
        FILE *file = fmemopen("one\ntwo", 7, "r");
        for (char *line; (line = fgetln(file, &size));) printf("%zu%c ", size, *line);
        printf("%s %s ", sys_signame[SIGUSR1], sys_errlist[ENOENT]);
        openpty(&primary, &replica, name, 0, 0); printf("%d ", !strcmp(name, ttyname(replica)));
        warnc(EAGAIN, "%d", 1); psignal(SIGBUS, "2"); fflush(stdout);
        if (!fork()) execle("/bin/sh", "sh", "-c", "printf $A$2", "0", "1", "2", NULL, (char *[]){"A=a", 0});
        wait3(0, 0, 0); at_quick_exit(last); quick_exit(4);
    """
    before += "int openpty(int *, int *, char *, void *, void *);"
    before += "int at_quick_exit(void (*)(void)); void quick_exit(int);"
    result = mac.link(mac.c(main(body, HEADERS + before), "-w"), name="p").run()
    assert (
        result.stdout == "-12 too large 0 invalid a2a1b1b0 1 4o 3t usr1 No such file or directory 1 a2quick"
    )
    assert (result.status, result.stderr) == (4, "p: 1: Resource temporarily unavailable\n2: Bus error\n")


@both_architectures
def test_semaphores_have_names(mac):
    body = r"""
        char name[40]; sem_t unnamed; sprintf(name, "/ligate-test-%d", getpid());
        printf("%d ", sem_open(name, 0) == SEM_FAILED);
        sem_t *one = sem_open(name, O_CREAT | O_EXCL, 0600, 1); sem_unlink(name);
        printf("%d ", sem_wait(one)); printf("%d ", sem_trywait(one)); printf("%d ", errno == EAGAIN);
        printf("%d ", sem_init(&unnamed, 0, 1)); printf("%d ", errno == ENOSYS);
        int shared = shm_open(name, O_CREAT | O_RDWR, 0600); shm_unlink(name);
        printf("%d", ftruncate(shared, 8));
    """
    assert printed(mac, body) == "1 0 -1 1 -1 1 0"
