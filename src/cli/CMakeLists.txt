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

# Looked up at each build, and in a file of its own, so that a new commit recompiles nothing else.
set(commit ${CMAKE_CURRENT_BINARY_DIR}/generated/commit.c)
add_custom_target(gpupath_commit BYPRODUCTS ${commit} VERBATIM COMMENT "Looking up the commit"
                  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit} -P ${PROJECT_SOURCE_DIR}/cmake/Commit.cmake)
target_sources(gpupath_cli PRIVATE ${commit})

add_executable(gpupath_program main.cpp)
target_link_libraries(gpupath_program PRIVATE gpupath_cli ${GPUPATH_OWN_RUNTIME})
set_target_properties(gpupath_program PROPERTIES OUTPUT_NAME gpupath RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS gpupath_program)

add_custom_command(OUTPUT gpupath.1 COMMAND gpupath_program man > gpupath.1 DEPENDS gpupath_program VERBATIM)
add_custom_target(gpupath_man ALL DEPENDS gpupath.1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpupath.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

add_subdirectory(mpi)
