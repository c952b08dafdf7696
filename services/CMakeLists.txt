# What a module is built with. It links against nothing: the monitor that loads it supplies the ee_ calls.
add_library(tpmon_service INTERFACE)
add_library(tpmon::service ALIAS tpmon_service)
target_include_directories(tpmon_service INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
set_target_properties(tpmon_service PROPERTIES EXPORT_NAME service)

add_subdirectory(runtime)
add_subdirectory(bank)
add_subdirectory(client)

# A monitor looks for the libraries beside its own program, so the build directory has the shape of an install.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/tpmon/node)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/share/tpmon/python SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/node ${PROJECT_BINARY_DIR}/share/tpmon/node/tpmon SYMBOLIC)
