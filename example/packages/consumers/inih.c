#include <ini.h>
#include <stdlib.h>

static int keep(void *answer, const char *section, const char *name, const char *value) {
  *(int *)answer = atoi(value);
  return 1;
}

int main(void) {
  int answer = 0;
  return ini_parse_string("[a]\nanswer = 42\n", keep, &answer) || answer != 42;
}
