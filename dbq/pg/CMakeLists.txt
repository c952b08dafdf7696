tpmon_layer(tpmon_pg USES tpmon_base PostgreSQL::PostgreSQL)
