tpmon_layer(tpmon_admin monitor/admin
  SOURCES authorities.cpp command_server.cpp display.cpp dump.cpp events.cpp execute.cpp objects.cpp policy.cpp
          remote.cpp rules.cpp session.cpp state.cpp status.cpp topics.cpp
  USES tpmon_dbq tpmon_security)
