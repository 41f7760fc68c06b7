# Finds nvcc and NVIDIA's headers, and compiles kernels into the program. No NVIDIA library is linked.
set(GPUPATH_DEPS_DIR ${PROJECT_SOURCE_DIR}/.deps CACHE PATH "Where scripts/setup.sh keeps what the machine lacks")
set(downloaded ${GPUPATH_DEPS_DIR}/nvidia/nvidia/cu13)
option(GPUPATH_FETCH_NVIDIA "Take a missing compiler or header from NVIDIA's packages, into GPUPATH_DEPS_DIR" ON)

# Runs find_<kind>(variable file ...), and again after fetching `part` if the machine lacks it. Under FetchContent
# nobody has run scripts/setup.sh.
function(gpupath_find_nvidia part kind variable file)
  cmake_language(CALL find_${kind} ${variable} ${file} ${ARGN})
  if(NOT ${variable} AND GPUPATH_FETCH_NVIDIA)
    execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/fetch_nvidia.sh ${GPUPATH_DEPS_DIR} ${part})
    cmake_language(CALL find_${kind} ${variable} ${file} ${ARGN})
  endif()
  if(NOT ${variable})
    message(FATAL_ERROR "${file} was not found. Run ${PROJECT_SOURCE_DIR}/scripts/setup.sh, or set CUDAToolkit_ROOT to "
                        "a CUDA 12 or 13 toolkit that has it.")
  endif()
endfunction()

# scripts/setup.sh makes the link "cuda" only where the machine's own compiler does not suit, so that comes first.
find_program(GPUPATH_NVCC nvcc HINTS ${CUDAToolkit_ROOT} ${GPUPATH_DEPS_DIR}/cuda ENV CUDA_HOME PATHS /usr/local/cuda
             PATH_SUFFIXES bin)
gpupath_find_nvidia(cuda program GPUPATH_NVCC nvcc HINTS ${downloaded}/bin)
file(REAL_PATH ${GPUPATH_NVCC} toolkit)
cmake_path(GET toolkit PARENT_PATH toolkit)
cmake_path(GET toolkit PARENT_PATH toolkit)
file(GLOB toolkit_targets ${toolkit}/targets/*)
# A conda environment's GCC suits its nvcc, which the system's may not.
file(GLOB GPUPATH_KERNEL_FLAGS ${toolkit}/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-g++)
list(TRANSFORM GPUPATH_KERNEL_FLAGS PREPEND -ccbin=)

# The nvcc on PATH may be a script outside its toolkit, hence the last resort.
add_library(gpupath_cuda_headers INTERFACE)
foreach(header cuda nvml cufile nccl)
  string(TOUPPER GPUPATH_${header}_INCLUDE variable)
  gpupath_find_nvidia(${header} path ${variable} ${header}.h HINTS ${toolkit} ${toolkit_targets} ${downloaded}
                      ${GPUPATH_DEPS_DIR}/nvidia/nvidia/${header} PATHS /usr/local/cuda PATH_SUFFIXES include)
  target_include_directories(gpupath_cuda_headers SYSTEM INTERFACE ${${variable}})
endforeach()

set(architectures ${GPUPATH_CUDA_ARCHITECTURES})
if(NOT architectures)
  execute_process(COMMAND ${GPUPATH_NVCC} --list-gpu-code OUTPUT_VARIABLE listed COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" architectures "${listed}")
  # The kernels need the system-scope memory model, which came with Volta.
  list(FILTER architectures EXCLUDE REGEX "^[3-6][0-9]$")
endif()
list(SORT architectures COMPARE NATURAL)
list(TRANSFORM architectures REPLACE "(.+)" "-gencode=arch=compute_\\1,code=sm_\\1" OUTPUT_VARIABLE gencode)
list(GET architectures 0 oldest)
list(APPEND GPUPATH_KERNEL_FLAGS ${gencode} -gencode=arch=compute_${oldest},code=compute_${oldest})

# What a kernel that cannot load says of itself.
execute_process(COMMAND ${GPUPATH_NVCC} --version OUTPUT_VARIABLE release COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE ".*release ([0-9.]+).*" "\\1" release "${release}")
list(JOIN architectures ", sm_" listed)
set(GPUPATH_KERNELS "CUDA ${release} for sm_${listed}")

# gpupath_embed_kernels(layer source.cu symbol) adds `extern "C" const char symbol[]`: the source's fat binary.
function(gpupath_embed_kernels layer source symbol)
  set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.fatbin)
  set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
  add_custom_command(
    OUTPUT ${fatbin} DEPENDS ${source} DEPFILE ${fatbin}.d VERBATIM COMMENT "Compiling kernels ${source}"
    COMMAND ${GPUPATH_NVCC} --fatbin -std=c++17 -O3 -lineinfo --threads 0 -Wno-deprecated-gpu-targets ${GPUPATH_KERNEL_FLAGS}
            "$<$<BOOL:${GPUPATH_WERROR}>:-Werror=all-warnings>" -I${PROJECT_BINARY_DIR}/layers/${layer}
            -MD -MF ${fatbin}.d -o ${fatbin} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
    COMMAND_EXPAND_LISTS)
  file(CONFIGURE OUTPUT ${wrapper} CONTENT [[
__asm__(".section .rodata\n.balign 16\n.globl @symbol@\n.hidden @symbol@\n@symbol@:\n"
        ".incbin \"@fatbin@\"\n.previous\n");
]] @ONLY)
  set_source_files_properties(${wrapper} PROPERTIES OBJECT_DEPENDS ${fatbin})
  target_sources(gpupath_${layer} PRIVATE ${wrapper})
endfunction()
