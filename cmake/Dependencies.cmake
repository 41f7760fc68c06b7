# Third-party libraries. scripts/packages/ names the Debian and Ubuntu packages that provide them.
find_package(Threads REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(simdjson REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(Iconv REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.4)
pkg_check_modules(mount REQUIRED IMPORTED_TARGET mount)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

if(GPUPATH_PORTABLE)
  set(GPUPATH_FMT fmt::fmt-header-only)
  # Not for libgpupath, whose exceptions and error categories must be its user's own.
  set(GPUPATH_OWN_RUNTIME -static-libstdc++ CACHE STRING "How the program and the Python module link the C++ runtime")
else()
  set(GPUPATH_FMT fmt::fmt)
endif()
