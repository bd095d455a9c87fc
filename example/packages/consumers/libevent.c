#include <event2/event.h>

static void fire(evutil_socket_t socket, short what, void *fired) { *(int *)fired = 1; }

int main(void) {
  int fired = 0;
  struct event_base *base = event_base_new();
  event_base_once(base, -1, EV_TIMEOUT, fire, &fired, NULL);
  event_base_dispatch(base);
  return !fired;
}
