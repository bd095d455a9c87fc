#include <md5.h>
#include <string.h>

int main(void) {
  char digest[MD5_DIGEST_STRING_LENGTH];
  return strcmp(MD5Data((const uint8_t *)"abc", 3, digest), "900150983cd24fb0d6963f7d28e17f72") != 0;
}
