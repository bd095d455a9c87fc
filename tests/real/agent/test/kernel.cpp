// Runs a kernel under the agent. Without a GPU it goes as far as loading the agent, and exits with 77.
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <hip/hip_runtime.h>

__global__ void idle() {}

int main() {
  int gpus = 0;
  if (hipGetDeviceCount(&gpus) == hipSuccess && gpus > 0) {
    hipLaunchKernelGGL(idle, 1, 1, 0, 0);
    return hipDeviceSynchronize() != hipSuccess;
  }
  // The HSA runtime gives up before it loads its tools, so that is done here.
  void *agent = dlopen(std::getenv("HSA_TOOLS_LIB"), RTLD_NOW);
  void *entry = agent ? dlsym(agent, "OnLoad") : nullptr;
  Dl_info runtime;
  if (!entry || !dladdr(dlsym(agent, "hsa_init"), &runtime)) {
    std::fprintf(stderr, "the agent failed to load: %s\n", dlerror());
    return 1;
  }
  std::printf("no GPU; the agent loaded on %s\n", realpath(runtime.dli_fname, nullptr));
  return 77;
}
