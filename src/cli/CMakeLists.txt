# Each commands/NAME.cpp defines make_NAME(), and becomes the command NAME.
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/commands commands/*.cpp)
list(TRANSFORM commands REPLACE "(.*)\\.cpp" "GPUPATH_COMMAND(\\1)\n")
string(JOIN "" commands ${commands})
file(CONFIGURE OUTPUT generated/commands.inc CONTENT "${commands}")

set(layers base model nvidia io checkpoint collective import judge live cluster trace render toolchain)
list(TRANSFORM layers PREPEND gpupath_)
gpupath_layer(cli OPTIMIZE 1 LINKS ${layers} CLI11::CLI11 EXCLUDE "^main.cpp$" "^mpi/")
target_include_directories(gpupath_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_compile_definitions(gpupath_cli PUBLIC GPUPATH_VERSION="${PROJECT_VERSION}")

add_executable(gpupath_program main.cpp)
target_link_libraries(gpupath_program PRIVATE gpupath_cli)
set_target_properties(gpupath_program PROPERTIES OUTPUT_NAME gpupath RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS gpupath_program)

add_subdirectory(mpi)
