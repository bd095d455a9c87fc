#include <bsd/stdlib.h>

int main(void) {
  return strtonum("42", 1, 100, NULL) != 42;
}
