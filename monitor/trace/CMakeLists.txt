tpmon_layer(tpmon_trace USES tpmon_mq tpmon_security Threads::Threads)
