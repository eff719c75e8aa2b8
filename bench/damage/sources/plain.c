// What C has and C++ lacks, in a program that needs no library.
int tentative[4];
static __thread int mine = 1;
const char *text = "text";
int value(int x) { return tentative[x] + mine++ + *text; }
__attribute__((constructor(200))) static void early(void) { tentative[1] = 2; }
#ifdef __ELF__
static void *choose(void) { return value; }
int chosen(int) __attribute__((ifunc("choose")));
__attribute__((section("listed"), retain, used)) static int entry = 5;
extern int __start_listed[];
int _start(void) { return chosen(*__start_listed); }
#else
int main(void) { return value(0); }
#endif
