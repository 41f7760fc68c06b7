# CPack's settings for the archive, the .deb and the RPM. dist.sh stages their files, and describes them in the environment.
set(CPACK_PACKAGE_NAME gpupath)
set(CPACK_PACKAGE_VERSION $ENV{GPUPATH_VERSION})
set(CPACK_PACKAGE_FILE_NAME gpupath-${CPACK_PACKAGE_VERSION}-linux-$ENV{GPUPATH_ARCH})
set(CPACK_INSTALLED_DIRECTORIES "$ENV{GPUPATH_STAGE};$ENV{GPUPATH_PREFIX}")
set(CPACK_PACKAGE_VENDOR "The gpupath authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "tells whether data takes the fast path into and between GPUs")
set(CPACK_PACKAGE_DESCRIPTION "Measures each path, sets it beside what its route should give, and names the
cause and the fix where they differ.")

set(CPACK_ARCHIVE_UID 0)
set(CPACK_ARCHIVE_GID 0)

set(debian_x86_64 amd64)
set(debian_aarch64 arm64)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${debian_$ENV{GPUPATH_ARCH}})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER ${CPACK_PACKAGE_VENDOR})
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= $ENV{GPUPATH_GLIBC}), libstdc++6")

set(CPACK_RPM_PACKAGE_ARCHITECTURE $ENV{GPUPATH_ARCH})
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_COMPRESSION_TYPE xz)
set(CPACK_RPM_PACKAGE_LICENSE Apache-2.0)
set(CPACK_RPM_PACKAGE_GROUP Applications/System)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
# The bundled libraries are private: rpm must neither offer them to others nor ask the system for them.
set(CPACK_RPM_PACKAGE_AUTOREQPROV no)
set(CPACK_RPM_PACKAGE_REQUIRES "libc.so.6(GLIBC_$ENV{GPUPATH_GLIBC})(64bit), libstdc++.so.6()(64bit)")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/libexec /usr/lib/cmake /usr/share/man /usr/share/man/man1
    /usr/share/bash-completion /usr/share/bash-completion/completions)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define __os_install_post %{nil}\n%define _build_id_links none\n%define _buildhost gpupath")
