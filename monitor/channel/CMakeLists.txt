tpmon_layer(tpmon_channel monitor/channel
  SOURCES beacon.cpp client.cpp committer.cpp control.cpp coordinator.cpp crowd.cpp dispatcher.cpp engine.cpp entry.cpp feed.cpp
          gateway.cpp inbound.cpp journal.cpp link.cpp listeners.cpp message.cpp network.cpp outlet.cpp partner.cpp
          passwords.cpp receiver.cpp senders.cpp shipper.cpp store.cpp transactions.cpp
  USES tpmon_admin tpmon_client tpmon_runtime)
target_link_libraries(tpmon_channel PRIVATE Boost::headers)
