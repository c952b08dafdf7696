cmake_minimum_required(VERSION 3.25)
project(tpmon VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
# Structs are filled by name, and a member left out takes its default.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -Werror)

# Each target is compiled as one unit, since most of a file's cost is its libraries' headers and templates.
option(CMAKE_UNITY_BUILD "Compile each target as one unit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

option(TPMON_TESTS "Build the tests" ON)
set(TPMON_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")
if(TPMON_SANITIZE)
  # GCC's warnings that follow the flow of values misfire on instrumented code.
  add_compile_options(-fsanitize=${TPMON_SANITIZE} -fno-sanitize-recover=all -O1 -g1
                      $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  # ThreadSanitizer ignores the fences in Asio, which can add a report but not hide one.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=${TPMON_SANITIZE})
endif()

find_package(Boost 1.74 REQUIRED COMPONENTS program_options)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PostgreSQL 14 REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)

# Links to tpmon.
set(operator_commands eedbqls eedbqstop eedbqstart eedbqskip eedbqinhibit eedbqchgr eedbqcnct eedbqrels)

include(cmake/layer.cmake)
add_subdirectory(base)
add_subdirectory(definitions)
add_subdirectory(dbq)
add_subdirectory(services)
add_subdirectory(monitor)
add_subdirectory(packaging)
if(TPMON_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
