-- Queues that were made from models: a command's own temporary ones, and the end of any.

-- What a temporary queue's `gateway` may be: a monitor, or minus the process of a command that subscribes or calls.
CREATE OR REPLACE FUNCTION dbq_store.temporary_holders() RETURNS SETOF integer LANGUAGE sql AS $$
  SELECT id FROM dbq_store.lock_holders(dbq_store.gateway_lock())
  UNION ALL SELECT -id FROM dbq_store.lock_holders(dbq_store.subscriber_lock())
$$;

-- Its sequence is kept for another, since a monitor may be reading it.
CREATE OR REPLACE FUNCTION dbq_store.erase_queue(id integer) RETURNS void LANGUAGE sql
SET enable_seqscan = off SET jit = off AS $$
  SELECT pg_advisory_xact_lock(dbq_store.census_lock(), $1);
  WITH gone AS (DELETE FROM dbq_store.queue q WHERE q.id = $1 RETURNING name, sequence),
  described AS (DELETE FROM dbq_store.object WHERE (family, kind) = ('QUEUE', 'QLOCAL') AND name = (SELECT name FROM gone))
  INSERT INTO dbq_store.spare_sequence SELECT sequence FROM gone;
  DELETE FROM dbq_store.message WHERE queue_id = $1;
  DELETE FROM dbq_store.delayed WHERE queue_id = $1;
  DELETE FROM dbq_store.tally WHERE (kind, subject) = ('delayed', $1::text);
  DELETE FROM dbq_store.removal WHERE queue_id = $1;
  DELETE FROM dbq_store.dormant WHERE queue_id = $1;
  DELETE FROM dbq_store.census WHERE queue_id = $1;
$$;

-- Ids are not reused, so what a late put leaves behind can reach no other client. The next tidy removes it.
CREATE OR REPLACE FUNCTION dbq_store.drop_temporary_queue(id integer) RETURNS void LANGUAGE sql
SET enable_seqscan = off SET jit = off AS $$
  SELECT dbq_store.tell_publishers(s) FROM dbq_store.subscription s WHERE temporary_id = $1;
  DELETE FROM dbq_store.subscription WHERE temporary_id = $1;
  SELECT dbq_store.erase_queue($1) WHERE $1 >= ${first_temporary_id};
$$;

-- For a link that ends. The queue of a shared subscription stays for the others.
CREATE OR REPLACE FUNCTION dbq_store.leave_temporary_queue(id integer) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  others integer;
BEGIN
  UPDATE dbq_store.subscription SET sharers = sharers - 1 WHERE temporary_id = id RETURNING sharers INTO others;
  IF coalesce(others, 0) = 0 THEN
    PERFORM dbq_store.drop_temporary_queue(id);
  END IF;
END $$;

-- Erases some permanent dynamic queues that have been deleted, and returns how many. The last queue stays, so that no id is
-- given twice.
CREATE OR REPLACE FUNCTION dbq_store.forget_dynamic_queues() RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
  -- A put that found a queue before its deletion has an older snapshot until it has drawn its number.
  oldest integer := (SELECT max(age(backend_xmin)) FROM pg_catalog.pg_stat_activity WHERE datname = pg_catalog.current_database());
  deleted integer[] := ARRAY(
    SELECT id FROM dbq_store.queue
    WHERE CASE WHEN retired AND creator IS NOT NULL AND id < dbq_store.last_queue_id() AND age(xmin) > coalesce(oldest, 0)
               THEN NOT dbq_store.holds_any(id) END LIMIT 100);
  q dbq_store.queue;
  erased integer := 0;
BEGIN
  PERFORM FROM dbq_store.manager WHERE deleted <> '{}' FOR UPDATE SKIP LOCKED;
  IF NOT FOUND THEN
    RETURN 0;
  END IF;
  FOR q IN SELECT * FROM dbq_store.queue WHERE id = ANY (deleted) AND retired AND age(xmin) > coalesce(oldest, 0) LOOP
    CONTINUE WHEN dbq_store.open_writers(ARRAY[q.sequence]) <> '{}';
    CONTINUE WHEN dbq_store.holds_any(q.id);
    PERFORM dbq_store.erase_queue(q.id);
    erased := erased + 1;
  END LOOP;
  RETURN erased;
END $$;

-- Drops the temporary queues whose holders have gone, and those of `restarted`.
CREATE OR REPLACE FUNCTION dbq_store.tidy_temporary_queues(restarted integer) RETURNS void LANGUAGE sql
SET enable_seqscan = off SET jit = off AS $$
  SELECT dbq_store.drop_temporary_queue(id) FROM (
    SELECT id FROM dbq_store.queue WHERE id >= ${first_temporary_id}
      AND (gateway = restarted OR gateway NOT IN (SELECT dbq_store.temporary_holders()))
    UNION SELECT queue_id FROM (SELECT queue_id FROM dbq_store.message UNION ALL SELECT queue_id FROM dbq_store.delayed) put
    WHERE queue_id >= ${first_temporary_id} AND NOT EXISTS (SELECT FROM dbq_store.queue WHERE id = queue_id)
    ORDER BY 1 LIMIT 500) abandoned
$$;

-- Makes this session a holder. Returns the `gateway` of its temporary queues.
CREATE OR REPLACE FUNCTION dbq_store.become_holder() RETURNS integer LANGUAGE sql AS $$
  SELECT dbq_store.tidy_temporary_queues(-pg_backend_pid()), pg_advisory_lock(dbq_store.subscriber_lock(), pg_backend_pid());
  SELECT -pg_backend_pid();
$$;
