#include <json-c/json.h>

int main(void) {
  return json_object_array_length(json_tokener_parse("[1, 2, 3]")) != 3;
}
