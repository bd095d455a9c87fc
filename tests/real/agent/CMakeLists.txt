# A stand-in for rocr-debug-agent, with the same options and dependencies.
cmake_minimum_required(VERSION 3.21)
project(rocm-debug-agent VERSION 2.0.0 LANGUAGES C CXX)
include(GNUInstallDirs)

option(ENABLE_TESTS "Build the tests, which need a HIP compiler" ON)

find_package(amd-dbgapi REQUIRED CONFIG)
find_path(HSA_INCLUDE_DIR hsa/hsa.h REQUIRED)
foreach(name hsa-runtime64 elf dw)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  list(APPEND libraries ${${name}_LIBRARY})
endforeach()

add_library(rocm-debug-agent SHARED agent.cpp)
set_target_properties(rocm-debug-agent PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 2)
target_include_directories(rocm-debug-agent PRIVATE ${HSA_INCLUDE_DIR})
target_link_libraries(rocm-debug-agent PRIVATE amd-dbgapi ${libraries})
target_compile_options(rocm-debug-agent PRIVATE -Werror -Wall)
target_link_options(rocm-debug-agent PRIVATE -Wl,--no-undefined)
install(TARGETS rocm-debug-agent)

if(ENABLE_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
