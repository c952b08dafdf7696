# The shared client library holds some of it.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

tpmon_layer(tpmon_definitions USES tpmon_base PRIVATELY yaml-cpp)
