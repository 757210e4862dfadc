# What `cmake --install` puts where. The components are `programs` and `library`.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)
set(share ${CMAKE_INSTALL_DATADIR})
install(TARGETS podemu podctl)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
# Not beside the manual, which container images leave out.
install(DIRECTORY examples deploy DESTINATION ${share}/podemu USE_SOURCE_PERMISSIONS
        PATTERN completion EXCLUDE)
install(FILES ocs/rpc/controller.proto DESTINATION ${share}/podemu)

# bash and fish load the file that is named after the command.
foreach(program podemu podctl)
  install(FILES deploy/completion/podemu.bash DESTINATION ${share}/bash-completion/completions
          RENAME ${program})
  install(FILES deploy/completion/podemu.fish DESTINATION ${share}/fish/vendor_completions.d
          RENAME ${program}.fish)
endforeach()
# Under /usr, Debian's zsh has a folder of its own. The prefix may be chosen as late as this.
install(CODE "
  set(folder site-functions)
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version)
    set(folder vendor-completions)
  endif()
  set(share \"${share}\")
  cmake_path(ABSOLUTE_PATH share BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  file(INSTALL \"${PROJECT_SOURCE_DIR}/deploy/completion/_podemu\"
       DESTINATION \"\${share}/zsh/\${folder}\")")

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/podemu)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/podemu)
set(layers base chip ici ocs runtime)
foreach(name ${layers} messages)
  set_target_properties(podemu_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS podemu_${name} EXPORT podemu-targets INCLUDES DESTINATION ${headers})
endforeach()
install(DIRECTORY ${layers} ${PROJECT_BINARY_DIR}/ocs/generated/ DESTINATION ${headers}
        FILES_MATCHING PATTERN *.h)
install(EXPORT podemu-targets NAMESPACE podemu:: DESTINATION ${package})

configure_file(cmake/podemu-config.cmake.in package/podemu-config.cmake @ONLY)
write_basic_package_version_file(package/podemu-config-version.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package})
install(FILES cmake/libraries.cmake DESTINATION ${package})
