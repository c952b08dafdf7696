find_library(NORM norm REQUIRED)
find_library(PROTON qpid-proton REQUIRED)

# The gateway uses its wire and its checks on AMQP's encoding. Programs use <tpmon/client.hpp>.
tpmon_layer(tpmon_client services/client
  SOURCES beacon.cpp client.cpp codec.cpp encoding.cpp inbox.cpp line.cpp poster.cpp publisher.cpp sections.cpp
          settings.cpp socket.cpp tap.cpp wire.cpp
          multicast/frames.cpp multicast/listener.cpp multicast/sequencer.cpp multicast/session.cpp multicast/sieve.cpp
          multicast/transmitter.cpp
  USES tpmon_definitions tpmon::service ${NORM} ${PROTON} OpenSSL::SSL Threads::Threads)
target_link_libraries(tpmon_client PRIVATE Boost::headers nlohmann_json::nlohmann_json)
add_library(tpmon::client ALIAS tpmon_client)
