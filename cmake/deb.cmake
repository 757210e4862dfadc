# A Debian package of each component of install.cmake.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The podemu project")
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME podemu)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_DEPENDS openmpi-bin)
set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION
    "podemu runs jobs on emulated chips, and podctl rewires and breaks the pod.")

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libpodemu-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
file(STRINGS cmake/libraries.debian depends)
list(JOIN depends ", " CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_RECOMMENDS podemu)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION
    "Headers, static libraries and a CMake package for your own programs, built with GCC 16.")

include(CPack)
