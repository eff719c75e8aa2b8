#include <langinfo.h>
#include <sys/select.h>
#include <termios.h>

int main(void) {
    int primary = posix_openpt(O_RDWR | O_NOCTTY);
    grantpt(primary), unlockpt(primary);
    int replica = open(ptsname(primary), O_RDWR | O_NOCTTY);
    struct termios old, raw;
    char text[9] = "";
    printf("%d ", tcgetattr(replica, &old));
    printf("%d %d %d %d %d\n", !!(old.c_lflag & ICANON), (old.c_cflag & CSIZE) == CS8, old.c_cc[VINTR],
           old.c_cc[VEOL] == _POSIX_VDISABLE, cfgetospeed(&old) == B38400);
    raw = old;
    cfmakeraw(&raw);
    cfsetspeed(&raw, B9600);
    printf("%d ", tcsetattr(replica, TCSAFLUSH, &raw));
    write(primary, "\3\r", 2);
    fd_set ready;
    FD_ZERO(&ready);
    FD_SET(replica, &ready);
    printf("%d ", select(replica + 1, &ready, 0, 0, &(struct timeval){5}));
    read(replica, text, 1), read(replica, text + 1, 1);
    tcgetattr(replica, &raw);
    printf("%d %d %d %d %d\n", text[0], text[1], raw.c_cc[VMIN], raw.c_cc[VTIME], cfgetispeed(&raw) == B9600);
    tcsetattr(replica, TCSANOW, &old);
    tcgetattr(replica, &raw);
    printf("%d %d ", raw.c_lflag == old.c_lflag && raw.c_iflag == old.c_iflag, tcflush(replica, TCIOFLUSH));
    printf("%d ", tcgetattr(open("/dev/null", O_RDONLY), &raw));
    printf("%d %s %s\n", errno == ENOTTY, nl_langinfo(ABMON_12), nl_langinfo(DAY_2));
}
