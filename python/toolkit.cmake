# Under pip, lets cmake/Cuda.cmake fall back on the NVIDIA packages in the build's environment. The machine's own
# toolkit comes first, since it suits the machine's driver.
set(packages "")
foreach(prefix IN LISTS CMAKE_PREFIX_PATH)
  file(GLOB found LIST_DIRECTORIES true ${prefix}/nvidia/*)
  list(APPEND packages ${found})
endforeach()
list(APPEND CMAKE_SYSTEM_PREFIX_PATH /usr/local/cuda ${packages})
