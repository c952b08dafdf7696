tpmon_layer(tpmon_admin monitor/admin
  SOURCES activity.cpp authorities.cpp command_server.cpp display.cpp dump.cpp events.cpp execute.cpp objects.cpp policy.cpp queue_control.cpp queue_watch.cpp
          remote.cpp rules.cpp session.cpp state.cpp status.cpp topics.cpp tracer.cpp users.cpp
  USES tpmon_dbq tpmon_security Threads::Threads)
target_link_libraries(tpmon_admin PRIVATE Boost::headers)
