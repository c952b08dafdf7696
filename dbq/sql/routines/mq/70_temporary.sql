-- Temporary queues: a command's own, and the end of any.

-- What a temporary queue's `gateway` may be: a monitor, or minus the process of a command that subscribes or calls.
CREATE OR REPLACE FUNCTION dbq_store.temporary_holders() RETURNS SETOF integer LANGUAGE sql AS $$
  SELECT id FROM dbq_store.lock_holders(dbq_store.gateway_lock())
  UNION ALL SELECT -id FROM dbq_store.lock_holders(dbq_store.subscriber_lock())
$$;

-- Ids are not reused, so what a late put leaves behind can reach no other client. The next tidy removes it.
CREATE OR REPLACE FUNCTION dbq_store.drop_temporary_queue(id integer) RETURNS void LANGUAGE sql
SET enable_seqscan = off SET jit = off AS $$
  SELECT dbq_store.tell_publishers(s) FROM dbq_store.subscription s WHERE temporary_id = $1;
  DELETE FROM dbq_store.subscription WHERE temporary_id = $1;
  SELECT pg_advisory_xact_lock(dbq_store.census_lock(), $1);
  WITH gone AS (DELETE FROM dbq_store.queue q WHERE q.id = $1 AND q.gateway IS NOT NULL RETURNING name, sequence),
  described AS (DELETE FROM dbq_store.object WHERE family = 'QUEUE' AND name = (SELECT name FROM gone))
  INSERT INTO dbq_store.spare_sequence SELECT sequence FROM gone;
  DELETE FROM dbq_store.message WHERE queue_id = $1;
  DELETE FROM dbq_store.delayed WHERE queue_id = $1;
  DELETE FROM dbq_store.delayed_change WHERE queue_id = $1;
  DELETE FROM dbq_store.removal WHERE queue_id = $1;
  DELETE FROM dbq_store.census WHERE queue_id = $1;
$$;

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
