-- A service's rate. Its sequence holds the time of its next free call, in nanoseconds, so no row changes for a call.

-- A sequence that no service has. None is dropped, since a transaction that has used one keeps it locked.
CREATE OR REPLACE FUNCTION dbq_store.spare_pace() RETURNS regclass LANGUAGE plpgsql AS $$
DECLARE
  number integer := 1;
  spare regclass;
BEGIN
  LOOP
    spare := to_regclass('dbq_store.pace_' || number);
    EXIT WHEN NOT EXISTS (SELECT FROM dbq_store.service s WHERE s.pace = spare);
    number := number + 1;
  END LOOP;
  spare := coalesce(spare, dbq_store.make_private_sequence('pace_' || number));
  PERFORM setval(spare, 1);
  RETURN spare;
END $$;

-- Books the next free calls, unless they are further off than the horizon. Returns how many microseconds it is until the first.
-- The block is rolled back, which frees the lock and leaves the sequence set.
CREATE OR REPLACE FUNCTION dbq_store.book_calls(pace regclass, calls integer, each_ns bigint, horizon_us bigint) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  now bigint;
  first_call bigint;
  wait_us bigint;
BEGIN
  PERFORM pg_advisory_xact_lock(dbq_store.pace_lock(), pace::oid::integer);
  now := extract(epoch FROM clock_timestamp()) * 1000000000;
  first_call := greatest(now, pg_sequence_last_value(pace));
  wait_us := (first_call - now) / 1000;
  IF wait_us <= horizon_us THEN
    PERFORM setval(pace, first_call + calls * each_ns);
  END IF;
  RAISE SQLSTATE ${undo_block};
EXCEPTION WHEN SQLSTATE ${undo_block} THEN
  RETURN wait_us;
END $$;
