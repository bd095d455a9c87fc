#include <numa.h>

int main(void) {
  return numa_bitmask_weight(numa_bitmask_setall(numa_bitmask_alloc(5))) != 5 || numa_num_configured_cpus() < 1;
}
