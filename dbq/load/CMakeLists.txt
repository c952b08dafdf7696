find_library(CSV csv REQUIRED)

tpmon_layer(tpmon_load USES tpmon_catalog PRIVATELY ${CSV})
