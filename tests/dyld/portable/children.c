#include <spawn.h>

int main(int argc, char **argv) {
    if (argc > 1) {
        printf("%s %s %s\n", argv[0], argv[1], getenv("WORD"));
        return 5;
    }
    int status;
    pid_t child;
    setenv("WORD", "inherited", 1);
    if (!fork()) execl(argv[0], "renamed", "executed", (char *)0);
    wait(&status);
    printf("%d\n", WEXITSTATUS(status));
    fflush(0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, "spawned", O_CREAT | O_WRONLY | O_TRUNC, 0600);
    posix_spawn(&child, argv[0], &actions, 0, (char *[]){"again", "spawned", 0}, (char *[]){"WORD=given", 0});
    waitpid(child, &status, 0);
    printf("%d\n", posix_spawnp(&child, "no such", 0, 0, argv, 0) == ENOENT);
    fflush(0);
    execlp("cat", "cat", "spawned", (char *)0);
}
