# Clients that are not tpmon's own: Qpid Proton for Python, rhea, openssl s_client, Chromium and promtool.
add_executable(with_server with_server.cpp)
target_link_libraries(with_server PRIVATE test_support)
add_dependencies(with_server node_modules)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM module)
  string(REPLACE test_ interop. name ${module})
  set(wrapper "")
  if(module MATCHES "test_multicast|test_console")
    set(wrapper ${PROJECT_SOURCE_DIR}/tests/support/isolated)
  endif()
  # Debian's own Python is the one that has python3-qpid-proton.
  add_test(NAME ${name} COMMAND ${wrapper} $<TARGET_FILE:with_server> /usr/bin/python3 -B -m unittest ${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1800 COST 250)
endforeach()
