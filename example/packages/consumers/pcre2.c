#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

int main(void) {
  int error;
  PCRE2_SIZE offset;
  pcre2_code *code = pcre2_compile((PCRE2_SPTR) "(?<=a)b+", PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);
  return pcre2_match(code, (PCRE2_SPTR) "abb", 3, 0, 0, pcre2_match_data_create(1, NULL), NULL) != 1;
}
