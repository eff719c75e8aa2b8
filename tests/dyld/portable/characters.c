int main(int argc, char **argv) {
    for (int c = -1; c < 256; c++)
        printf("%d%d%d%d%d%d%d%d%d%d%d%d %d %d\n", !!isalnum(c), !!isalpha(c), !!isblank(c), !!iscntrl(c),
               !!isdigit(c), !!isgraph(c), !!islower(c), !!isprint(c), !!ispunct(c), !!isspace(c),
               !!isupper(c), !!isxdigit(c), tolower(c), toupper(c));
    printf("%s %s %d\n", setlocale(LC_ALL, 0), localeconv()->decimal_point, (int)MB_CUR_MAX);
    setlocale(LC_CTYPE, "C.UTF-8");
    wchar_t wide;
    mbstate_t state = {0};
    printf("%d ", (int)mbrtowc(&wide, "\xc3\xa9", 2, &state));
    printf("%d %d %d %d\n", wide, !!iswalpha(wide), towupper(wide), !!iswctype(wide, wctype("lower")));
    printf("%d ", (int)mbrtowc(&wide, "\xff", 1, &state));
    printf("%d\n", errno == EILSEQ);
}
