tpmon_layer(tpmon_definitions definitions
  SOURCES conname.cpp diagnostics.cpp load.cpp model.cpp mq_reason.cpp mqsc_command.cpp mqsc_grammar.cpp mqsc_kinds.cpp
          mqsc_script.cpp multicast.cpp options.cpp settings.cpp text_lexer.cpp text_printer.cpp text_reader.cpp validate.cpp
          stanzas.cpp trace_rules.cpp values.cpp yaml_printer.cpp yaml_reader.cpp
  USES fmt::fmt)
target_link_libraries(tpmon_definitions PRIVATE Boost::program_options yaml-cpp)
