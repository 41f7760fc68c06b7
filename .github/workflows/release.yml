name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  packages:
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      # The packages are tried in roots of their own.
      options: --privileged
    strategy:
      matrix:
        arch: [x86_64, aarch64]
    steps:
      - run: apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - name: Check that the tag is the project's version
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          grep -F "project(gpupath VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - run: make dist ARCH=${{ matrix.arch }}
      - run: packaging/try.sh ${{ matrix.arch }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist/*
          if-no-files-found: error

  release:
    needs: packages
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - uses: docker/setup-qemu-action@v3
      - name: Build and start the images
        run: |
          version=${GITHUB_REF_NAME#v}
          for arch in amd64 arm64; do
            docker build --platform "linux/$arch" -f packaging/Dockerfile -t "gpupath:$version" dist
            docker run --rm --platform "linux/$arch" "gpupath:$version" --version
            docker save "gpupath:$version" | gzip >"dist/gpupath-$version-image-$arch.tar.gz"
          done
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd dist && sha256sum gpupath* >SHA256SUMS)
          sed -n "/^## ${GITHUB_REF_NAME#v}\$/,/^## /{/^## /!p}" CHANGELOG.md >notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md dist/*
