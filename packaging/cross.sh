# Part of dist.sh. For Arm on another processor, the compiler is Debian's, and the libraries are unpacked from Debian 12.
[ "$arch" = aarch64 ] || {
  echo "make dist builds for this machine's processor, or with ARCH=aarch64 for Arm; not for $arch." >&2
  exit 64
}
scripts/setup.sh cross
root=$deps/debian-$arch
if [ ! -d "$root" ]; then
  rm -rf "$root.new"
  mmdebstrap --quiet --variant=extract --architectures=arm64 \
    --include="$(grep -E '^(lib|nlohmann|zlib)' scripts/packages/build.txt | paste -sd,),libstdc++6" bookworm "$root.new"
  # Links must stay within the root.
  find "$root.new" -lname '/*' -exec sh -c 'ln -sfnr "$1$(readlink "$2")" "$2"' - "$root.new" {} \;
  mv "$root.new" "$root"
fi

triplet=$arch-linux-gnu
export PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/usr/lib/$triplet/pkgconfig
toolchain=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$arch" -DCMAKE_SYSROOT="$root"
  -DPKG_CONFIG_ARGN=--dont-define-prefix -DGPUPATH_OWN_RUNTIME=
  -DCMAKE_C_COMPILER="$triplet-gcc" -DCMAKE_CXX_COMPILER="$triplet-g++" -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-$arch;-L;$root")
# Debian's C++ runtime is left to the system, since it needs a newer glibc than Ubuntu 22.04 has. That has GCC 12's too.
oldest_glibc=2.35
strip=$triplet-strip
headers=$root/usr/include

library_named() { realpath -eq "$root/usr/lib/$triplet/$1" || realpath -e "$root/lib/$triplet/$1"; }

# An unpacked root has no record of which package owns a file, so all their licences go along.
copy_licence() {
  local file
  for file in "$root"/usr/share/doc/*/copyright; do
    install -Dm644 "$file" "$licences/$(basename "${file%/*}")/copyright"
  done
}
