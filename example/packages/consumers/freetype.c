#include <ft2build.h>
#include FT_FREETYPE_H
#include FT_MODULE_H

int main(void) {
  FT_Library library;
  return FT_Init_FreeType(&library) || !FT_Get_Module(library, "truetype");
}
