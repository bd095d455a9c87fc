# A stand-in for the agent's tests: a project of its own that finds HIP through FindHIP.cmake.
cmake_minimum_required(VERSION 3.16)
project(rocm-debug-agent-test LANGUAGES C CXX)

find_package(HIP REQUIRED MODULE)
list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE architectures)
add_custom_command(
  OUTPUT rocm-debug-agent-test
  COMMAND ${CMAKE_COMMAND} -E env HIP_PLATFORM=${HIP_PLATFORM}
          ${HIP_HIPCC_EXECUTABLE} ${architectures} ${PROJECT_SOURCE_DIR}/kernel.cpp -o rocm-debug-agent-test
  DEPENDS kernel.cpp)
add_custom_target(kernel ALL DEPENDS rocm-debug-agent-test)
install(PROGRAMS ${PROJECT_BINARY_DIR}/rocm-debug-agent-test DESTINATION .)
