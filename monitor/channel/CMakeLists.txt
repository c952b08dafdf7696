find_library(PROTON qpid-proton REQUIRED)

tpmon_layer(tpmon_channel monitor/channel
  SOURCES client.cpp committer.cpp control.cpp coordinator.cpp crowd.cpp dispatcher.cpp encoding.cpp engine.cpp
          entry.cpp feed.cpp gateway.cpp inbound.cpp journal.cpp link.cpp listeners.cpp message.cpp network.cpp
          outlet.cpp passwords.cpp store.cpp transactions.cpp
  USES tpmon_admin tpmon_runtime)
target_link_libraries(tpmon_channel PRIVATE Boost::headers ${PROTON})
