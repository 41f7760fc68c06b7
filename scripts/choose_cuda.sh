#!/usr/bin/env bash
# Says which CUDA compiler to fetch so that the kernels load on this machine: cuda12, cuda (13), or nothing if NVCC will do.
#   scripts/choose_cuda.sh [NVCC]
set -uo pipefail

# 1209 for CUDA 12.9; 0 for none.
release=$("${1:-false}" --version 2>/dev/null | sed -nE 's/.*release ([0-9]+)\.([0-9]+).*/\1 \2/p' | awk '{ print 100 * $1 + $2 }')
release=${release:-0}

# A machine with no driver, such as a login node, asks for nothing in particular.
oldest=1200 newest=9999
while IFS=', ' read -r driver capability; do
  [[ $driver =~ ^[0-9]+\. ]] || continue
  [[ $capability =~ ^[0-9]+\.[0-9]$ ]] || capability=99.9
  driver=${driver%%.*} capability=${capability/./}
  # CUDA 13 needs driver 580 and Turing.
  ((driver >= 580 && capability >= 75)) || newest=1299
  ((driver >= 525 && capability >= 70)) ||
    echo "gpupath's kernels need driver 525 and a Volta GPU or later. Here it can diagnose, but not measure." >&2
done < <(timeout 20 nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null | sort -u)

if ((release < oldest || release > newest)); then
  ((newest < 1300)) && echo cuda12 || echo cuda
fi
