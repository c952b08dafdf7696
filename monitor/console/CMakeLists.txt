# Debian's CMake package would also need the libraries of its HTTP server and client.
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)

file(GLOB pages CONFIGURE_DEPENDS pages/*.html pages/*.css pages/*.js pages/*.svg)
tpmon_embed(${CMAKE_CURRENT_BINARY_DIR}/pages.inc ${pages})

tpmon_layer(tpmon_console USES tpmon_admin tpmon_load tpmon_net tpmon_supervisor PRIVATELY Boost::headers ${PROMETHEUS_CORE})
