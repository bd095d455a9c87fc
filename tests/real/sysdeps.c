#include <stdio.h>

#include <amdgpu.h>
#include <bzlib.h>
#include <drm_fourcc.h>
#include <elfutils/libdw.h>
#include <expat.h>
#include <fcntl.h>
#include <lzma.h>
#include <mpfr.h>
#include <ncursesw/curses.h>
#include <numa.h>
#include <term.h>
#include <xf86drm.h>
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

  uint32_t major, minor;
  amdgpu_device_handle device;
  printf("%s %d\n", drmGetFormatModifierName(I915_FORMAT_MOD_X_TILED),
         amdgpu_device_initialize(open("use", O_RDONLY), &major, &minor, &device) < 0);
  printf("%u\n", numa_bitmask_weight(numa_bitmask_setall(numa_bitmask_alloc(5))));

  Dwarf_Die unit;
  Dwarf_CU *next;
  dwarf_get_units(dwarf_begin(open("use", O_RDONLY), DWARF_C_READ), NULL, &next, NULL, NULL, &unit, NULL);
  puts(dwarf_diename(&unit));
}
