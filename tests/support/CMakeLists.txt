tpmon_layer(test_support USES tpmon_supervisor tpmon_load GTest::gmock GTest::gtest_main PRIVATELY PkgConfig::pqxx)
target_compile_definitions(test_support PUBLIC BUILD_DIR="${PROJECT_BINARY_DIR}" SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(test_support tpmon bank probe meddler audit cobol_modules full_disk)
