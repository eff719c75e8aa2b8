#include <stdio.h>

int main(void) {
  puts("Hello from a program linked by Ligate");
  return 0;
}
