add_library(fuzz_targets STATIC text_targets.cpp file_targets.cpp pattern_targets.cpp wire_targets.cpp)
target_link_libraries(fuzz_targets PUBLIC tpmon_security tpmon_client tpmon_load)
target_include_directories(fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(fuzz_targets PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(property_tests property_test.cpp)
target_link_libraries(property_tests PRIVATE fuzz_targets GTest::gtest_main)
add_test(NAME properties COMMAND property_tests --gtest_brief=1)

# Only scripts/fuzz links it, since that takes Clang.
add_library(fuzz_entry OBJECT entry.cpp)
target_link_libraries(fuzz_entry PUBLIC fuzz_targets)
if(TPMON_SANITIZE MATCHES fuzzer)
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_entry)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
