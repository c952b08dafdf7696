-- Getting: how a program takes messages from a queue that no service reads.

-- The numbers of the next messages for dbq.get, locked. Getters by correlation id pass one another.
-- NULL if a channel's receivers have the queue, since some of its messages are then in their hands.
CREATE OR REPLACE FUNCTION dbq_store.lock_next(queue_id integer, most integer, correlation_id text) RETURNS bigint[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  IF correlation_id IS NOT NULL THEN
    IF NOT EXISTS (SELECT FROM dbq_store.message m
                   WHERE m.queue_id = lock_next.queue_id AND m.correlation_id = lock_next.correlation_id) THEN
      RETURN '{}';
    ELSIF NOT pg_try_advisory_xact_lock_shared(dbq_store.reservation_lock(), queue_id) THEN
      RETURN NULL;
    END IF;
    RETURN ARRAY(
      SELECT m.seq FROM dbq_store.message m
      WHERE m.queue_id = lock_next.queue_id AND m.correlation_id = lock_next.correlation_id
        AND (m.expires_at > clock_timestamp()) IS NOT FALSE
      ORDER BY m.seq LIMIT most FOR UPDATE SKIP LOCKED);
  END IF;
  -- A caller that finds nothing takes no lock, so it holds nobody up while it waits.
  IF NOT EXISTS (SELECT FROM dbq_store.occupied($1) numbers, dbq_store.waiting($1, numbers)) THEN
    RETURN '{}';
  ELSIF NOT pg_try_advisory_xact_lock_shared(dbq_store.reservation_lock(), queue_id) THEN
    RETURN NULL;
  END IF;
  PERFORM pg_advisory_xact_lock(dbq_store.queue_lock(), queue_id);
  PERFORM dbq_store.expire(queue_id);
  RETURN ARRAY(
    SELECT m.seq FROM unnest(dbq_store.occupied($1)) span, LATERAL (
      SELECT m.seq FROM dbq_store.message m
      WHERE m.queue_id = lock_next.queue_id AND m.seq >= lower(span) AND m.seq < upper(span)
        AND (m.expires_at > clock_timestamp()) IS NOT FALSE
      ORDER BY m.seq FOR UPDATE) m
    LIMIT most);
END $$;

CREATE OR REPLACE FUNCTION dbq_store.fail_reserved(queue text) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.fail(${in_use}, format('queue %s is in use: a channel''s receivers hold some of its messages', queue),
                        'Try again when they have settled them. DISPLAY QSTATUS shows who they are.')
$$;

CREATE OR REPLACE FUNCTION dbq_store.check_gettable(q dbq_store.queue) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF q.forward_to IS NOT NULL THEN
    PERFORM dbq_store.fail(${in_use}, format('queue %s is on resource manager %s', q.name, q.forward_to), 'Get from that database.');
  ELSIF q.service IS NOT NULL THEN
    PERFORM dbq_store.fail(${in_use}, format('queue %s is read by service %s', q.name, q.service),
                           format('tpmon browse -q %s shows its messages without taking them.', q.name));
  ELSIF q.transmits AND NOT q.retired THEN
    PERFORM dbq_store.fail(${in_use}, format('queue %s is a transmission queue: only its channel may take its messages', q.name),
                           format('tpmon browse -q %s shows them.', q.name));
  ELSIF q.gateway <> -pg_backend_pid() THEN
    PERFORM dbq_store.fail(${in_use}, format('queue %s is temporary: only the connection that made it may take its messages', q.name));
  ELSIF q.stop_reason IS NOT NULL THEN
    PERFORM dbq_store.fail(${read_stopped}, format('queue %s is read-stopped: %s', q.name, q.stop_reason),
                           format('Run eedbqstart -q %s.', q.name));
  ELSIF dbq_store.keeps_snapshot() THEN
    PERFORM dbq_store.check_snapshot();
  END IF;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.take(queue text, n integer, correlation_id text, wait interval)
RETURNS TABLE (message dbq.message, header jsonb) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  q dbq_store.queue := dbq_store.resolve_local_or_fail(queue);
  -- A receiver that has just gone is given this long to let go of the queue.
  patience timestamptz := clock_timestamp() + greatest(wait, '2 s');
  deadline timestamptz := clock_timestamp() + coalesce(wait, '0');
  pause_s double precision := 0.001;
  seqs bigint[];
BEGIN
  IF n IS NULL OR n < 1 THEN
    PERFORM dbq_store.fail(${bad_argument}, 'the number of messages to get must be at least 1');
  ELSIF wait > interval '0' AND dbq_store.keeps_snapshot() THEN
    PERFORM dbq_store.fail(${bad_argument}, 'a get can wait only at READ COMMITTED, where it can see new messages');
  END IF;
  LOOP
    PERFORM dbq_store.check_gettable(q);
    seqs := dbq_store.lock_next(q.id, n, correlation_id);
    IF cardinality(seqs) = 0 THEN
      -- No more than it takes, since nobody else can see them until this transaction ends.
      CONTINUE WHEN dbq_store.promote(q.id, n, correlation_id) > 0;
    END IF;
    -- Looked up again, because the queue may have been stopped while this call waited.
    q := dbq_store.resolve_local_or_fail(queue);
    EXIT WHEN cardinality(seqs) > 0 OR clock_timestamp() >= CASE WHEN seqs IS NULL THEN patience ELSE deadline END;
    PERFORM pg_sleep(least(pause_s, CASE WHEN seqs IS NOT NULL THEN date_part('epoch', deadline - clock_timestamp()) END));
    pause_s := least(pause_s * 1.5, 0.02);
  END LOOP;
  PERFORM dbq_store.check_gettable(q);
  IF seqs IS NULL THEN
    PERFORM dbq_store.fail_reserved(q.name);
  ELSIF cardinality(seqs) > 0 THEN
    RETURN QUERY SELECT dbq_store.as_message(m, q.name), m.header FROM dbq_store.numbered(q.id, seqs) m;
    PERFORM dbq_store.remove_taken(q, seqs);
    -- A queue that no monitor watches is kept up by those who read it.
    IF EXISTS (SELECT FROM unnest(seqs) seq WHERE seq % 256 = 0) THEN
      PERFORM dbq_store.take_census(q.id);
      PERFORM dbq_store.promote(q.id) WHERE correlation_id IS NULL;
    END IF;
  END IF;
END $$;

CREATE OR REPLACE FUNCTION dbq.get_as(
  caller dbq_store.caller, queue text, n integer, correlation_id text, wait interval)
RETURNS SETOF dbq.message LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF NOT dbq_store.is_owner(caller) THEN
    PERFORM dbq_store.demand(caller::text, true, 'QUEUE', queue, 'get');
  END IF;
  RETURN QUERY SELECT (message).* FROM dbq_store.take(queue, n, correlation_id, wait);
END $$;

CREATE OR REPLACE FUNCTION dbq.get(
  queue text, n integer DEFAULT 1, correlation_id text DEFAULT NULL, wait interval DEFAULT NULL)
RETURNS SETOF dbq.message LANGUAGE sql AS $$
  SELECT * FROM dbq.get_as(current_user COLLATE pg_catalog."default", queue, n, correlation_id, wait)
$$;

-- A get for a caller with a fixed buffer. A message that does not fit stays, and comes back with no body.
-- A stopped queue is a row of NULLs and not an error, which would end the caller's transaction.
CREATE OR REPLACE FUNCTION dbq.get_fitting_as(caller dbq_store.caller, queue text, room bigint)
RETURNS TABLE (seq bigint, length integer, body bytea) LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  q dbq_store.queue;
  seqs bigint[];
BEGIN
  IF NOT dbq_store.is_owner(caller) THEN
    PERFORM dbq_store.demand(caller::text, true, 'QUEUE', queue, 'get');
  END IF;
  q := dbq_store.resolve_local_or_fail(queue);
  IF q.stop_reason IS NOT NULL THEN
    RETURN NEXT;
    RETURN;
  END IF;
  PERFORM dbq_store.check_gettable(q);
  seqs := dbq_store.lock_next(q.id, 1, NULL);
  IF seqs IS NULL THEN
    PERFORM dbq_store.fail_reserved(q.name);
  END IF;
  SELECT m.seq, octet_length(m.body), CASE WHEN octet_length(m.body) <= room THEN m.body END INTO seq, length, body
  FROM dbq_store.numbered(q.id, seqs) m;
  IF FOUND THEN
    RETURN NEXT;
  END IF;
  IF body IS NOT NULL THEN
    PERFORM dbq_store.remove_taken(q, seqs);
  END IF;
END $$;
