tpmon_layer(tpmon_admin USES tpmon_mq tpmon_security)
