static void listed(const char *format, ...) {
    va_list a;
    va_start(a, format);
    vprintf(format, a);
    va_end(a);
}

int main(int argc, char **argv) {
    char text[200], word[9], *made;
    int n;
    double d;
    long double wide;
    printf("%d %ld %s %c %f %g %e %d %d %d %d %5.2f %*d %lld %zu\n", 1, -2L, "s", 'c', 1.5, 2.5, 3.5, 4, 5, 6,
           7, 8.5, 3, 9, 1LL << 40, sizeof n);
    printf("%f %f %f %f %f %f %f %f %f %f %Lf %%Lf %.2Lg\n", 0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10.25L,
           0.5L);
    printf("%d ", snprintf(text, 5, "%s-%d", "long", 12345));
    puts(text);
    printf("%d ", sscanf("12 3.5 word 0.25", "%d %lf %8s %Lf", &n, &d, word, &wide));
    printf("%d %g %s %Lg\n", n, d, word, wide);
    asprintf(&made, "%s %x", "hex", 255);
    puts(made);
    listed("%d %s %.1f\n", 1, "two", 3.0);
    wchar_t letters[40];
    swprintf(letters, 40, L"%d %ls %.1Lf", 5, L"wide", 2.5L);
    printf("%ls\n", letters);
    printf("%g %Lg %g %ld\n", strtod("1e3", 0), strtold("0.5", 0), strtof("2.5", 0), strtol("-7f", 0, 16));
    errno = 0;
    strtol("99999999999999999999", 0, 10);
    printf("%d\n", errno == ERANGE);
}
