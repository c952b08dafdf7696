file(GLOB migrations CONFIGURE_DEPENDS ../sql/migrations/*.sql)
# In the order of their numbers, since a view or a function in standard SQL needs what it names to be there.
file(GLOB core CONFIGURE_DEPENDS ../sql/routines/core/*.sql)
file(GLOB mq CONFIGURE_DEPENDS ../sql/routines/mq/*.sql)
set(routines ${core} ${mq})
list(SORT routines COMPARE FILE_BASENAME)
tpmon_embed(${CMAKE_CURRENT_BINARY_DIR}/migrations.inc ${migrations})
tpmon_embed(${CMAKE_CURRENT_BINARY_DIR}/routines.inc ${routines})

tpmon_layer(tpmon_catalog USES tpmon_membership tpmon_amqp)
# The embedded SQL is longer than the standard obliges a compiler to accept in one literal.
target_compile_options(tpmon_catalog PRIVATE -Wno-overlength-strings)
