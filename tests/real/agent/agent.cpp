// Calls each library that the real agent links. None of the calls needs a GPU.
#include <amd-dbgapi/amd-dbgapi.h>
#include <cstdio>
#include <elfutils/libdw.h>
#include <hsa/hsa.h>
#include <libelf.h>

extern "C" void describe() {
  uint32_t major, minor, patch;
  amd_dbgapi_get_version(&major, &minor, &patch);
  const char *status = "no text";
  hsa_status_string(HSA_STATUS_SUCCESS, &status);
  std::printf("dbgapi %u.%u, elf %u, dwarf %d, %s\n", major, minor, elf_version(EV_CURRENT), dwarf_errno(), status);
}

// What the HSA runtime calls in each library of HSA_TOOLS_LIB.
extern "C" bool OnLoad(void *, uint64_t, uint64_t, const char *const *) {
  describe();
  return true;
}
