tpmon_layer(tpmon_net USES tpmon_security Threads::Threads PRIVATELY Boost::headers)
