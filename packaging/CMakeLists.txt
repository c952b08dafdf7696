include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The manual pages and the completion come from the table of commands, so they cannot fall behind it.
add_executable(describe describe.cpp completion.cpp manual.cpp)
target_link_libraries(describe PRIVATE tpmon_cli)
target_compile_definitions(describe PRIVATE TPMON_VERSION="${PROJECT_VERSION}")
set(described ${CMAKE_CURRENT_BINARY_DIR}/described)
add_custom_command(OUTPUT ${described}/tpmon.bash DEPENDS describe
                   COMMAND ${CMAKE_COMMAND} -E rm -rf ${described}
                   COMMAND describe ${described}
                   COMMAND gzip --best --no-name --recursive ${described}/man1)
add_custom_target(installable ALL DEPENDS ${described}/tpmon.bash tpmon tpmon_shared_client)

install(TARGETS tpmon)
install(DIRECTORY ${described}/man1 TYPE MAN)
set(completions ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${described}/tpmon.bash DESTINATION ${completions} RENAME tpmon)
foreach(command IN LISTS operator_commands)
  # One link to "tpmon" serves in both directories.
  install(FILES ${PROJECT_BINARY_DIR}/bin/${command} TYPE BIN)
  install(FILES ${PROJECT_BINARY_DIR}/bin/${command} DESTINATION ${completions})
endforeach()
install(FILES tpmon.service DESTINATION lib/systemd/system)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/services/include/ TYPE INCLUDE)
install(TARGETS tpmon_service tpmon_shared_client EXPORT tpmon INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT tpmon NAMESPACE tpmon:: FILE tpmonConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/tpmon)
# Whatever was built against one release works with every later one.
write_basic_package_version_file(tpmonConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tpmonConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/tpmon)

# The first place is the monitor's, and the second is where Debian's Python and Node look.
foreach(place share/tpmon/python lib/python3/dist-packages)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/services/python/tpmon DESTINATION ${place} PATTERN __pycache__ EXCLUDE)
endforeach()
install(FILES ${PROJECT_SOURCE_DIR}/services/python/pyproject.toml DESTINATION share/tpmon/python)
foreach(place share/tpmon/node/tpmon share/nodejs/tpmon)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/services/node/ DESTINATION ${place} PATTERN jsconfig.json EXCLUDE)
endforeach()

install(DIRECTORY ${PROJECT_SOURCE_DIR}/definitions/layout/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/definitions/layout
        FILES_MATCHING PATTERN *.yaml)

# Relative, since the prefix may be chosen when installing.
file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name tpmon tpmon-client)
  configure_file(${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

# The manual keeps the shape that it has in the source tree, so that its links hold.
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/dbq/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/dbq)
install(FILES ${PROJECT_SOURCE_DIR}/dbq/sql/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/dbq/sql)
foreach(folder bank examples include night two-sites)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/services/${folder} DESTINATION ${CMAKE_INSTALL_DOCDIR}/services
          PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
    WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The tpmon project <tpmon@localhost>" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "transaction-processing monitor whose queues are PostgreSQL tables")
set(CPACK_PACKAGE_DESCRIPTION "It runs a service for each message, and commits the service's SQL and the
message's removal together. The package has the commands, the client library,
the headers for services and the manual.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The embedded database runs the server's programs.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, postgresql-15 | postgresql (>= 14)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, g++, gnucobol3, libpqxx-dev, node-pg, pkgconf, python3-psycopg")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
