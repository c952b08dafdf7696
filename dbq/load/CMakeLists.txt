tpmon_layer(tpmon_load USES tpmon_catalog)
