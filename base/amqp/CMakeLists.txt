find_library(PROTON qpid-proton REQUIRED)
tpmon_layer(tpmon_amqp USES tpmon_base ${PROTON} OpenSSL::SSL)
