tpmon_layer(tpmon_membership USES tpmon_queue)
