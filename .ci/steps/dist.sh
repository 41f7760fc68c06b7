#!/usr/bin/env bash
# The packages build, and the wheel is what its name says. packaging/try.sh goes on to install them in a clean root.
set -euo pipefail
rm -rf dist
CMAKE_FLAGS="-DGPUPATH_WERROR=ON -DCMAKE_CXX_COMPILER_LAUNCHER=ccache" make dist | tail -n 20
.deps/venv/bin/auditwheel show dist/*.whl | tr '\n' ' ' | grep -E 'consistent with the following +platform +tag: +"manylinux_2_(17|2[0-8])_'

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
mkdir "$folder/archive"
tar -C "$folder/archive" --strip-components=1 -xzf dist/gpupath-*.tar.gz
dpkg-deb -x dist/gpupath_*.deb "$folder"
.deps/python-3.12/bin/python3 -m venv "$folder/wheel"
"$folder/wheel/bin/pip" install --quiet --disable-pip-version-check dist/*.whl numpy pytest safetensors
simulated=$(python3 -B tests/sim/install.py two_sockets build/release "$folder/machine")
for root in "$folder"/{archive,usr,wheel}; do
  ldd "$root/bin/gpupath" | grep "libhwloc.* => $root/"
  # shellcheck disable=SC2086
  env $simulated "$root/bin/gpupath" p2p --iterations 4 --transfer-size 512K --format line | grep '^PASS'
done

# The module of the stable ABI is in no other build, and nor are these versions of zlib, iconv and pugixml.
GPUPATH_BUILD_DIR=$folder/wheel/bin "$folder/wheel/bin/python" -B -m pytest -q -p no:cacheprovider \
  tests/python/test_{file,safetensors,safe_open,save}.py tests/import/test_damage.py
