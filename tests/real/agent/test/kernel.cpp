// A kernel that traps, which is what the agent reports on.
#include <hip/hip_runtime.h>

__global__ void trap() { __builtin_trap(); }

int main() {
  hipLaunchKernelGGL(trap, 1, 1, 0, 0);
  return hipDeviceSynchronize() != hipSuccess;
}
