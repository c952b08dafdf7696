# The peers' consumers and the empty service are part of what is timed.
add_compile_options(-O1)

test_module(bench_service service.cpp)
add_executable(bench bank.cpp catalog.cpp channel.cpp cobol.cpp contender.cpp flow.cpp footprint.cpp graphile.cpp keyed_queues.cpp
                     keys.cpp latency.cpp main.cpp night.cpp recovery.cpp run.cpp sites.cpp sql_peers.cpp throughput.cpp topics.cpp tpmon.cpp trial.cpp)
target_link_libraries(bench PRIVATE test_support tpmon_client)
add_dependencies(bench bench_service cobol_modules node_modules)

# Each run checks its effects. This one is too small for its figures to mean anything.
add_test(NAME bench.small COMMAND bench --rounds 1 --shrink 200 --only "tpmon$|SKIP LOCKED$|array of 64$" put bulk latency amqp)
add_test(NAME bench.bystander COMMAND bench --shrink 50 --only "hung|apply" bystander)
add_test(NAME bench.channels COMMAND bench --rounds 1 --shrink 200 sites topics catalog)
add_test(NAME bench.languages COMMAND bench --rounds 1 --shrink 200 --only "^tpmon|SKIP LOCKED" languages cobol call)
add_test(NAME bench.keys COMMAND bench --rounds 1 --shrink 200 --only "^tpmon$|SKIP LOCKED$|1,000,000$|by branch$" held slow parked keybank)
