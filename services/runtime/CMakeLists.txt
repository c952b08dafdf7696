# COBOL support needs only libcob's header. The library comes in with the first COBOL module that is loaded.
find_path(LIBCOB_INCLUDE_DIR libcob.h)
if(NOT LIBCOB_INCLUDE_DIR)
  set(left_out cobol/interface.cpp cobol/value.cpp)
endif()

tpmon_layer(tpmon_services USES tpmon_catalog tpmon::service ${CMAKE_DL_LIBS} WITHOUT ${left_out})
if(LIBCOB_INCLUDE_DIR)
  target_compile_definitions(tpmon_services PRIVATE TPMON_WITH_COBOL)
  target_include_directories(tpmon_services SYSTEM PRIVATE ${LIBCOB_INCLUDE_DIR})
endif()
