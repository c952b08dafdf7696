# What a module is built with. It links against nothing: the monitor that loads it supplies the ee_ calls.
add_library(tpmon_service INTERFACE)
add_library(tpmon::service ALIAS tpmon_service)
target_include_directories(tpmon_service INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
set_target_properties(tpmon_service PROPERTIES EXPORT_NAME service)

add_subdirectory(runtime)
add_subdirectory(bank)
add_subdirectory(client)
