tpmon_layer(tpmon_runtime monitor/runtime
  SOURCES board.cpp child.cpp crash.cpp death.cpp duty.cpp ending.cpp gateway_process.cpp housekeeper.cpp links.cpp
          log.cpp planner.cpp presence.cpp programs.cpp progress.cpp pulse.cpp rules.cpp scheduler.cpp
          service_thread.cpp supervisor.cpp time_limits.cpp turn.cpp watcher.cpp worker.cpp
  USES tpmon_services Threads::Threads)
target_link_libraries(tpmon_runtime PRIVATE spdlog::spdlog)
