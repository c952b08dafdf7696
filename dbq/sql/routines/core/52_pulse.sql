-- Which monitors are alive, and the end of sessions that are not. dbq/README.md has the argument.

-- Takes a monitor's lock for this session, first ending any earlier session of that monitor which still has it.
CREATE OR REPLACE FUNCTION dbq_store.take_over(kind integer, monitor_id integer) RETURNS void LANGUAGE sql
SET lock_timeout = '2s' SET client_min_messages = error AS $$
  SELECT pg_terminate_backend(pid) FROM dbq_store.lock_holders(kind) WHERE id = monitor_id AND pid <> pg_backend_pid();
  SELECT pg_advisory_lock(kind, monitor_id);
$$;

-- One beat of a worker's pulse. `roster` names the others that could take a share of its queues.
CREATE OR REPLACE FUNCTION dbq_store.pulse_beat(monitor_id integer, OUT writable boolean, OUT share_revision bigint, OUT roster text)
LANGUAGE plpgsql AS $$
BEGIN
  SELECT me.share_revision, ARRAY(
    SELECT other.id FROM dbq_store.monitor other
    WHERE CASE WHEN other.name = me.name AND other.id <> me.id AND other.ended_at IS NULL
                    AND other.end_request IS DISTINCT FROM 'no_drain'
               -- Cheaper than pg_locks, and this runs several times a second.
               THEN NOT pg_try_advisory_xact_lock_shared(dbq_store.pulse_lock(), other.id) END
    ORDER BY 1)
  INTO share_revision, roster FROM dbq_store.monitor me WHERE me.id = monitor_id;
  writable := current_setting('transaction_read_only') = 'off';
END $$;

-- Every worker's sessions, and whether that worker has a pulse other than the caller's. Those of a service's processes carry
-- their monitor's id negated. The caller's own are left out, since its threads look after them.
CREATE OR REPLACE FUNCTION dbq_store.worker_sessions(caller integer) RETURNS TABLE (monitor_id integer, pid integer, has_pulse boolean)
LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
  SELECT abs(s.id), s.pid, NOT pg_try_advisory_xact_lock_shared(dbq_store.pulse_lock(), abs(s.id))
  FROM dbq_store.lock_holders(dbq_store.session_lock()) s WHERE s.id NOT IN (-caller, -2147483648);
END $$;

-- The lock shows that a pid is still the session that the caller saw.
CREATE OR REPLACE FUNCTION dbq_store.end_sessions(monitor_id integer, pids bigint[]) RETURNS bigint LANGUAGE sql
SET client_min_messages = error AS $$
  SELECT count(pg_terminate_backend(pid)) FROM dbq_store.lock_holders(dbq_store.session_lock())
  WHERE id IN (monitor_id, -monitor_id) AND pid = ANY (pids)
$$;
