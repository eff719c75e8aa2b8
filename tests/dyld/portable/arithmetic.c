static int compare(const void *a, const void *b) {
    char t[9];
    sprintf(t, "%d", *(int *)a);
    return atoi(t) - *(int *)b;
}

int main(int argc, char **argv) {
    volatile double x = 0.75;
    volatile float f = 0.5f;
    volatile __int128 big = (__int128)1 << 100;
    int exponent;
    printf("%.12g %.12g %.6g %.6g\n", sin(x) + cos(x), pow(x, 3.5) + atan2(x, 2), sinf(f) - cosf(f),
           (double)sqrtl(x));
    printf("%g %g %ld %g\n", frexp(x * 64, &exponent), ldexp(x, 4), lround(x), fmod(10, x));
    printf("%lld %lld %g\n", (long long)(big / 12345678901234567), (long long)(big % 1000003), (double)big);
    printf("%d %d %d\n", fpclassify(x) == FP_NORMAL, fpclassify(f * 1e-40f) == FP_SUBNORMAL,
           ldiv(17, 5).rem == 2);
    int numbers[1000], key = 500;
    for (int i = 0; i < 1000; i++) numbers[i] = i * 7919 % 1000;
    qsort(numbers, 1000, sizeof key, compare);
    printf("%d %d %d\n", numbers[0], numbers[999],
           (int)((int *)bsearch(&key, numbers, 1000, sizeof key, compare) - numbers));
    setenv("TZ", "EST5EDT", 1);
    tzset();
    time_t moment = 1700000000;
    struct tm parts;
    char text[60];
    strftime(text, 60, "%F %T %Z", localtime_r(&moment, &parts));
    printf("%s %ld\n", text, (long)mktime(&parts));
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct timeval then;
    gettimeofday(&then, 0);
    printf("%d %d\n", labs(now.tv_sec - then.tv_sec) < 300,
           clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0}));
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    printf("%d\n", limit.rlim_cur == sysconf(_SC_OPEN_MAX));
}
