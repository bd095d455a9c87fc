#include <curses.h>

int main(void) {
  return !newterm("vt100", fopen("/dev/null", "w"), stdin) || mvaddstr(1, 2, "hi") == ERR || mvinch(1, 3) != 'i';
}
