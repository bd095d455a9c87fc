#include <drm_fourcc.h>
#include <string.h>
#include <xf86drm.h>

int main(void) {
  return strcmp(drmGetFormatModifierName(DRM_FORMAT_MOD_LINEAR), "LINEAR") != 0;
}
