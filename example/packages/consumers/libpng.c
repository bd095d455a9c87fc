#include <png.h>

int main(void) {
  png_image image = {.version = PNG_IMAGE_VERSION};
  unsigned char pixel[3];
  if (!png_image_begin_read_from_file(&image, "pixel.png")) return 1;
  return !png_image_finish_read(&image, NULL, pixel, 0, NULL) || pixel[0] != 255 || pixel[1] != 0;
}
