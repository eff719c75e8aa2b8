static volatile int seen, sender, ticks;
static sigjmp_buf back;
static void note(int number, siginfo_t *info, void *context) {
    struct stat s;
    int saved = errno;
    stat(".", &s);
    errno = saved;
    seen = number;
    sender = info->si_pid;
    ticks += number == SIGALRM;
}
static void leave(int number) { siglongjmp(back, 1); }

int main(int argc, char **argv) {
    struct sigaction action = {.sa_sigaction = note, .sa_flags = SA_SIGINFO}, old;
    sigset_t set, now;
    sigaction(SIGUSR1, &action, 0);
    sigaction(SIGALRM, &action, 0);
    sigaction(SIGUSR1, 0, &old);
    raise(SIGUSR1);
    printf("%d %d\n", seen == SIGUSR1, old.sa_sigaction == note);
    seen = 0;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, 0);
    kill(getpid(), SIGUSR1);
    sigpending(&now);
    printf("%d %d\n", seen, sigismember(&now, SIGUSR1));
    sigprocmask(SIG_UNBLOCK, &set, 0);
    printf("%d %d\n", seen == SIGUSR1, sender == getpid());
    struct itimerval often = {{0, 500}, {0, 500}}, never = {0};
    setitimer(ITIMER_REAL, &often, 0);
    struct stat s;
    while (ticks < 100) {
        stat(".", &s);
        for (volatile int i = 0; i < 1000; i++);
    }
    printf("%d ", pause());
    printf("%d\n", errno == EINTR);
    setitimer(ITIMER_REAL, &never, 0);
    signal(SIGUSR2, leave);
    for (volatile int i = 0; i < 3; i++)
        if (!sigsetjmp(back, 1)) raise(SIGUSR2);
        else printf("back %d\n", i);
    volatile int turns = 0;
    jmp_buf plain;
    int got = setjmp(plain);
    printf("%d\n", got);
    if (turns++ < 2) longjmp(plain, turns * 5 - 5);
    fflush(0);
    int status;
    if (!fork()) {
        signal(SIGUSR1, SIG_DFL);
        raise(SIGUSR1);
    }
    wait(&status);
    printf("%d\n", WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1);
    printf("%d\n", signal(SIGPIPE, SIG_IGN) == SIG_DFL);
}
