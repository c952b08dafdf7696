-- What happens when a time comes: delayed messages join their queue, expired ones leave, dedup ids and audit entries are
-- forgotten.

CREATE OR REPLACE FUNCTION dbq_store.ready_since(m dbq_store.content, at timestamptz) RETURNS dbq_store.content IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  m.ready_at := at;
  RETURN m;
END $$;

-- Moves due messages to the tail, as many as there is room for. Returns how many. Those with a correlation id are for a
-- get that takes them at once, so they need neither room nor their turn.
CREATE OR REPLACE FUNCTION dbq_store.promote(queue_id integer, most integer DEFAULT 10000, wanted_id text DEFAULT NULL)
RETURNS integer LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  now timestamptz := clock_timestamp();
  q dbq_store.queue;
  places tid[];
  sizes integer[];
  portion tid[];
  due dbq_store.content[];
BEGIN
  IF NOT EXISTS (SELECT FROM dbq_store.delayed d WHERE d.queue_id = promote.queue_id AND d.due_at <= now) THEN
    RETURN 0;
  END IF;
  SELECT * INTO q FROM dbq_store.queue WHERE id = queue_id;
  IF wanted_id IS NOT NULL THEN
    places := ARRAY(SELECT d.ctid FROM dbq_store.delayed d
                    WHERE d.queue_id = q.id AND d.correlation_id = wanted_id AND d.due_at <= now AND (d.expires_at > now) IS NOT FALSE
                    ORDER BY d.due_at, d.arrival LIMIT most FOR UPDATE SKIP LOCKED);
  ELSIF pg_try_advisory_xact_lock(dbq_store.promotion_lock(), queue_id) THEN
    IF q.capacity IS NOT NULL THEN
      most := least(most, greatest(0, q.capacity - dbq_store.depth(q.id)));
    END IF;
    places := ARRAY(SELECT d.ctid FROM dbq_store.delayed d WHERE d.queue_id = q.id AND d.due_at <= now
                    ORDER BY d.due_at, d.arrival LIMIT most FOR UPDATE SKIP LOCKED);
  END IF;
  sizes := ARRAY(SELECT (SELECT dbq_store.size_of(body, envelope, properties) FROM dbq_store.delayed WHERE ctid = place)
                 FROM unnest(places) place);
  FOR portion IN SELECT dbq_store.portions(places, sizes) LOOP
    WITH gone AS (DELETE FROM dbq_store.delayed d WHERE ctid = ANY (portion) RETURNING d::dbq_store.content AS m, due_at, arrival)
    SELECT array_agg(dbq_store.ready_since(m, due_at) ORDER BY due_at, arrival) INTO due FROM gone;
    -- These were admitted when they were put, so an inhibit does not hold them back.
    PERFORM dbq_store.store(q, due);
  END LOOP;
  PERFORM dbq_store.count_delayed(q.id, -cardinality(sizes));
  RETURN cardinality(sizes);
END $$;

-- Removes expired messages wherever they stand, so that they take no room. Returns how many.
CREATE OR REPLACE FUNCTION dbq_store.expire(queue_id integer) RETURNS integer LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  now timestamptz := clock_timestamp();
  seqs bigint[];
BEGIN
  -- A queue that is served by key may never be free, so its transactions lock their messages that can expire.
  IF NOT dbq_store.is_served_by_key(queue_id) THEN
    IF NOT pg_try_advisory_xact_lock(dbq_store.queue_lock(), queue_id) THEN
      RETURN 0;
    END IF;
  END IF;
  seqs := ARRAY(SELECT seq FROM (
    SELECT m.seq FROM dbq_store.message m WHERE m.queue_id IN (expire.queue_id, -expire.queue_id) AND m.expires_at <= now
    ORDER BY m.queue_id, m.expires_at LIMIT 10000 FOR UPDATE SKIP LOCKED) expired ORDER BY seq);
  IF cardinality(seqs) > 0 THEN
    PERFORM dbq_store.note_departure(queue_id, seqs, 'expired');
    PERFORM dbq_store.remove(queue_id, seqs);
  END IF;
  RETURN cardinality(seqs);
END $$;

-- The queues with a delay or an expiry that has run out, or is about to.
-- Each step of a recursion leaps to the next queue in an index.
CREATE OR REPLACE FUNCTION dbq_store.timed() RETURNS TABLE (id integer, expiring boolean, overdue boolean) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  RETURN QUERY
  WITH RECURSIVE due (queue_id, at) AS (
    SELECT 0, timestamptz 'infinity' UNION ALL
    SELECT next.* FROM due, LATERAL (
      SELECT d.queue_id, d.due_at FROM dbq_store.delayed d WHERE d.queue_id > due.queue_id ORDER BY 1, 2 LIMIT 1) next),
  expiry (queue_id, at) AS (
    SELECT -${first_temporary_id}, timestamptz 'infinity' UNION ALL
    SELECT next.* FROM expiry, LATERAL (
      SELECT m.queue_id, m.expires_at FROM dbq_store.message m
      WHERE m.queue_id > expiry.queue_id AND m.expires_at IS NOT NULL ORDER BY 1, 2 LIMIT 1) next)
  SELECT abs(queue_id), expires, at <= clock_timestamp()
  FROM (SELECT *, false FROM due UNION ALL SELECT *, true FROM expiry) both_kinds(queue_id, at, expires)
  WHERE at <= clock_timestamp() + interval '2 s';
END $$;

CREATE OR REPLACE FUNCTION dbq_store.forget_dedup_ids() RETURNS integer LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  forgotten integer;
BEGIN
  DELETE FROM dbq_store.dedup WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM dbq_store.dedup WHERE expires_at <= now() ORDER BY expires_at LIMIT 10000 FOR UPDATE SKIP LOCKED));
  GET DIAGNOSTICS forgotten = ROW_COUNT;
  RETURN forgotten;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.forget_audit(kept interval) RETURNS bigint LANGUAGE sql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  DELETE FROM dbq_store.original WHERE at < now() - kept;
  WITH forgotten AS (DELETE FROM dbq_store.audit WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM dbq_store.audit WHERE at < now() - kept ORDER BY at LIMIT 10000 FOR UPDATE SKIP LOCKED)) RETURNING 1)
  SELECT count(*) FROM forgotten
$$;
