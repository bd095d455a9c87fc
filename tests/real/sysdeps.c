#include <stdio.h>

#include <bzlib.h>
#include <elfutils/libdw.h>
#include <expat.h>
#include <fcntl.h>
#include <lzma.h>
#include <mpfr.h>
#include <ncursesw/curses.h>
#include <term.h>
#include <zlib.h>
#include <zstd.h>

static void on_element(void *data, const char *name, const char **attributes) {
  (void)data, (void)attributes;
  puts(name);
}

int main(void) {
  mpz_t power;
  mpz_init(power);
  mpz_ui_pow_ui(power, 2, 100);
  gmp_printf("%Zd\n", power);
  mpfr_t pi;
  mpfr_init(pi);
  mpfr_const_pi(pi, MPFR_RNDN);
  mpfr_printf("%.5Rf\n", pi);

  XML_Parser parser = XML_ParserCreate(NULL);
  XML_SetStartElementHandler(parser, on_element);
  XML_Parse(parser, "<element/>", 10, 1);

  setupterm("x-only-ours", 1, NULL);
  printf("%d\n", tigetnum("colors"));

  unsigned char text[] = "abc";
  char packed[256];
  unsigned size = sizeof packed;
  printf("%lx %x\n", crc32(0, text, 3), lzma_crc32(text, 3, 0));
  printf("%d %d\n", !ZSTD_isError(ZSTD_compress(packed, size, text, 3, 1)),
         BZ2_bzBuffToBuffCompress(packed, &(unsigned){size}, (char *)text, 3, 1, 0, 0) == BZ_OK);

  Dwarf_Die unit;
  Dwarf_CU *next;
  dwarf_get_units(dwarf_begin(open("use", O_RDONLY), DWARF_C_READ), NULL, &next, NULL, NULL, &unit, NULL);
  puts(dwarf_diename(&unit));
}
