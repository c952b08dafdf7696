tpmon_layer(tpmon_queue USES tpmon_pg tpmon_definitions)
