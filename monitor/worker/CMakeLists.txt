tpmon_layer(tpmon_worker USES tpmon_services tpmon_trace)
