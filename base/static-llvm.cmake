# Makes comgr link LLVM's static libraries, as AMD's own builds do. Nothing of the toolchain then ships, and a debugged
# program that has loaded another libLLVM is not disturbed.

# LLVM's package asks for these by target names that only some hosts define.
foreach(package zstd LibXml2 FFI LibEdit)
  set(CMAKE_DISABLE_FIND_PACKAGE_${package} ON)
endforeach()
add_library(zstd::libzstd_shared INTERFACE IMPORTED)
set_target_properties(zstd::libzstd_shared PROPERTIES INTERFACE_LINK_LIBRARIES "-lzstd")
find_package(LLVM REQUIRED CONFIG)

# clang, lld and comgr all name the target LLVM, so it becomes a linker script that stands for the archives.
file(GLOB archives "${LLVM_LIBRARY_DIR}/libLLVM*.a")
list(JOIN archives "\" \"" archives)
set(script "${CMAKE_BINARY_DIR}/static-llvm/libLLVM.so")
file(WRITE "${script}" "GROUP(\"${archives}\" -lz -lzstd)\n")
set_target_properties(LLVM PROPERTIES IMPORTED_LOCATION_RELEASE "${script}")
