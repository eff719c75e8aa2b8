// A little of everything that an object can hold.
extern "C" int puts(const char *);
extern "C" int shared_data, shared_function(), member();
extern thread_local int shared_local;
thread_local int mine = 3;
static thread_local int zero;
const char *texts[] = {"text", "other text"};
int started = puts(texts[0]);
char buffer[100];
inline int next() { static int count; return ++count; }
struct Shape { virtual double area() { return 1.5; } } shape;
__attribute__((weak)) int missing();
int twin1(int x) { return x * 3; }
int twin2(int x) { return x * 3; }
extern "C" int value(int x) {
    try { puts("text"); } catch (int) { return 1; }
    switch (x) {
    case 1: return next();
    case 2: return mine + zero++ + shared_local;
    case 3: return shared_function() + shared_data;
    case 4: return missing ? missing() : member();
    case 5: return twin1(x) + twin2(x);
    }
#ifdef EDITED
    puts("more");
#endif
    return buffer[x];
}
void unusual() { __asm(".cfi_escape 0"); try { value(0); } catch (long) {} }
