#include <histedit.h>
#include <string.h>

int main(void) {
  int length;
  const char *line = el_gets(el_init("consumer", stdin, stdout, stderr), &length);
  return !line || strcmp(line, "hello\n");
}
