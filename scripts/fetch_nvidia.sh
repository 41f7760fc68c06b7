#!/usr/bin/env bash
# Unpacks parts of CUDA from NVIDIA's Python packages into FOLDER/nvidia. It needs no root.
# Those of CUDA 12 lack nvcc, so FOLDER/cuda12 comes from conda-forge, with a GCC and a glibc that suit it.
#   scripts/fetch_nvidia.sh FOLDER [cuda] [cuda12] [nvml] [cufile] [nccl] [cupti]
set -euo pipefail
deps=$1
declare -A wheels_of=(
  [cuda]="nvidia-cuda-nvcc==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-nvvm==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85"
  [nvml]=nvidia-nvml-dev==13.0.87
  [cufile]=nvidia-cufile==1.15.1.6
  [nccl]=nvidia-nccl-cu13==2.28.9
  [cupti]=nvidia-cuda-cupti==13.0.85
)
wheels=()
for part in "${@:2}"; do
  if [ "$part" = cuda12 ]; then
    platform=linux-$(uname -m | sed s/x86_64/64/)
    "$(dirname "$0")/fetch_conda.sh" "$deps" cuda12 cuda-{nvcc-impl,nvcc-tools,cudart-dev,nvml-dev}=12.9 \
      "gxx_impl_$platform=12" "sysroot_$platform=2.28"
  else
    read -ra more <<<"${wheels_of[$part]}" && wheels+=("${more[@]}")
  fi
done
((${#wheels[@]})) || exit 0

echo "Taking ${wheels[*]} from NVIDIA's packages" >&2
[ -x "$deps/venv/bin/pip" ] || python3 -m venv "$deps/venv"
# The wheels share one folder, which pip would replace, so each batch is unpacked apart and merged.
rm -rf "$deps/incoming"
"$deps/venv/bin/python3" -m pip install --quiet --disable-pip-version-check --no-deps --target "$deps/incoming" "${wheels[@]}"
mkdir -p "$deps/nvidia"
cp -alf "$deps/incoming/." "$deps/nvidia"
rm -rf "$deps/incoming"
