-- Taking messages off a queue. Every way off one that lasts ends in dbq_store.remove() or dbq.remove_one_as_monitor().

-- The monitor's read. No row: another transaction has the queue. Otherwise the first row has what the scan floor
-- needs, and each later one a message. A body longer than its share of 16 MiB is withheld, since a running total
-- would make the read half as slow again. A browser takes nothing, and so needs no lock.
CREATE OR REPLACE FUNCTION dbq_store.read(
  queue_id integer, revision bigint, numbers int8multirange, most integer, browsing boolean)
RETURNS TABLE (
  announced bigint, current boolean, snapshot text, last_drawn bigint,
  seq bigint, length integer, body bytea, id bigint, key text, dedup text,
  correlation_id text, reply_to text, sender text, put_at timestamptz, rollbacks integer, job text, record bigint,
  expires_at timestamptz, expired boolean, retry_in_s double precision, deaths integer, fault text, envelope bytea,
  header text, topic text, keeps_history boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  now timestamptz := clock_timestamp();
BEGIN
  announced := dbq_store.announced();
  IF NOT browsing THEN
    IF NOT pg_try_advisory_xact_lock(dbq_store.queue_lock(), queue_id) THEN
      RETURN;
    END IF;
  END IF;
  IF dbq_store.keeps_snapshot() THEN
    PERFORM dbq_store.check_snapshot();
  END IF;
  -- A later statement than the lock, so it sees what the last holder committed.
  RETURN QUERY
  SELECT announced, q.revision = read.revision, pg_current_snapshot()::text, pg_sequence_last_value(q.sequence),
         NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
         NULL, NULL, q.history IS NOT NULL
  FROM dbq_store.queue q WHERE q.id = read.queue_id
  UNION ALL (
    SELECT NULL::bigint, NULL::boolean, NULL::text, NULL::bigint, m.seq, size,
           CASE WHEN size <= 2 * dbq_store.longest_body() / most THEN m.body END,
           m.id, m.key, m.dedup, m.correlation_id, m.reply_to, m.sender, m.put_at, m.rollbacks, m.job, m.record, m.expires_at,
           m.expires_at <= now, date_part('epoch', m.retry_at - now), m.deaths, m.fault,
           CASE WHEN size <= 2 * dbq_store.longest_body() / most THEN m.envelope END, m.header::text, m.header ->> 'topic',
           NULL::boolean
    FROM dbq_store.waiting(read.queue_id, numbers) m,
         LATERAL (SELECT octet_length(m.body) + coalesce(octet_length(m.envelope), 0)) s(size) LIMIT most);
END $$;

-- A caller that resumed has not looked at its messages under this lock, so it is only out of date.
CREATE OR REPLACE FUNCTION dbq_store.fail_missing(resumed boolean) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.fail(CASE WHEN resumed THEN '40001' ELSE 'TP102' END, 'a message was no longer on its queue')
$$;

-- seqs must be ascending. Raises unless every one of them was there, which aborts the caller before its COMMIT.
-- For a caller that resumed, they must also show no other reader's marks.
CREATE OR REPLACE FUNCTION dbq_store.remove(queue_id integer, seqs bigint[], resumed boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  runs int8multirange := int8multirange(int8range(seqs[1], seqs[cardinality(seqs)] + 1));
  run int8range;
  removed integer;
BEGIN
  IF upper(runs) - lower(runs) <> cardinality(seqs) THEN
    runs := dbq_store.to_ranges(seqs);
  END IF;
  -- A scan for each run. With `seq = ANY`, the planner may choose to filter the whole queue.
  FOR run IN SELECT unnest(runs) LOOP
    DELETE FROM dbq_store.message m WHERE m.queue_id = remove.queue_id AND m.seq >= lower(run) AND m.seq < upper(run)
      AND (NOT resumed OR m.last_error IS NULL AND m.deaths IS NULL);
    GET DIAGNOSTICS removed = ROW_COUNT;
    IF removed <> upper(run) - lower(run) THEN
      PERFORM dbq_store.fail_missing(resumed);
    END IF;
    INSERT INTO dbq_store.removal VALUES (lower(run), queue_id, upper(run) - 1);
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.numbered(queue_id integer, seqs bigint[]) RETURNS SETOF dbq_store.message
STABLE LANGUAGE sql AS $$
  SELECT m.* FROM unnest(seqs) wanted, LATERAL (
    SELECT * FROM dbq_store.message m WHERE m.queue_id = numbered.queue_id AND m.seq = wanted OFFSET 0) m
$$;

-- The runs of a message that have ended in a failure of its own.
CREATE OR REPLACE FUNCTION dbq_store.failed_attempts(m dbq_store.message) RETURNS integer IMMUTABLE LANGUAGE sql
RETURN coalesce(m.rollbacks, 0) + coalesce(m.other_attempts, 0) + coalesce(m.deaths, 0);

-- Adds messages that are about to be removed to their queue's history, if it keeps one.
CREATE OR REPLACE FUNCTION dbq_store.chronicle(queue_id integer, seqs bigint[], how text, why text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  now timestamptz := clock_timestamp();
  succeeded boolean := how IN ('processed', 'taken');
  failed boolean := NOT succeeded AND how NOT IN ('forwarded', 'expired', 'purged');
BEGIN
  INSERT INTO dbq_store.history
  SELECT m.id, m.seq, m.record, m.put_at, now, now + q.history, dbq_store.failed_attempts(m) + succeeded::integer, q.name, how,
         m.key, m.dedup, m.sender, m.job, CASE WHEN failed THEN coalesce(m.last_error, why) END
  FROM dbq_store.queue q, dbq_store.numbered(q.id, seqs) m WHERE q.id = chronicle.queue_id AND q.history IS NOT NULL;
END $$;

-- Tells the messages' jobs and history that they are leaving unprocessed. The caller removes them.
CREATE OR REPLACE FUNCTION dbq_store.note_departure(queue_id integer, seqs bigint[], how text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  INSERT INTO dbq_store.job_departure
  SELECT m.job_id, how, count(*) FROM dbq_store.numbered(queue_id, seqs) m WHERE m.job_id IS NOT NULL GROUP BY 1;
  PERFORM dbq_store.chronicle(queue_id, seqs, how);
END $$;

-- The numbers of the next messages for dbq.get, locked. Getters by correlation id pass one another.
-- NULL if a channel's receivers have the queue, since some of its messages are then in their hands.
CREATE OR REPLACE FUNCTION dbq_store.claim(queue_id integer, most integer, correlation_id text) RETURNS bigint[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  numbers int8multirange;
  seqs bigint[];
BEGIN
  IF correlation_id IS NOT NULL THEN
    IF NOT EXISTS (SELECT FROM dbq_store.message m
                   WHERE m.queue_id = claim.queue_id AND m.correlation_id = claim.correlation_id) THEN
      RETURN '{}';
    ELSIF NOT pg_try_advisory_xact_lock_shared(dbq_store.dispatch_lock(), queue_id) THEN
      RETURN NULL;
    END IF;
    RETURN ARRAY(
      SELECT m.seq FROM dbq_store.message m
      WHERE m.queue_id = claim.queue_id AND m.correlation_id = claim.correlation_id
        AND (m.expires_at > clock_timestamp()) IS NOT FALSE
      ORDER BY m.seq LIMIT most FOR UPDATE SKIP LOCKED);
  END IF;
  numbers := dbq_store.occupied(queue_id);
  -- A caller that finds nothing takes no lock, so it holds nobody up while it waits.
  IF NOT EXISTS (SELECT FROM dbq_store.waiting(queue_id, numbers)) THEN
    RETURN '{}';
  ELSIF NOT pg_try_advisory_xact_lock_shared(dbq_store.dispatch_lock(), queue_id) THEN
    RETURN NULL;
  END IF;
  PERFORM pg_advisory_xact_lock(dbq_store.queue_lock(), queue_id);
  PERFORM dbq_store.expire(queue_id);
  RETURN ARRAY(
    SELECT m.seq FROM unnest(numbers) span, LATERAL (
      SELECT m.seq FROM dbq_store.message m
      WHERE m.queue_id = claim.queue_id AND m.seq >= lower(span) AND m.seq < upper(span)
        AND (m.expires_at > clock_timestamp()) IS NOT FALSE
      ORDER BY m.seq FOR UPDATE) m
    LIMIT most);
END $$;

CREATE OR REPLACE FUNCTION dbq_store.fail_dispatched(queue text) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.fail('TP006', format('queue %s is in use: a channel''s receivers hold some of its messages', queue),
                        'Try again when they have settled them. DISPLAY QSTATUS shows who they are.')
$$;

CREATE OR REPLACE FUNCTION dbq_store.check_gettable(q dbq_store.queue) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF q.forward_to IS NOT NULL THEN
    PERFORM dbq_store.fail('TP006', format('queue %s is on resource manager %s', q.name, q.forward_to), 'Get from that database.');
  ELSIF q.service IS NOT NULL THEN
    PERFORM dbq_store.fail('TP006', format('queue %s is read by service %s', q.name, q.service),
                           format('tpmon browse -q %s shows its messages without taking them.', q.name));
  ELSIF q.transmits AND NOT q.retired THEN
    PERFORM dbq_store.fail('TP006', format('queue %s is a transmission queue: only its channel may take its messages', q.name),
                           format('tpmon browse -q %s shows them.', q.name));
  ELSIF q.gateway <> -pg_backend_pid() THEN
    PERFORM dbq_store.fail('TP006', format('queue %s is temporary: only the connection that made it may take its messages', q.name));
  ELSIF q.stop_reason IS NOT NULL THEN
    PERFORM dbq_store.fail('TP005', format('queue %s is read-stopped: %s', q.name, q.stop_reason),
                           format('Run eedbqstart -q %s.', q.name));
  ELSIF dbq_store.keeps_snapshot() THEN
    PERFORM dbq_store.check_snapshot();
  END IF;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.take(queue text, n integer, correlation_id text, wait interval)
RETURNS TABLE (message dbq.message, header jsonb) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  q dbq_store.queue := dbq_store.reach_local(queue);
  -- A receiver that has just gone is given this long to let go of the queue.
  patience timestamptz := clock_timestamp() + greatest(wait, '2 s');
  deadline timestamptz := clock_timestamp() + coalesce(wait, '0');
  pause_s double precision := 0.001;
  seqs bigint[];
BEGIN
  IF n IS NULL OR n < 1 THEN
    PERFORM dbq_store.fail('TP007', 'the number of messages to get must be at least 1');
  ELSIF wait > interval '0' AND dbq_store.keeps_snapshot() THEN
    PERFORM dbq_store.fail('TP007', 'a get can wait only at READ COMMITTED, where it can see new messages');
  END IF;
  LOOP
    PERFORM dbq_store.check_gettable(q);
    seqs := dbq_store.claim(q.id, n, correlation_id);
    IF cardinality(seqs) = 0 THEN
      -- No more than it takes, since nobody else can see them until this transaction ends.
      CONTINUE WHEN dbq_store.promote(q.id, n, correlation_id) > 0;
    END IF;
    -- Looked up again, because the queue may have been stopped while this call waited.
    q := dbq_store.reach_local(queue);
    EXIT WHEN cardinality(seqs) > 0 OR clock_timestamp() >= CASE WHEN seqs IS NULL THEN patience ELSE deadline END;
    PERFORM pg_sleep(least(pause_s, CASE WHEN seqs IS NOT NULL THEN date_part('epoch', deadline - clock_timestamp()) END));
    pause_s := least(pause_s * 1.5, 0.02);
  END LOOP;
  PERFORM dbq_store.check_gettable(q);
  IF seqs IS NULL THEN
    PERFORM dbq_store.fail_dispatched(q.name);
  ELSIF cardinality(seqs) > 0 THEN
    RETURN QUERY SELECT dbq_store.show(m, q.name), m.header FROM dbq_store.numbered(q.id, seqs) m;
    IF q.history IS NOT NULL THEN
      PERFORM dbq_store.chronicle(q.id, seqs, 'taken');
    END IF;
    PERFORM dbq_store.remove(q.id, seqs);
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
    PERFORM dbq_store.demand(caller::text COLLATE "default", true, 'QUEUE', queue, 'get');
  END IF;
  RETURN QUERY SELECT (message).* FROM dbq_store.take(queue, n, correlation_id, wait);
END $$;

CREATE OR REPLACE FUNCTION dbq.get(
  queue text, n integer DEFAULT 1, correlation_id text DEFAULT NULL, wait interval DEFAULT NULL)
RETURNS SETOF dbq.message LANGUAGE sql AS $$
  SELECT * FROM dbq.get_as(current_user, queue, n, correlation_id, wait)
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
    PERFORM dbq_store.demand(caller::text COLLATE "default", true, 'QUEUE', queue, 'get');
  END IF;
  q := dbq_store.reach_local(queue);
  IF q.stop_reason IS NOT NULL THEN
    RETURN NEXT;
    RETURN;
  END IF;
  PERFORM dbq_store.check_gettable(q);
  seqs := dbq_store.claim(q.id, 1, NULL);
  IF seqs IS NULL THEN
    PERFORM dbq_store.fail_dispatched(q.name);
  END IF;
  SELECT m.seq, octet_length(m.body), CASE WHEN octet_length(m.body) <= room THEN m.body END INTO seq, length, body
  FROM dbq_store.numbered(q.id, seqs) m;
  IF FOUND THEN
    RETURN NEXT;
  END IF;
  IF body IS NOT NULL THEN
    IF q.history IS NOT NULL THEN
      PERFORM dbq_store.chronicle(q.id, seqs, 'taken');
    END IF;
    PERFORM dbq_store.remove(q.id, seqs);
  END IF;
END $$;
