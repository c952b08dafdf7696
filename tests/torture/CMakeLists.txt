test_module(torture_service service.cpp)

# The checker links nothing of tpmon's.
add_library(torture_checker STATIC checker.cpp)
add_executable(torture channel.cpp faults.cpp forwarding.cpp host.cpp main.cpp operator.cpp relay.cpp rig.cpp writers.cpp)
target_link_libraries(torture PRIVATE torture_checker test_support)
target_compile_definitions(torture PRIVATE TORTURE_SERVICE="$<TARGET_FILE:torture_service>")
add_dependencies(torture torture_service node_modules)

add_executable(checker_tests checker_test.cpp)
target_link_libraries(checker_tests PRIVATE torture_checker GTest::gmock GTest::gtest_main)
add_test(NAME torture.checker COMMAND checker_tests --gtest_brief=1)

# With no --minutes or --faults, a run has each kind of fault once.
foreach(seed 1 2)
  add_test(NAME torture.seed${seed} COMMAND torture --seed ${seed} --only queues)
  set_tests_properties(torture.seed${seed} PROPERTIES TIMEOUT 1800)
endforeach()
foreach(part channel forwarding)
  add_test(NAME torture.${part} COMMAND torture --seed 1 --only ${part})
  set_tests_properties(torture.${part} PROPERTIES TIMEOUT 1800)
endforeach()

# A broken tpmon must be reported, and for what was broken.
set(parts gaps lock transaction parking fencing receipt forwarding)
set(findings "out of order" "overlap" "dropped" "out of order: .*BY_" "overlap" "channel: .*doubled" "forwarding: .*doubled")
foreach(part finding IN ZIP_LISTS parts findings)
  add_test(NAME torture.broken_${part} COMMAND torture --seed 1 --break ${part})
  set_tests_properties(torture.broken_${part} PROPERTIES TIMEOUT 1800 PASS_REGULAR_EXPRESSION "VIOLATED ${finding}")
endforeach()
