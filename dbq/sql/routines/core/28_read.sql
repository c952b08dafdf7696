-- Reading a queue, and removing its messages. Every way off one that lasts ends in dbq_store.remove() or dbq.remove_one_as_monitor().

-- The monitor's read. No row: another transaction has the queue. Otherwise the first row has what the scan floor
-- needs, and each later one a message. A body longer than its share of 16 MiB is withheld, since a running total
-- would make the read half as slow again. A browser takes nothing, and so needs no lock.
CREATE OR REPLACE FUNCTION dbq_store.read(
  queue_id integer, revision bigint, numbers int8multirange, most integer, browsing boolean)
RETURNS TABLE (
  announced bigint, current boolean, snapshot text, last_drawn bigint, keeps_history boolean, length integer,
  body bytea, seq bigint, id bigint, key text, dedup text, correlation_id text, reply_to text, sender text, put_at timestamptz,
  rollbacks integer, job text, record bigint, expires_at timestamptz, expired boolean, retry_in_s double precision,
  deaths integer, fault text, envelope bytea, header text, topic text)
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
         q.history IS NOT NULL, NULL,
         NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
  FROM dbq_store.queue q WHERE q.id = read.queue_id
  UNION ALL (
    SELECT NULL::bigint, NULL::boolean, NULL::text, NULL::bigint, NULL::boolean, size,
           CASE WHEN size <= 2 * ${longest_body} / most THEN m.body END, m.seq,
           m.id, m.key, m.dedup, m.correlation_id, m.reply_to, m.sender, m.put_at, m.rollbacks, m.job, m.record, m.expires_at,
           m.expires_at <= now, date_part('epoch', m.retry_at - now), m.deaths, m.fault,
           CASE WHEN size <= 2 * ${longest_body} / most THEN m.envelope END, m.header::text, m.header ->> 'topic'
    FROM dbq_store.waiting(read.queue_id, numbers) m,
         LATERAL (SELECT octet_length(m.body) + coalesce(octet_length(m.envelope), 0)) s(size) LIMIT most);
END $$;

-- A caller that resumed has not looked at its messages under this lock, so it is only out of date.
CREATE OR REPLACE FUNCTION dbq_store.fail_missing(resumed boolean) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.fail(CASE WHEN resumed THEN ${out_of_date} ELSE ${message_gone} END, 'a message was no longer on its queue')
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
CREATE OR REPLACE FUNCTION dbq_store.record_history(queue_id integer, seqs bigint[], how text, why text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  now timestamptz := clock_timestamp();
  succeeded boolean := how IN ('processed', 'taken');
  failed boolean := NOT succeeded AND how NOT IN ('forwarded', 'expired', 'purged');
BEGIN
  INSERT INTO dbq_store.history
  SELECT h.* FROM dbq_store.queue q, dbq_store.numbered(q.id, seqs) m,
                  dbq_store.history_row(q, m, m.seq, dbq_store.failed_attempts(m) + succeeded::integer, how,
                                        CASE WHEN failed THEN coalesce(m.last_error, why) END, now) h
  WHERE q.id = record_history.queue_id AND q.history IS NOT NULL;
END $$;

-- Removes messages that a getter or a receiver has taken.
CREATE OR REPLACE FUNCTION dbq_store.remove_taken(q dbq_store.queue, seqs bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF q.history IS NOT NULL THEN
    PERFORM dbq_store.record_history(q.id, seqs, 'taken');
  END IF;
  PERFORM dbq_store.remove(q.id, seqs);
END $$;

-- Tells the messages' jobs and history that they are leaving unprocessed. The caller removes them.
CREATE OR REPLACE FUNCTION dbq_store.note_departure(queue_id integer, seqs bigint[], how text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  INSERT INTO dbq_store.job_departure
  SELECT m.job_id, how, count(*) FROM dbq_store.numbered(queue_id, seqs) m WHERE m.job_id IS NOT NULL GROUP BY 1;
  PERFORM dbq_store.record_history(queue_id, seqs, how);
END $$;
