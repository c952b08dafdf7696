tpmon_layer(tpmon_supervisor USES tpmon_worker)
