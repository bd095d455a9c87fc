/* Preloaded where a sealed build has no root of its own. The kernel and make start /bin/sh and others by their paths,
   so such a program of the host gives way to the toolchain's of that name before it does anything. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void give_way(int count, char **args, char **variables) {
  char path[PATH_MAX] = "";
  if (count < 1 || readlink("/proc/self/exe", path, sizeof path - 1) < 0) return;
  char *end = strrchr(path, '/');
  if (end) *end = 0;
  if (strcmp(path, "/bin") != 0 && strcmp(path, "/usr/bin") != 0) return;
  const char *name = strrchr(args[0], '/');
  if (snprintf(path, sizeof path, "%s/%s", TOOLS, name ? name + 1 : args[0]) >= (int)sizeof path) return;
  /* Python and GCC find their other parts from this. */
  char *typed = args[0];
  args[0] = path;
  execve(path, args, variables);
  args[0] = typed;
}
