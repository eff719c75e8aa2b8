// Input for the compiler that the clang link yields, which knows no header folders. Prints 168.
int printf(const char *format, ...);

static char composite[1000];

int main(void) {
  int count = 0;
  for (int n = 2; n < 1000; n++) {
    if (composite[n])
      continue;
    count++;
    for (int multiple = n * n; multiple < 1000; multiple += n)
      composite[multiple] = 1;
  }
  printf("%d\n", count);
  return 0;
}
