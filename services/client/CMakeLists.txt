find_library(PROTON qpid-proton REQUIRED)

tpmon_layer(tpmon_client services/client
  SOURCES encoding.cpp socket.cpp wire.cpp
  USES tpmon_definitions ${PROTON} OpenSSL::SSL)
