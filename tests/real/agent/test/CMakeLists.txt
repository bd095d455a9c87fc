# A stand-in for the agent's tests, which are a project of their own.
cmake_minimum_required(VERSION 3.21)
project(rocm-debug-agent-test LANGUAGES C CXX)

option(ENABLE_TESTS "Let ctest run the tests" OFF)
option(ENABLE_UNIT_TESTS "Build the unit tests, which need GoogleTest" ON)
option(SPLIT_LAYOUT "Build and install as the agent did before April 2026; only the stand-in has this" OFF)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

if(SPLIT_LAYOUT)
  find_package(HIP REQUIRED MODULE)
  enable_language(HIP)
  set(CMAKE_HIP_ARCHITECTURES OFF)
  list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE offload)
  set_source_files_properties(kernel.cpp PROPERTIES HIP_SOURCE_PROPERTY_FORMAT 1)
  hip_add_executable(rocm-debug-agent-test kernel.cpp HIPCC_OPTIONS ${offload} CLANG_OPTIONS -ggdb)
  set(device_compiler ${HIP_HIPCC_EXECUTABLE} --genco)
  set(program_dir ${CMAKE_INSTALL_PREFIX}/bin)
  set(driver_dir ${CMAKE_INSTALL_PREFIX}/src/rocm-debug-agent-test)
else()
  enable_language(HIP)
  find_package(hip REQUIRED CONFIG)
  list(TRANSFORM CMAKE_HIP_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE offload)
  set_source_files_properties(kernel.cpp PROPERTIES LANGUAGE HIP)
  add_executable(rocm-debug-agent-test kernel.cpp)
  target_compile_options(rocm-debug-agent-test PRIVATE -ggdb)
  set(device_compiler ${CMAKE_HIP_COMPILER} -x hip --cuda-device-only)
  set(program_dir tests/rocm-debug-agent)
  set(driver_dir ${program_dir})
endif()
target_link_libraries(rocm-debug-agent-test ${CMAKE_DL_LIBS})

# A code object, compiled without CMake's flags.
add_custom_command(
  OUTPUT kernel.hipfb
  COMMAND ${device_compiler} ${offload} ${PROJECT_SOURCE_DIR}/kernel.cpp -o kernel.hipfb
  DEPENDS kernel.cpp)
add_custom_target(code-object ALL DEPENDS kernel.hipfb)

install(TARGETS rocm-debug-agent-test DESTINATION ${program_dir})
install(FILES ${PROJECT_BINARY_DIR}/kernel.hipfb DESTINATION ${program_dir})
install(FILES run-test.py kernel.cpp DESTINATION ${driver_dir})

if(ENABLE_TESTS)
  enable_testing()
  add_test(NAME waves COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/run-test.py ${PROJECT_BINARY_DIR})
endif()
if(ENABLE_UNIT_TESTS)
  find_package(GTest REQUIRED)
  if(NOT TARGET rocm-debug-agent)
    message(FATAL_ERROR "The unit tests are built only together with the library")
  endif()
endif()
