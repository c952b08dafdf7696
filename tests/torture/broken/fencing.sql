-- A new dispatcher does not wait for the old one's transactions, and the old one is never told.
CREATE OR REPLACE FUNCTION dbq_store.dispatches(queue_id integer, token uuid) RETURNS boolean STABLE LANGUAGE sql RETURN true;
DO $$ BEGIN
  EXECUTE replace(pg_get_functiondef('dbq_store.take_over_keys'::regproc), 'pg_try_advisory_xact_lock(', 'pg_try_advisory_xact_lock_shared(');
END $$;
