tpmon_layer(tpmon_mq USES tpmon_catalog)
