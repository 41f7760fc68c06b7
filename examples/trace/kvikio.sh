#!/usr/bin/env bash
# Traces one KvikIO program under three settings. It needs a GPU, CuPy and KvikIO.
#   examples/trace/kvikio.sh [FOLDER]     the folder, on the drive to try, gets a temporary file of 1 GiB
set -euo pipefail
file=$(mktemp -p "${1:-.}")
trap 'rm -f "$file"' EXIT
head -c 1G /dev/urandom >"$file"

trace() {
  printf '\n== %s\n' "$*"
  env "$@" gpupath trace -- python3 "$(dirname "$0")/kvikio_read.py" "$file" || true
}

trace KVIKIO_COMPAT_MODE=off                               # 256 requests, on the path that this machine has
trace KVIKIO_COMPAT_MODE=off CUFILE_FORCE_COMPAT_MODE=true # 256 cufile_posix
trace KVIKIO_COMPAT_MODE=on                                # cufile-bypassed
