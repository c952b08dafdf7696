tpmon_layer(tpmon_definitions definitions
  SOURCES conname.cpp diagnostics.cpp load.cpp model.cpp mq_reason.cpp mqsc_command.cpp mqsc_grammar.cpp mqsc_kinds.cpp
          mqsc_script.cpp multicast.cpp options.cpp qm_ini.cpp settings.cpp stanzas.cpp text_lexer.cpp text_printer.cpp
          text_reader.cpp trace_rules.cpp trust.cpp validate.cpp values.cpp yaml_document.cpp yaml_printer.cpp
          yaml_reader.cpp
  USES fmt::fmt)
target_link_libraries(tpmon_definitions PRIVATE Boost::program_options OpenSSL::SSL yaml-cpp)
# The shared client library holds some of it.
set_target_properties(tpmon_definitions PROPERTIES POSITION_INDEPENDENT_CODE ON)
