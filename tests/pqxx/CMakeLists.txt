# <tpmon/pqxx.hpp> and its examples, once for each libpqxx.
set(TPMON_PQXX7 "" CACHE PATH "A prefix that holds libpqxx 7, to try it beside the system's")

function(try_libpqxx version library)
  set(made ${CMAKE_CURRENT_BINARY_DIR}/${version})
  add_library(pqxx${version}_services MODULE services.cpp ${PROJECT_SOURCE_DIR}/services/examples/ledger.cpp)
  add_executable(pqxx${version}_client client.cpp)
  add_executable(pqxx${version}_payroll ${PROJECT_SOURCE_DIR}/services/examples/payroll.cpp)
  foreach(part services client payroll)
    target_link_libraries(pqxx${version}_${part} PRIVATE tpmon::service ${library})
    set_target_properties(pqxx${version}_${part} PROPERTIES OUTPUT_NAME ${part} LIBRARY_OUTPUT_DIRECTORY ${made}
                          RUNTIME_OUTPUT_DIRECTORY ${made})
    add_dependencies(pqxx_tests pqxx${version}_${part})
  endforeach()
  add_test(NAME pqxx.${version} COMMAND pqxx_tests --gtest_brief=1)
  set_tests_properties(pqxx.${version} PROPERTIES ENVIRONMENT "PQXX_PROGRAMS=${made};${ARGN}")
endfunction()

add_executable(pqxx_tests pqxx_test.cpp)
target_link_libraries(pqxx_tests PRIVATE test_support)
try_libpqxx(6 PkgConfig::pqxx)

if(TPMON_PQXX7)
  # It may be built against a newer C++ library than the system's, which the monitor must then load.
  add_library(pqxx7 INTERFACE IMPORTED)
  target_include_directories(pqxx7 INTERFACE ${TPMON_PQXX7}/include)
  target_link_libraries(pqxx7 INTERFACE ${TPMON_PQXX7}/lib/libpqxx.so ${TPMON_PQXX7}/lib/libpq.so
                                        ${TPMON_PQXX7}/lib/libstdc++.so)
  try_libpqxx(7 pqxx7 PQXX_PRELOAD=${TPMON_PQXX7}/lib/libstdc++.so.6)
endif()
