#!/usr/bin/env bash
# Installs each package of dist/ in a clean root of Debian 11, whose glibc is 2.31, and runs it there. It needs root.
# Packages for another processor are unpacked, and started under emulation.
#   packaging/try.sh [x86_64|aarch64]
set -euo pipefail
cd "$(dirname "$0")/.."
arch=${1:-$(uname -m)}
deps=$PWD/.deps
scripts/setup.sh cross
folder=$(mktemp -d)
trap 'rm -rf --one-file-system "$folder"' EXIT
saved=share/doc/gpupath/examples/reports/h100-check.json

# expect WORDS COMMAND...
expect() {
  local said
  said=$("${@:2}" 2>&1) || true
  grep -qE -- "$1" <<<"$said" || { printf '%s\ndid not say %s, but:\n%s\n' "${*:2}" "$1" "$said" >&2 && exit 1; }
}

# works PREFIX RUNNER...
works() {
  local program=("${@:2}" "$1/bin/gpupath")
  expect '^gpupath [0-9.]+ \(commit ' "${program[@]}" --version
  expect '^PASS' "${program[@]}" explain "$1/$saved"
  expect '^\.TH GPUPATH' "${program[@]}" man
  test -s "${root:-}$1/share/doc/gpupath/LICENSE"
}

if [ "$arch" != "$(uname -m)" ]; then
  mkdir "$folder"/{archive,rpm}
  tar -C "$folder/archive" --strip-components=1 -xzf dist/gpupath-*-"$arch".tar.gz
  dpkg-deb -x dist/gpupath_*_arm64.deb "$folder/deb"
  "$deps/dist-tools/bin/rpm2archive" dist/gpupath-*."$arch".rpm | tar -C "$folder/rpm" -xz
  "$deps/venv/bin/python3" -m wheel unpack --dest "$folder/wheel" dist/gpupath-*_"$arch".whl >/dev/null
  for prefix in "$folder"/{archive,deb/usr,rpm/usr} "$folder"/wheel/*/*.data/data; do
    works "$prefix" "qemu-$arch" -L "$deps/debian-$arch"
  done
  echo "The packages for $arch start under emulation."
  exit
fi

root=$folder/root
mmdebstrap --quiet --variant=essential --include=libstdc++6 bullseye "$root"
cp -r dist "$root/dist"
# Python and rpm are conda-forge's: Debian 11's Python is too old, and its rpm would bring libraries that hide a lack.
mkdir -p "$root/$deps"
cp -a "$deps"/{python-3.1?,dist-tools} "$root/$deps"
inside() { unshare --mount sh -c 'mount -t proc proc "$0/proc" && exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot "$0" "$@"' "$root" "$@"; }

installed() {
  works "$1" inside
  # With no GPU, this starts the worker and reads the machine.
  expect '^UNKNOWN' inside "$1/bin/gpupath" check
  expect 'traced' inside "$1/bin/gpupath" trace -- cksum "$1/bin/gpupath"
  echo "$2 works"
}

inside sh -c "mkdir /archive && tar -C /archive --strip-components=1 -xzf /dist/gpupath-*-$arch.tar.gz"
installed /archive "the archive"

inside sh -c 'dpkg -i /dist/gpupath_*_$(dpkg --print-architecture).deb' >/dev/null
installed /usr "the .deb"
inside dpkg --purge gpupath >/dev/null

# The root has no record of RPMs, so none provides libc.
inside sh -c "$deps/dist-tools/bin/rpm -i --nodeps /dist/gpupath-*.$arch.rpm"
installed /usr "the RPM"
inside "$deps/dist-tools/bin/rpm" -e gpupath
test ! -e "$root/usr/bin/gpupath"

for python in "$deps"/python-3.1?; do
  inside sh -c "$python/bin/python3 -m venv --clear /venv && /venv/bin/pip install -q --no-index --find-links /dist gpupath"
  expect '^6 # gpup$' inside /venv/bin/python -c \
    "import gpupath; b = bytearray(6); print(gpupath.File('/venv/share/doc/gpupath/README.md').read(b), b.decode())"
  installed /venv "the wheel on ${python##*/}"
done
