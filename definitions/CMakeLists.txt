# The shared client library holds some of it.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

file(GLOB layouts CONFIGURE_DEPENDS layout/*.yaml)
tpmon_embed(${CMAKE_CURRENT_BINARY_DIR}/layouts.inc ${layouts})

tpmon_layer(tpmon_definitions USES tpmon_base PRIVATELY yaml-cpp)
