-- tpmon's advisory locks, and who holds them.

-- The first halves of their keys. The second half is the object's id.
CREATE OR REPLACE FUNCTION dbq_store.apply_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN ${apply_lock};
CREATE OR REPLACE FUNCTION dbq_store.queue_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525001;
CREATE OR REPLACE FUNCTION dbq_store.sleep_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525002;
CREATE OR REPLACE FUNCTION dbq_store.census_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525003;
CREATE OR REPLACE FUNCTION dbq_store.group_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525004;
CREATE OR REPLACE FUNCTION dbq_store.monitor_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525005;
CREATE OR REPLACE FUNCTION dbq_store.job_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525006;
CREATE OR REPLACE FUNCTION dbq_store.promotion_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525007;
CREATE OR REPLACE FUNCTION dbq_store.pulse_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525008;
CREATE OR REPLACE FUNCTION dbq_store.session_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525009;
CREATE OR REPLACE FUNCTION dbq_store.spread_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525010;
CREATE OR REPLACE FUNCTION dbq_store.reservation_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525011;
CREATE OR REPLACE FUNCTION dbq_store.gateway_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525012;
CREATE OR REPLACE FUNCTION dbq_store.receipt_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525013;
CREATE OR REPLACE FUNCTION dbq_store.sender_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525014;
CREATE OR REPLACE FUNCTION dbq_store.subscriber_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525015;
CREATE OR REPLACE FUNCTION dbq_store.parking_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525016;
CREATE OR REPLACE FUNCTION dbq_store.ticket_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525017;
CREATE OR REPLACE FUNCTION dbq_store.pace_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525018;
CREATE OR REPLACE FUNCTION dbq_store.chain_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525019;
CREATE OR REPLACE FUNCTION dbq_store.attempt_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525020;
CREATE OR REPLACE FUNCTION dbq_store.sharing_lock() RETURNS integer IMMUTABLE LANGUAGE sql RETURN 1953525021;

CREATE OR REPLACE FUNCTION dbq_store.sleep_slot(queue_id integer) RETURNS integer IMMUTABLE LANGUAGE sql
RETURN queue_id % ${sleep_slots};

-- Who holds tpmon's advisory locks of one kind in this database. Only sessions' locks are held shared: on any
-- other, that is a passing test of whether it is free.
CREATE OR REPLACE FUNCTION dbq_store.lock_holders(kind integer) RETURNS TABLE (id integer, pid integer)
LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
  SELECT objid::integer, l.pid FROM pg_catalog.pg_locks l
  WHERE locktype = 'advisory' AND granted AND classid = kind::oid AND objsubid = 2
    AND (mode = 'ExclusiveLock' OR kind = dbq_store.session_lock())
    AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database());
END $$;

-- The sessions that have a queue, alone or as one of those that serve it by key. `run` tells one run of a service from its
-- session's next. It is the transaction, until the service chains another to it.
CREATE OR REPLACE FUNCTION dbq_store.queue_holders(queue_id integer) RETURNS TABLE (pid integer, run text, chained boolean) LANGUAGE sql AS $$
  WITH held AS MATERIALIZED (
    SELECT * FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 2
      AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()))
  SELECT queue.pid, coalesce(chain.objid::text, queue.virtualtransaction), chain.pid IS NOT NULL
  FROM held queue LEFT JOIN held chain ON (chain.pid, chain.classid) = (queue.pid, dbq_store.chain_lock()::oid)
  WHERE (queue.classid, queue.objid) = (dbq_store.queue_lock()::oid, queue_id::oid)
$$;

-- The other transactions that have touched a queue's sequence and are still open: every open writer is one.
-- A dump, which only selects from it, is not.
CREATE OR REPLACE FUNCTION dbq_store.open_writers(sequences regclass[]) RETURNS text[] LANGUAGE sql AS $$
  SELECT coalesce(array_agg(DISTINCT CASE WHEN pid IS NULL THEN 'prepared' ELSE virtualtransaction END), '{}')
  FROM pg_catalog.pg_locks
  WHERE relation = ANY (sequences::oid[]) AND mode = 'RowExclusiveLock' AND pid IS DISTINCT FROM pg_catalog.pg_backend_pid()
    AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database())
$$;

CREATE OR REPLACE VIEW dbq_store.running_monitor AS
SELECT * FROM dbq_store.monitor
WHERE ended_at IS NULL AND id IN (SELECT id FROM dbq_store.lock_holders(dbq_store.monitor_lock()));
