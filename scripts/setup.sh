#!/usr/bin/env bash
# Installs what the machine lacks. System packages come from apt; everything else goes into .deps/.
#   scripts/setup.sh         what the build needs
#   scripts/setup.sh test    and what the tests need
#   scripts/setup.sh ci      and the linters, and every list in scripts/packages/
#   scripts/setup.sh dist    only what make dist needs; cross adds the compiler and the emulator for Arm
set -euo pipefail
cd "$(dirname "$0")/.."
level=${1:-build}
deps=$PWD/.deps

install_packages() {
  command -v dpkg-query >/dev/null || {
    echo "Not a Debian or Ubuntu system: install the equivalents of $* yourself." >&2
    return
  }
  local missing=() package as_root=()
  for package in $(sort -u "$@"); do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

pip_install() {
  [ -x "$deps/venv/bin/pip" ] || python3 -m venv "$deps/venv"
  "$deps/venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# Links .deps/cuda, which cmake/Cuda.cmake prefers, to a toolkit whose kernels load here, if the machine's own will not do.
choose_toolkit() {
  local nvcc part
  nvcc=$(PATH=${CUDA_HOME:-/none}/bin:$PATH:/usr/local/cuda/bin command -v nvcc) || true
  part=$(scripts/choose_cuda.sh "$nvcc")
  case $part in
  cuda12) toolkit=$deps/cuda12 ;;
  cuda) toolkit=$deps/nvidia/nvidia/cu13 ;;
  *) toolkit=$(dirname "$(dirname "$(readlink -f "$nvcc")")") ;;
  esac
  [ -z "$part" ] || [ -x "$toolkit/bin/nvcc" ] || scripts/fetch_nvidia.sh "$deps" "$part"
  rm -f "$deps/cuda"
  [ -z "$part" ] || ln -s "${toolkit#"$deps"/}" "$deps/cuda"
}

has_header() {
  local folder
  for folder in "$toolkit"/include "$toolkit"/targets/*/include "$deps"/nvidia/nvidia/*/include /usr/include; do
    [ -f "$folder/$1" ] && return 0
  done
  return 1
}

install_nvidia() {
  local parts=() part toolkit
  choose_toolkit
  for part in nvml cufile nccl; do has_header $part.h || parts+=("$part"); done
  scripts/fetch_nvidia.sh "$deps" "${parts[@]}"
}

# Debian's package would also start a Prometheus server, so it is only unpacked.
unpack_promtool() {
  command -v promtool "$deps/prometheus/usr/bin/promtool" >/dev/null && return
  mkdir -p "$deps/prometheus"
  (
    cd "$deps/prometheus"
    apt-get download -qq prometheus 2>/dev/null || { apt-get update -qq && apt-get download -qq prometheus; }
    dpkg-deb -x prometheus_*.deb . && rm prometheus_*.deb
  )
}

case $level in
build) install_packages scripts/packages/build*.txt ;;
test)
  install_packages scripts/packages/{build,test}*.txt
  for list in scripts/requirements-test*.txt; do pip_install -r "$list"; done
  ;;
ci)
  install_packages scripts/packages/*.txt
  for list in scripts/requirements-*.txt; do pip_install -r "$list"; done
  unpack_promtool
  scripts/fetch_conda.sh "$deps" lint-tools actionlint=1.7
  # The tracer reads each Python's own structures.
  for version in 3.10 3.12; do scripts/fetch_conda.sh "$deps" "python-$version" "python=$version"; done
  for build in 3.13 3.14 3.14t 3.15; do
    scripts/fetch_conda.sh "$deps" "python-$build" "python ${build%t}.* *_cp${build/./}"
  done
  ;;
dist)
  install_packages scripts/packages/dist.txt
  pip_install -r scripts/requirements-dist.txt
  exit
  ;;
cross)
  install_packages packaging/cross-packages.txt
  exit
  ;;
*)
  echo "usage: scripts/setup.sh [build|test|ci|dist|cross]" >&2
  exit 64
  ;;
esac
install_nvidia
