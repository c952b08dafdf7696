file(GLOB migrations CONFIGURE_DEPENDS sql/migrations/*.sql)
file(GLOB routines CONFIGURE_DEPENDS sql/routines/*.sql)
tpmon_embed(${CMAKE_CURRENT_BINARY_DIR}/migrations.inc ${migrations})
tpmon_embed(${CMAKE_CURRENT_BINARY_DIR}/routines.inc ${routines})

tpmon_layer(tpmon_dbq dbq
  SOURCES apply.cpp authority.cpp canceller.cpp catalog.cpp catch_up.cpp channel_calls.cpp connection.cpp control.cpp
          database_sink.cpp databases.cpp dead_letters.cpp deployment.cpp digest.cpp embedded.cpp events.cpp
          forward.cpp gateways.cpp getter.cpp history.cpp input.cpp jobs.cpp json.cpp line_rule.cpp link.cpp
          liveness.cpp load_watch.cpp loader.cpp monitors.cpp objects.cpp ownership.cpp params.cpp pipeline.cpp
          reader.cpp receivers.cpp records.cpp scan_floor.cpp schema.cpp senders.cpp service_calls.cpp sleep_flags.cpp
          spread.cpp standing.cpp status.cpp stop_signals.cpp text.cpp topics.cpp upkeep.cpp wakeups.cpp
  USES tpmon_definitions PostgreSQL::PostgreSQL nlohmann_json::nlohmann_json)
target_include_directories(tpmon_dbq PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tpmon_dbq PRIVATE OpenSSL::Crypto)
# The embedded SQL is longer than the standard obliges a compiler to accept in one literal.
set_source_files_properties(schema.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
