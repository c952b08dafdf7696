find_library(SYSTEMD systemd REQUIRED)

file(GLOB starter CONFIGURE_DEPENDS starter/*)
tpmon_embed(${CMAKE_CURRENT_BINARY_DIR}/starter.inc ${starter})

tpmon_layer(tpmon_cli USES tpmon_client tpmon_console tpmon_gateway tpmon_load PRIVATELY ${SYSTEMD} WITHOUT main.cpp)

add_executable(tpmon main.cpp)
# Modules call the ee_ and CBLEE functions, which nothing in the program itself refers to.
target_link_libraries(tpmon PRIVATE tpmon_cli)
target_link_options(tpmon PRIVATE "LINKER:--undefined=ee_sql_call,--undefined=CBLEETRN"
                    "LINKER:--export-dynamic-symbol=ee_*,--export-dynamic-symbol=CBLEE*")
set_target_properties(tpmon PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
foreach(command IN LISTS operator_commands)
  file(CREATE_LINK tpmon ${PROJECT_BINARY_DIR}/bin/${command} SYMBOLIC)
endforeach()
