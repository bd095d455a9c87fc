#include <stddef.h>
#include <attr/libattr.h>

int main(void) {
  /* Only the installed etc/xattr.conf says that this attribute holds permissions. */
  return attr_copy_action("system.nfs4acl", NULL) != ATTR_ACTION_PERMISSIONS;
}
