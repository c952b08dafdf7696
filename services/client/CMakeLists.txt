find_library(NORM norm REQUIRED)

# The commands use it for --url. Programs use <tpmon/client.hpp>.
tpmon_layer(tpmon_client USES tpmon_amqp tpmon_definitions tpmon::service ${NORM} Threads::Threads)
set_target_properties(tpmon_client PROPERTIES POSITION_INDEPENDENT_CODE ON)

# What programs link with. It shows only the header's names, so it needs no other library's headers or flags.
add_library(tpmon_shared_client SHARED $<TARGET_OBJECTS:tpmon_client>)
add_library(tpmon::client ALIAS tpmon_shared_client)
target_link_libraries(tpmon_shared_client PUBLIC tpmon::service PRIVATE tpmon_client)
target_compile_features(tpmon_shared_client INTERFACE cxx_std_20)
target_link_options(tpmon_shared_client PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                    "LINKER:--as-needed")
set_target_properties(tpmon_shared_client PROPERTIES OUTPUT_NAME tpmon-client EXPORT_NAME client SOVERSION 0
                      VERSION ${PROJECT_VERSION} LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
