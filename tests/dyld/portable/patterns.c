#include <ftw.h>
#include <glob.h>
#include <regex.h>

static int visible(const struct dirent *entry) { return entry->d_name[0] != '.'; }

static int wipe(const char *path, const struct stat *status, int kind, struct FTW *place) {
    if (kind == FTW_DP || !strcmp(path + place->base, "b.c"))
        printf("%s %d %d %d\n", path, place->level, kind == FTW_DP ? S_ISDIR(status->st_mode) : (int)status->st_size,
               status->st_mtime > 1000000000);
    return remove(path);
}

static int complain(const char *path, int number) { return printf("%s %d\n", path, number == ELOOP); }

int main(void) {
    regex_t regex;
    regmatch_t found[4];
    char text[80];
    printf("%d ", regcomp(&regex, "^([a-z]+)-(x)?[[:digit:]\\w]+$", REG_EXTENDED | REG_ICASE | REG_NEWLINE));
    printf("%zu %d:", regex.re_nsub, regexec(&regex, "no\nAb-12\\", 4, found, 0));
    for (int i = 0; i < 4; i++) printf(" %d,%d", (int)found[i].rm_so, (int)found[i].rm_eo);
    printf(" %d\n", regexec(&regex, "ab-1", 0, 0, REG_NOTBOL) == REG_NOMATCH);
    regfree(&regex);
    regcomp(&regex, "\\(b\\)\\1", REG_NOSUB);
    found[0].rm_so = 0, found[0].rm_eo = 2;
    printf("%d %d ", regexec(&regex, "abb", 1, found, REG_STARTEND), regexec(&regex, "abb", 4, found, 0));
    int error = regcomp(&regex, "a[", 0);
    printf("%d %d %d\n", (int)found[0].rm_eo, error == REG_EBRACK, regerror(error, &regex, text, sizeof text) > 1);

    mkdir("tree", 0700), mkdir("tree/in", 0700), symlink("loop", "tree/loop");
    close(creat("tree/a.c", 0600));
    write(creat("tree/in/b.c", 0600), "four", 4);
    glob_t paths = {.gl_offs = 1};
    glob("tree/{a,in/b}.c", GLOB_BRACE | GLOB_DOOFFS, 0, &paths);
    glob("tree/i*", GLOB_APPEND | GLOB_DOOFFS | GLOB_MARK, 0, &paths);
    for (int i = 0; i < paths.gl_pathc + 2; i++) puts(paths.gl_pathv[i] ?: "null");
    globfree(&paths);
    printf("%d\n", glob("tree/z*", 0, 0, &paths) == GLOB_NOMATCH);
    printf("%d\n", glob("tree/loop/*", 0, complain, &paths) == GLOB_ABORTED);

    struct dirent **entries;
    for (int i = 0, count = scandir("tree", &entries, visible, alphasort); i < count; i++)
        puts(entries[i]->d_name), free(entries[i]);
    printf("%d ", scandir("none", &entries, 0, 0));
    printf("%d\n", errno == ENOENT);
    printf("%d\n", nftw("tree", wipe, 4, FTW_DEPTH | FTW_PHYS));
}
