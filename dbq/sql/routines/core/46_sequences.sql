-- Each queue's sequence.

-- A role that default privileges gave a sequence to could set it by its oid, with no use of the schema.
CREATE OR REPLACE FUNCTION dbq_store.make_private_sequence(name text) RETURNS regclass LANGUAGE plpgsql AS $$
DECLARE
  made regclass;
BEGIN
  EXECUTE format('CREATE SEQUENCE dbq_store.%I CACHE 1', name);
  made := format('dbq_store.%I', name);
  PERFORM dbq_store.make_private('TABLE', made::text, relowner, relacl) FROM pg_class WHERE oid = made;
  RETURN made;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.make_sequence(queue_id integer) RETURNS regclass LANGUAGE sql
RETURN dbq_store.make_private_sequence('seq_' || queue_id::text);

-- A dump locks every table and sequence at once, so the database must not outgrow the server's lock table.
CREATE OR REPLACE FUNCTION dbq_store.check_room_for_sequences(more integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  sessions integer := current_setting('max_connections')::integer + current_setting('max_prepared_transactions')::integer;
  each_locks integer := current_setting('max_locks_per_transaction');
  needed bigint := more + (SELECT count(*) FROM pg_class WHERE relkind IN ('r', 'p', 'S'));
BEGIN
  IF needed > each_locks::bigint * sessions THEN
    PERFORM dbq_store.fail(
      ${not_allowed}, format('with so many queues, pg_dump would need %s locks, and this server has room for %s', needed, each_locks * sessions),
      format('Set max_locks_per_transaction to %s or more, and restart PostgreSQL.', needed / sessions + 8));
  END IF;
END $$;

-- Making a sequence holds a lock until commit, and PostgreSQL's lock table is too small for 32,000 of them.
-- So the caller makes them beforehand, `most` to a transaction. Returns whether more are needed.
CREATE OR REPLACE FUNCTION dbq_store.make_sequences(queues text[], most integer) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  last_id integer;
  checked boolean := false;
  needed integer := (SELECT count(*) FROM unnest(queues) wanted
                     WHERE NOT EXISTS (SELECT FROM dbq_store.queue WHERE name = wanted));
BEGIN
  PERFORM FROM dbq_store.manager WHERE needed > 0 FOR UPDATE;
  last_id := dbq_store.last_queue_id();
  FOR id IN last_id + 1 .. last_id + needed LOOP
    CONTINUE WHEN to_regclass('dbq_store.seq_' || id) IS NOT NULL;
    IF most = 0 THEN
      RETURN true;
    -- The check counts the whole database, so queues that come one at a time share one.
    ELSIF NOT checked AND (needed > 1 OR id % 64 = 0) THEN
      PERFORM dbq_store.check_room_for_sequences(last_id + needed - id + 64);
      checked := true;
    END IF;
    PERFORM dbq_store.make_sequence(id);
    most := most - 1;
  END LOOP;
  RETURN false;
END $$;
