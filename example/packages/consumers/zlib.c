#include <zlib.h>

int main(void) {
  return crc32(0, (const Bytef *)"123456789", 9) != 0xcbf43926;
}
