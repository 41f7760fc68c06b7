# Part of dist.sh. For this machine's processor, the compiler and the libraries are conda-forge's, built for glibc 2.28,
# so the packages do not depend on the system that made them.
libraries=$deps/dist-libraries
scripts/fetch_conda.sh "$deps" dist-libraries fmt=9.1 cli11=2.3 nlohmann_json=3.12 simdjson=3.10 pugixml=1.15 \
  'libhwloc 2.15.* default*' libutf8proc=2.11 util-linux=2.42 zlib=1.3 libiconv -icu
# libxml2's development package would bring 35 MB of ICU, and only a static link needs it.
sed -i '/^Requires.private/d' "$libraries/lib/pkgconfig/hwloc.pc"

compilers=$deps/cuda12/bin/$arch-conda-linux-gnu
toolchain=(-DCMAKE_C_COMPILER="$compilers-gcc" -DCMAKE_CXX_COMPILER="$compilers-g++" -DCMAKE_PREFIX_PATH="$libraries"
  -DIconv_IS_BUILT_IN=OFF)
oldest_glibc=2.28
strip=$compilers-strip
headers=$libraries/include

library_named() { realpath -e "$libraries/lib/$1"; }

copy_licence() {
  local record
  record=$(grep -lF "\"$(realpath --relative-to "$libraries" "$1")\"" "$libraries"/conda-meta/*.json)
  record=$(basename "$record" .json)
  mkdir -p "$licences/${record%-*}"
  cp -r "$deps/conda/$record/info/licenses/." "$licences/${record%-*}"
}
