-- Counts of delayed messages and dead letters. Every insert and delete notes its change, so that nobody counts the rows.

-- It takes only the changes that it need not wait for, so writers never wait for one another.
CREATE OR REPLACE FUNCTION dbq_store.fold_tally(kind text, subject text) RETURNS void
LANGUAGE sql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  WITH folded AS (DELETE FROM dbq_store.tally WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM dbq_store.tally t WHERE (t.kind, t.subject) = ($1, $2) FOR UPDATE SKIP LOCKED)) RETURNING change)
  INSERT INTO dbq_store.tally SELECT $1, $2, sum(change) FROM folded HAVING sum(change) <> 0
$$;

CREATE OR REPLACE FUNCTION dbq_store.add_to_tally(kind text, subject text, change bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF change = 0 THEN
    RETURN;
  END IF;
  INSERT INTO dbq_store.tally VALUES (kind, subject, change);
  -- Once in a transaction, or a long one would pass its own rows again and again.
  IF random() < 0.02 AND NOT dbq_store.keeps_snapshot() AND current_setting('dbq.folded', true) IS DISTINCT FROM 'on' THEN
    PERFORM set_config('dbq.folded', 'on', true);
    PERFORM dbq_store.fold_tally(kind, subject);
  END IF;
END $$;

-- For what a long transaction has left.
CREATE OR REPLACE FUNCTION dbq_store.fold_tallies() RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.fold_tally(kind, subject) FROM (
    SELECT kind, subject FROM dbq_store.tally WHERE NOT dbq_store.keeps_snapshot() GROUP BY 1, 2 HAVING count(*) > 100) long
$$;

CREATE OR REPLACE FUNCTION dbq_store.count_delayed(queue_id integer, change bigint) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.add_to_tally('delayed', queue_id::text, change)
$$;

-- It runs as its owner, for dbq.queues.
CREATE OR REPLACE FUNCTION dbq_store.delayed_on(queue_id integer) RETURNS bigint STABLE LANGUAGE sql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
RETURN (SELECT coalesce(sum(change), 0) FROM dbq_store.tally WHERE (kind, subject) = ('delayed', queue_id::text));

-- For dead letters that have just been stored, or with a `sign` of -1 for those that are about to be deleted.
CREATE OR REPLACE FUNCTION dbq_store.count_dead(ids bigint[], sign integer) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
  PERFORM dbq_store.add_to_tally(reason, queue, sign * count(*)) FROM dbq_store.dead_letter WHERE id = ANY (ids) GROUP BY reason, queue;
END $$;
