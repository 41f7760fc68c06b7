#!/usr/bin/env bash
# Builds the wheel, the archive, the .deb and the RPM into dist/. They come from one tree, and need only the NVIDIA driver.
#   packaging/dist.sh [x86_64|aarch64]
set -euo pipefail
cd "$(dirname "$0")/.."
arch=${1:-$(uname -m)}
deps=$PWD/.deps
build=$PWD/build/dist-$arch
stage=$build/stage
# 3.12's module has the stable ABI, and so serves all later versions.
pythons=(3.10 3.11 3.12)

fetch_tools() {
  scripts/setup.sh dist
  # CUDA 12.9 is the one toolkit that covers Volta to Blackwell and suits 12.x drivers.
  scripts/fetch_nvidia.sh "$deps" cuda12
  [ -f "$deps/nvidia/nvidia/cu13/include/cufile.h" ] || scripts/fetch_nvidia.sh "$deps" cufile
  [ -f "$deps/nvidia/nvidia/nccl/include/nccl.h" ] || scripts/fetch_nvidia.sh "$deps" nccl
  scripts/fetch_conda.sh "$deps" dist-tools 'cmake>=4.3' ninja pkg-config patchelf rpm-tools
  for python in "${pythons[@]}"; do scripts/fetch_conda.sh "$deps" "python-$python" "python=$python"; done
  PATH=$deps/dist-tools/bin:$PATH
}

configure() {
  # shellcheck disable=SC2086
  cmake -S . -B "$build" -G Ninja "${toolchain[@]}" -DGPUPATH_NVCC="$deps/cuda12/bin/nvcc" -DGPUPATH_PORTABLE=ON \
    -DGPUPATH_TESTS=OFF -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON -DCMAKE_INSTALL_LIBDIR=lib -Dnanobind_ROOT="$nanobind/cmake" \
    -U 'Python_*' -U '_Python_*' -U 'NB_*' -DPython_EXECUTABLE="$deps/python-$1/bin/python3" ${CMAKE_FLAGS:-} >/dev/null
}

build_and_stage() {
  local python suffix
  rm -rf "$stage"
  for python in "${pythons[@]}"; do
    configure "$python"
    rm -f "$build"/python/gpupath/_native*.so
    cmake --build "$build" -j "$(nproc)"
    suffix=cpython-${python/./}-$arch-linux-gnu
    [ "$python" != "${pythons[-1]}" ] || suffix=abi3
    install -D "$build"/python/gpupath/_native*.so "$stage/modules/_native.$suffix.so"
  done
  cmake --install "$build" --prefix "$stage/tree" >/dev/null
}

# Copies what FILE needs beyond a bare system, with the licences, and what those need in turn.
bundle_libraries_of() {
  local name found
  for name in $(patchelf --print-needed "$1" | grep -vE '^(lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so|ld-linux)'); do
    [ ! -e "$stage/tree/lib/gpupath/$name" ] || continue
    found=$(library_named "$name")
    install -D "$found" "$stage/tree/lib/gpupath/$name"
    copy_licence "$found"
    bundle_libraries_of "$found"
  done
}

make_self_contained() {
  local header
  bundle_libraries_of "$stage/tree/bin/gpupath"
  for header in fmt/core.h nlohmann/json.hpp CLI/CLI.hpp; do copy_licence "$headers/$header"; done
  install -Dm644 "$nanobind"/../nanobind-*.dist-info/licenses/LICENSE "$licences/nanobind/LICENSE"
  sed '/\*\//q' "$nanobind/ext/robin_map/include/tsl/robin_map.h" >"$licences/nanobind/robin-map"
  mapfile -t binaries < <(find "$stage" -type f \( -path '*/bin/*' -o -name '*.so*' \))
  "$strip" --strip-unneeded "${binaries[@]}"
  for file in "${binaries[@]}"; do patchelf --remove-rpath "$file"; done
  # shellcheck disable=SC2016
  {
    patchelf --force-rpath --set-rpath '$ORIGIN/../lib/gpupath' "$stage/tree/bin/gpupath"
    patchelf --force-rpath --set-rpath '$ORIGIN' "$stage"/tree/lib/gpupath/*
  }
}

pack() {
  GPUPATH_PREFIX=$2 GPUPATH_VERSION=$version GPUPATH_ARCH=$arch GPUPATH_STAGE=$stage/tree GPUPATH_GLIBC=$glibc \
    cpack --config "$PWD/packaging/cpack.cmake" -B "$stage/packed" -G "$1" >/dev/null
}

fetch_tools
nanobind=$(dirname "$("$deps/venv/bin/python3" -m nanobind --cmake_dir)")
licences=$stage/tree/share/doc/gpupath/licenses
# Each sets toolchain, oldest_glibc, strip and headers, and defines library_named and copy_licence.
if [ "$arch" = "$(uname -m)" ]; then source packaging/native.sh; else source packaging/cross.sh; fi
build_and_stage
make_self_contained

version=$(grep -oP '^CMAKE_PROJECT_VERSION:STATIC=\K.*' "$build/CMakeCache.txt")
glibc=$({ echo "$oldest_glibc" && readelf -V "${binaries[@]}" | grep -oP 'Name: GLIBC_\K[0-9.]+'; } | sort -V | tail -n 1)
pack TGZ .
pack DEB usr
pack RPM usr
"$deps/venv/bin/python3" packaging/make_wheel.py "$stage" "manylinux_${glibc/./_}_$arch" "$stage/packed"
mkdir -p dist
for package in "$stage"/packed/gpupath*.{whl,tar.gz,deb,rpm}; do mv "$package" dist/ && echo "dist/${package##*/}"; done
