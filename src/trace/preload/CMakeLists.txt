# The library that `gpupath trace` preloads. It goes into every process of any program, so it needs nothing but libc:
# a C++ runtime could clash with the program's own.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
function(gpupath_preload_library target folder)
  add_library(${target} MODULE ${sources})
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/layers/trace ${PROJECT_BINARY_DIR}/layers/nvidia)
  target_compile_options(${target} PRIVATE -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-lto
                                           -U_GLIBCXX_ASSERTIONS -U_FILE_OFFSET_BITS)
  target_link_libraries(${target} PRIVATE gpupath_cuda_headers ${CMAKE_DL_LIBS} Threads::Threads)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME gpupath-trace LIBRARY_OUTPUT_DIRECTORY ${folder}
                                             LINK_OPTIONS "LINKER:--as-needed;LINKER:-Bsymbolic")
endfunction()

gpupath_preload_library(gpupath_preload ${PROJECT_BINARY_DIR})
target_compile_options(gpupath_preload PRIVATE -fno-sanitize=all)
target_link_options(gpupath_preload PRIVATE LINKER:--no-undefined)
install(TARGETS gpupath_preload DESTINATION libexec/gpupath)

# A second copy is checked by the sanitizers, and loads only into a program that has their runtime. The hooks that
# the runtime itself calls as it starts cannot be checked.
if(GPUPATH_SANITIZE)
  gpupath_preload_library(gpupath_preload_sanitized ${PROJECT_BINARY_DIR}/sanitized)
  target_compile_options(gpupath_preload_sanitized PRIVATE -fno-sanitize=vptr)
  set_source_files_properties(early.cpp lookup.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()
