# What a module is built with. It links against nothing: the monitor that loads it supplies the ee_ calls.
add_library(tpmon_service INTERFACE)
add_library(tpmon::service ALIAS tpmon_service)
target_include_directories(tpmon_service INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
set_target_properties(tpmon_service PROPERTIES EXPORT_NAME service)

tpmon_layer(tpmon_services services
  SOURCES batch.cpp built_in.cpp c_interface.cpp cobol_picture.cpp cobol_runtime.cpp decimal.cpp failure.cpp module.cpp
          process_state.cpp statement_guard.cpp transaction.cpp
  USES tpmon_dbq tpmon::service ${CMAKE_DL_LIBS})

# COBOL support needs only libcob's header. The library comes in with the first COBOL module that is loaded.
find_path(LIBCOB_INCLUDE_DIR libcob.h)
if(LIBCOB_INCLUDE_DIR)
  target_sources(tpmon_services PRIVATE cobol_interface.cpp cobol_value.cpp)
  target_compile_definitions(tpmon_services PRIVATE TPMON_WITH_COBOL)
  target_include_directories(tpmon_services SYSTEM PRIVATE ${LIBCOB_INCLUDE_DIR})
endif()

add_subdirectory(bank)
add_subdirectory(client)
