#include <uthash.h>

struct item {
  int id;
  UT_hash_handle hh;
};

int main(void) {
  struct item one = {.id = 42}, *table = NULL, *found;
  int id = 42;
  HASH_ADD_INT(table, id, &one);
  HASH_FIND_INT(table, &id, found);
  return found != &one;
}
