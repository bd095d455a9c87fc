# Builds SOURCE against the TARGET of an installed PACKAGE.
cmake_minimum_required(VERSION 3.16)
project(consumer C CXX)
find_package(${PACKAGE} CONFIG REQUIRED)
add_executable(consumer ${SOURCE})
target_link_libraries(consumer ${TARGET})
