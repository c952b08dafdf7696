tpmon_layer(tpmon_runtime monitor/runtime
  SOURCES background.cpp board.cpp child.cpp crash.cpp death.cpp duty.cpp ending.cpp helpers.cpp housekeeper.cpp
          links.cpp log.cpp module_check.cpp notice_log.cpp planner.cpp presence.cpp programs.cpp progress.cpp
          pulse.cpp redaction.cpp rules.cpp scheduler.cpp service_thread.cpp side_process.cpp supervisor.cpp
          tallies.cpp time_limits.cpp turn.cpp watcher.cpp worker.cpp
  USES tpmon_admin tpmon_services)
target_link_libraries(tpmon_runtime PRIVATE spdlog::spdlog)
