find_package(GTest REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pqxx REQUIRED IMPORTED_TARGET libpqxx libpq)
find_program(COBC cobc REQUIRED)

# Tests compile twice as fast this way, and spend their time in other processes.
add_compile_options(-O0)

function(test_module name source)
  add_library(${name} MODULE ${source})
  target_link_libraries(${name} PRIVATE tpmon::service PostgreSQL::PostgreSQL)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endfunction()
test_module(probe modules/probe.cpp)
test_module(meddler modules/meddler.cpp)
test_module(audit ${PROJECT_SOURCE_DIR}/services/examples/audit.c)

# It is loaded into PostgreSQL, which has no sanitizer's runtime.
add_library(full_disk MODULE modules/full_disk.c)
target_compile_options(full_disk PRIVATE -fno-sanitize=all)
target_link_options(full_disk PRIVATE -fno-sanitize=all)
set_target_properties(full_disk PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

set(copybooks ${PROJECT_SOURCE_DIR}/services/include/tpmon/cobol)
file(GLOB copybook_files ${copybooks}/*.cpy)
foreach(source ${PROJECT_SOURCE_DIR}/services/examples/deposit.cob ${CMAKE_CURRENT_SOURCE_DIR}/modules/cobol_probe.cob
               ${CMAKE_CURRENT_SOURCE_DIR}/modules/fees.cob ${CMAKE_CURRENT_SOURCE_DIR}/bench/slow.cob)
  cmake_path(GET source STEM name)
  set(module ${PROJECT_BINARY_DIR}/lib/${name}.so)
  add_custom_command(OUTPUT ${module} DEPENDS ${source} ${copybook_files}
                     COMMAND ${COBC} -m -Werror -I ${copybooks} -o ${module} ${source})
  list(APPEND cobol_modules ${module})
endforeach()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_custom_target(cobol_modules DEPENDS ${cobol_modules})

# Playwright 1.61 is the last that runs on Node.js 18, which Debian 12 has.
set(clients ${PROJECT_BINARY_DIR}/clients)
add_custom_command(OUTPUT ${clients}/node_modules/rhea/package.json ${clients}/node_modules/eslint/package.json
                   COMMAND npm install --silent --prefix ${clients} rhea@3.0.5 pg@8.23.1 playwright-core@1.61.1
                           typescript@5.9.3 eslint@9.39.1 @types/node@18.19.130 @types/pg@8.15.5)
add_custom_target(node_modules DEPENDS ${clients}/node_modules/rhea/package.json)

add_subdirectory(support)
add_subdirectory(torture)
add_subdirectory(bench)
add_subdirectory(interop)
add_subdirectory(fuzz)
add_subdirectory(pqxx)

# One program to a folder. Each shard of one has a PostgreSQL of its own.
set(folders faults monitor services dbq definitions)
set(shard_counts 3 3 2 1 1)
foreach(folder shards IN ZIP_LISTS folders shard_counts)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE test_support tpmon_client tpmon_cli)
  foreach(shard RANGE 1 ${shards})
    math(EXPR index "${shard} - 1")
    add_test(NAME ${folder}.${shard} COMMAND ${folder}_tests --gtest_brief=1)
    set_tests_properties(${folder}.${shard} PROPERTIES TIMEOUT 1800 COST 300
                         ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}")
  endforeach()
endforeach()
add_dependencies(monitor_tests node_modules)
add_dependencies(services_tests node_modules)

# A core of them again, on a server whose language and defaults are not PostgreSQL's own.
set(core_folders dbq services monitor faults)
set(core_filters "Stranger.*:Options.*:Authority.*" "Isolation.*:Library.*" "Replay.*:History.*:TwoDatabases.*:HeldKeys.A*"
                 "Forwarding.*:Failover.ACommitCancelled*")
foreach(folder filter IN ZIP_LISTS core_folders core_filters)
  add_test(NAME ${folder}.unusual COMMAND ${folder}_tests --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(${folder}.unusual PROPERTIES TIMEOUT 1800 ENVIRONMENT TPMON_TEST_SERVER=unusual)
endforeach()

# For scripts/check-threads, which puts a tpmon that is built under ThreadSanitizer on their PATH.
add_test(NAME threads.worker CONFIGURATIONS threads COMMAND monitor_tests --gtest_brief=1 --gtest_filter=Serving.*:Keys.*-Keys.AHot*:Keys.Many*)
add_test(NAME threads.processes CONFIGURATIONS threads COMMAND services_tests --gtest_brief=1
         --gtest_filter=In/Apart.ByKey*:In/Apart.Apply*:In/Apart.ACrashAmong*:In/Handlers.OneProcess*)
add_test(NAME threads.gateway CONFIGURATIONS threads WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/interop
         COMMAND with_server /usr/bin/python3 -B -m unittest test_receiving test_monitoring)

# They build programs of their own, which would lack a sanitizer's runtime. The manual's ports are fixed.
add_executable(packaging_tests packaging/install_test.cpp packaging/manual_test.cpp)
target_link_libraries(packaging_tests PRIVATE test_support)
add_dependencies(packaging_tests installable node_modules)
if(NOT TPMON_SANITIZE)
  add_test(NAME packaging COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/support/isolated $<TARGET_FILE:packaging_tests> --gtest_brief=1)
  set_tests_properties(packaging PROPERTIES TIMEOUT 1800)
endif()
