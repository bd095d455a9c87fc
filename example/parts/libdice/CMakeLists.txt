cmake_minimum_required(VERSION 3.16)
project(dice VERSION 1.0 LANGUAGES C)

set(DICE_SIDES 6 CACHE STRING "How many sides a die has")

add_library(dice SHARED dice.c)
target_compile_definitions(dice PRIVATE SIDES=${DICE_SIDES})
set_target_properties(dice PROPERTIES SOVERSION 1 WINDOWS_EXPORT_ALL_SYMBOLS ON)
configure_file(dice.pc.in dice.pc @ONLY)

install(TARGETS dice LIBRARY DESTINATION lib)
install(FILES dice.h DESTINATION include)
install(FILES ${PROJECT_BINARY_DIR}/dice.pc DESTINATION lib/pkgconfig)
