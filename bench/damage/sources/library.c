int shared_data = 4, *pointers[] = {&shared_data, &shared_data + 1};
__thread int shared_local = 5;
int member(void);
__attribute__((weak)) int shared_weak(void) { return 1; }
static int (*own[])(void) = {shared_weak, member};
int shared_function(void) { return member() + shared_weak() + own[shared_data]() + shared_local; }
__attribute__((constructor)) static void early(void) { own[0] = 0; }
