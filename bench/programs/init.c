/* The first process of the test kernel: it loads a module, and calls into the vDSO. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

int main(void) {
    if (syscall(SYS_finit_module, open("/greeting.ko", O_RDONLY), "", 0))
        perror("finit_module");

    /* This kernel has no system call for a coarse clock, so only the vDSO can answer. */
    struct timespec now = {0};
    if (getauxval(AT_SYSINFO_EHDR) && !clock_gettime(CLOCK_REALTIME_COARSE, &now) && now.tv_sec > 0)
        puts("the vDSO tells the time");
    fflush(stdout);
    return tcdrain(STDOUT_FILENO);
}
