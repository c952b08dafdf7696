-- What has become of each message: how that is recorded, shown and forgotten.

-- The row of history for a content from any table, if its queue keeps one. Inlined, so that it reads a body only if that is kept too.
CREATE OR REPLACE FUNCTION dbq_store.history_row(
  q dbq_store.queue, m anyelement, seq bigint, attempts integer, outcome text, error text, at timestamptz)
RETURNS SETOF dbq_store.history STABLE LANGUAGE sql AS $$
  SELECT m.id, seq, m.record, m.put_at, at, at + q.history, attempts, q.name, outcome, m.key, m.dedup, m.sender, m.job, error,
         CASE WHEN q.history_bodies IS NOT NULL THEN m.body END, at + q.history_bodies
  WHERE q.history IS NOT NULL
$$;

-- Adds messages that are about to be removed to their queue's history, if it keeps one.
CREATE OR REPLACE FUNCTION dbq_store.record_history(queue_id integer, seqs bigint[], how text, why text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  now timestamptz := clock_timestamp();
  succeeded boolean := how IN ('processed', 'taken');
  failed boolean := NOT succeeded AND how NOT IN ('forwarded', 'expired', 'purged', 'cancelled');
BEGIN
  INSERT INTO dbq_store.history
  SELECT h.* FROM dbq_store.queue q, dbq_store.numbered(q.id, seqs) m,
                  dbq_store.history_row(q, m, m.seq, dbq_store.failed_attempts(m) + succeeded::integer, how,
                                        coalesce(CASE WHEN failed THEN m.last_error END, why), now) h
  WHERE q.id = record_history.queue_id AND q.history IS NOT NULL;
END $$;

-- Lets the history's searches find the messages that a queue already has. One that is locked is about to leave.
CREATE OR REPLACE FUNCTION dbq_store.begin_history(queue_id integer) RETURNS void LANGUAGE sql SET enable_seqscan = off AS $$
  UPDATE dbq_store.message SET in_history = true WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM dbq_store.message m WHERE m.queue_id IN ($1, -$1) AND in_history IS NULL FOR UPDATE SKIP LOCKED))
$$;

CREATE OR REPLACE FUNCTION dbq_store.record_dead_history(ids bigint[], how text, why text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  now timestamptz := clock_timestamp();
BEGIN
  INSERT INTO dbq_store.history
  SELECT h.* FROM unnest(ids) chosen JOIN dbq_store.dead_letter d ON d.id = chosen JOIN dbq_store.queue q ON q.name = d.queue,
                  dbq_store.history_row(q, d, d.seq, d.rollbacks + coalesce(d.other_attempts, 0), how, why, now) h;
END $$;

-- For a message of any table that an operator is about to correct. This is kept whether or not its queue has a history.
CREATE OR REPLACE FUNCTION dbq_store.keep_original(m anyelement, queue text, attempts integer, who text, why text) RETURNS void
LANGUAGE sql AS $$
  INSERT INTO dbq_store.original (id, put_at, seq, record, attempt, queue, note, key, dedup, sender, job, body)
  VALUES (m.id, m.put_at, m.seq, m.record, attempts, queue, dbq_store.by_whom(who, why), m.key, m.dedup, m.sender, m.job, m.body)
$$;

-- The recorded entries, with the originals of corrected messages.
CREATE OR REPLACE VIEW dbq_store.past_entry AS
SELECT id, queue, seq, key, dedup, sender, job, record, put_at, at, outcome, attempt, error,
       CASE WHEN forget_body_at > now() THEN body END AS body
FROM dbq_store.history
UNION ALL
SELECT id, queue, seq, key, dedup, sender, job, record, put_at, at, 'corrected', attempt, note, body FROM dbq_store.original;

-- Those, and the messages that are still on the queues that keep a history.
CREATE OR REPLACE VIEW dbq_store.history_entry AS
TABLE dbq_store.past_entry
UNION ALL
SELECT m.id, q.name, m.seq, m.key, m.dedup, m.sender, m.job, m.record, m.put_at, NULL, 'waiting',
       coalesce(m.rollbacks, 0) + coalesce(m.other_attempts, 0) + coalesce(m.deaths, 0),
       coalesce(m.last_error, (SELECT 'its key is held: ' || h.cause FROM dbq_store.held_key h WHERE h.queue_id = q.id AND h.key = m.key)),
       CASE WHEN q.history_bodies IS NOT NULL THEN m.body END
FROM dbq_store.queue q JOIN dbq_store.message m ON abs(m.queue_id) = q.id WHERE q.history IS NOT NULL AND m.in_history
UNION ALL
SELECT d.id, q.name, NULL, d.key, d.dedup, d.sender, d.job, d.record, d.put_at, NULL, 'delayed', 0, NULL,
       CASE WHEN q.history_bodies IS NOT NULL THEN d.body END
FROM dbq_store.queue q JOIN dbq_store.delayed d ON d.queue_id = q.id WHERE q.history IS NOT NULL;

-- The reply that goes with an entry, or NULL. It runs as its owner, for dbq.history.
CREATE OR REPLACE FUNCTION dbq_store.reply_of(id bigint, outcome text) RETURNS bytea STABLE LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
  RETURN (SELECT r.body FROM dbq_store.kept_reply r
          WHERE outcome = 'processed' AND r.id = $1 AND r.status = 'ok' AND r.forget_at > now() ORDER BY r.at LIMIT 1);
END $$;

CREATE OR REPLACE FUNCTION dbq_store.forget_history() RETURNS bigint LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  entries bigint;
  bodies bigint;
  replies bigint;
BEGIN
  DELETE FROM dbq_store.history WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM dbq_store.history WHERE forget_at <= now() ORDER BY forget_at LIMIT 10000 FOR UPDATE SKIP LOCKED));
  GET DIAGNOSTICS entries = ROW_COUNT;
  UPDATE dbq_store.history SET body = NULL, forget_body_at = NULL WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM dbq_store.history WHERE forget_body_at <= now() ORDER BY forget_body_at LIMIT 10000 FOR UPDATE SKIP LOCKED));
  GET DIAGNOSTICS bodies = ROW_COUNT;
  DELETE FROM dbq_store.kept_reply WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM dbq_store.kept_reply WHERE forget_at <= now() ORDER BY forget_at LIMIT 10000 FOR UPDATE SKIP LOCKED));
  GET DIAGNOSTICS replies = ROW_COUNT;
  RETURN entries + bodies + replies;
END $$;
