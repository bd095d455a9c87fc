#include <cjson/cJSON.h>

int main(void) {
  return cJSON_GetArraySize(cJSON_Parse("[1, 2, 3]")) != 3;
}
