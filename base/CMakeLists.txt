# The shared client library holds some of it.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

tpmon_layer(tpmon_base USES fmt::fmt nlohmann_json::nlohmann_json
            PRIVATELY Boost::program_options OpenSSL::SSL spdlog::spdlog)
add_subdirectory(amqp)
