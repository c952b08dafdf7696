# Debian's CMake package would also need the libraries of its HTTP server and client.
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)

file(GLOB pages CONFIGURE_DEPENDS pages/*.html pages/*.css pages/*.js pages/*.svg)
tpmon_embed(${CMAKE_CURRENT_BINARY_DIR}/pages.inc ${pages})

tpmon_layer(tpmon_console monitor/console
  SOURCES caller.cpp charts.cpp dead_calls.cpp desk.cpp http.cpp logins.cpp metrics.cpp mqsc_calls.cpp pages.cpp pool.cpp
          queue_calls.cpp server.cpp
  USES tpmon_channel)
target_include_directories(tpmon_console PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tpmon_console PRIVATE Boost::headers ${PROMETHEUS_CORE})
