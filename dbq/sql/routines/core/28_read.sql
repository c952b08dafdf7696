-- Reading a queue, and removing its messages. Every way off one that lasts ends in dbq_store.remove() or dbq.remove_one_as_monitor().

-- The monitor's read. No row: another transaction has the queue. Otherwise the first row has what the scan floor
-- needs, and each later one a message. A body longer than its share of 16 MiB is withheld, since a running total
-- would make the read half as slow again. A browser takes nothing, and so needs no lock. Nor does a transaction that
-- has entered a queue which is ordered by key.
-- Each column costs time in every row, so what few messages have shares one, `rest`, as does all of the first row.
CREATE OR REPLACE FUNCTION dbq_store.read(
  queue_id integer, revision bigint, numbers int8multirange, most integer, without_lock boolean, with_parked boolean)
RETURNS TABLE (
  rest record, length integer, body bytea, seq bigint, id bigint, key text, dedup text, sender text, put_at timestamptz, job text,
  record bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  now timestamptz := clock_timestamp();
  share integer := CASE WHEN most > 1 THEN 2 * ${longest_body} / most ELSE 4 * ${longest_body} END;
  announced bigint := dbq_store.announced();
BEGIN
  IF without_lock THEN
    with_parked := with_parked AND dbq_store.is_served_by_key(queue_id);
  ELSIF NOT pg_try_advisory_xact_lock(dbq_store.queue_lock(), queue_id) THEN
    RETURN;
  END IF;
  IF dbq_store.keeps_snapshot() THEN
    PERFORM dbq_store.check_snapshot();
  END IF;
  -- A later statement than the lock, so it sees what the last holder committed.
  RETURN QUERY
  SELECT ROW(announced, q.revision = read.revision, pg_current_snapshot()::text, pg_sequence_last_value(q.sequence), q.history IS NOT NULL,
             q.history_bodies IS NOT NULL),
         NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
  FROM dbq_store.queue q WHERE q.id = read.queue_id
  UNION ALL (
    SELECT CASE WHEN size <= share AND num_nonnulls(m.correlation_id, m.reply_to, m.rollbacks, m.expires_at, m.retry_at, m.deaths, m.fault,
                                                    m.envelope, m.header, m.properties, m.call, m.keeps_result, m.ready_at) > 0
           THEN ROW(m.correlation_id, m.reply_to, m.rollbacks, m.expires_at, m.expires_at <= now, date_part('epoch', m.retry_at - now),
                    m.deaths, m.fault, m.envelope, m.header::text, m.header ->> 'topic', m.properties::text,
                    dbq_store.trace_context(m.properties)::text, m.call::text, CASE WHEN m.keeps_result THEN m.job_id END,
                    m.ready_at) END,
           size, CASE WHEN size <= share THEN m.body END, m.seq, m.id, m.key, m.dedup, m.sender, m.put_at, m.job, m.record
    FROM (SELECT * FROM dbq_store.waiting(read.queue_id, numbers) WHERE NOT with_parked UNION ALL
          SELECT * FROM dbq_store.numbered(read.queue_id, dbq_store.first_numbers(read.queue_id, numbers, most)) WHERE with_parked) m,
         LATERAL (SELECT dbq_store.size_of(m.body, m.envelope, m.properties)) s(size) LIMIT most);
END $$;

-- A caller that resumed has not looked at its messages under this lock, so it is only out of date.
CREATE OR REPLACE FUNCTION dbq_store.fail_missing(resumed boolean) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.fail(CASE WHEN resumed THEN ${out_of_date} ELSE ${message_gone} END, 'a message was no longer on its queue')
$$;

-- Where these messages are, parked or not. A statement that names rows this way cannot be planned as a scan of the queue.
CREATE OR REPLACE FUNCTION dbq_store.places(queue_id integer, seqs bigint[]) RETURNS SETOF tid STABLE LANGUAGE sql AS $$
  SELECT m.ctid FROM unnest(seqs) wanted, LATERAL (
    SELECT ctid FROM dbq_store.message m WHERE m.queue_id IN (places.queue_id, -places.queue_id) AND m.seq = wanted LIMIT 1) m
$$;

CREATE OR REPLACE FUNCTION dbq_store.note_removal_by_ticket(queue_id integer, seqs int8multirange) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared(dbq_store.ticket_lock(), queue_id);
  INSERT INTO dbq_store.ticketed_removal (queue_id, seqs) VALUES ($1, $2);
END $$;

-- For a queue that is served by key, whose batches have scattered numbers and may be parked. One row records them all.
CREATE OR REPLACE FUNCTION dbq_store.remove_scattered(queue_id integer, seqs bigint[]) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  removed integer := 0;
  more integer;
BEGIN
  -- A second round finds the rows that another transaction has moved meanwhile.
  WHILE removed < cardinality(seqs) LOOP
    DELETE FROM dbq_store.message WHERE ctid = ANY (ARRAY(SELECT * FROM dbq_store.places($1, seqs)));
    GET DIAGNOSTICS more = ROW_COUNT;
    removed := removed + more;
    IF more = 0 AND NOT EXISTS (SELECT FROM dbq_store.places($1, seqs)) THEN
      PERFORM dbq_store.fail_missing(false);
    END IF;
  END LOOP;
  PERFORM dbq_store.note_removal_by_ticket(queue_id, (SELECT range_agg(int8range(seq, seq + 1)) FROM unnest(seqs) seq));
END $$;

-- seqs must be ascending. Raises unless every one of them was there, which aborts the caller before its COMMIT.
-- For a caller that resumed, they must also show no other reader's marks.
CREATE OR REPLACE FUNCTION dbq_store.remove(queue_id integer, seqs bigint[], resumed boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  runs int8multirange := int8multirange(int8range(seqs[1], seqs[cardinality(seqs)] + 1));
  run int8range;
  removed integer;
  parked integer;
BEGIN
  IF upper(runs) - lower(runs) <> cardinality(seqs) THEN
    IF NOT resumed AND dbq_store.is_served_by_key(queue_id) THEN
      PERFORM dbq_store.remove_scattered(queue_id, seqs);
      RETURN;
    END IF;
    runs := dbq_store.to_ranges(seqs);
  END IF;
  -- A scan for each run. With `seq = ANY`, the planner may choose to filter the whole queue.
  FOR run IN SELECT unnest(runs) LOOP
    DELETE FROM dbq_store.message m WHERE m.queue_id = remove.queue_id AND m.seq >= lower(run) AND m.seq < upper(run)
      AND (NOT resumed OR m.last_error IS NULL AND m.deaths IS NULL);
    GET DIAGNOSTICS removed = ROW_COUNT;
    IF removed = upper(run) - lower(run) THEN
      INSERT INTO dbq_store.removal VALUES (lower(run), queue_id, upper(run) - 1);
    ELSIF resumed OR cardinality(seqs) <> upper(run) - lower(run) THEN
      PERFORM dbq_store.fail_missing(resumed);
    ELSE
      DELETE FROM dbq_store.message m WHERE m.queue_id = -remove.queue_id AND m.seq >= lower(run) AND m.seq < upper(run);
      GET DIAGNOSTICS parked = ROW_COUNT;
      IF removed + parked <> cardinality(seqs) THEN
        PERFORM dbq_store.fail_missing(false);
      END IF;
      PERFORM dbq_store.note_removal_by_ticket(queue_id, runs);
    END IF;
  END LOOP;
END $$;

-- Parked or not.
CREATE OR REPLACE FUNCTION dbq_store.numbered(queue_id integer, seqs bigint[]) RETURNS SETOF dbq_store.message
STABLE LANGUAGE sql AS $$
  SELECT m.* FROM unnest(seqs) wanted, LATERAL (
    SELECT * FROM dbq_store.message m WHERE m.queue_id IN (numbered.queue_id, -numbered.queue_id) AND m.seq = wanted OFFSET 0) m
$$;

-- The message that an operator should look at first: the one that stopped the queue, or else the oldest.
-- Its body is text, since pg_dump writes a parsed one with the message's columns by position, and a restore reorders them.
CREATE OR REPLACE FUNCTION dbq_store.head_seq(q dbq_store.queue) RETURNS bigint STABLE LANGUAGE sql AS $$
  SELECT coalesce((SELECT seq FROM dbq_store.numbered(q.id, ARRAY[q.stop_seq])),
                  (dbq_store.first_numbers(q.id, dbq_store.every_number(q.id), 1))[1])
$$;

-- For tpmon browse. Only a queue that is ordered by key has parked messages to merge in.
CREATE OR REPLACE FUNCTION dbq_store.in_order(q dbq_store.queue, most bigint) RETURNS SETOF dbq_store.message STABLE LANGUAGE sql AS $$
  SELECT m.* FROM dbq_store.occupied(q.id) numbers, dbq_store.waiting(q.id, numbers) m WHERE q.ordering IS NULL
  UNION ALL
  SELECT * FROM dbq_store.numbered(q.id, dbq_store.first_numbers(q.id, dbq_store.every_number(q.id), most)) WHERE q.ordering IS NOT NULL
$$;

-- The runs of a message that have ended in a failure of its own.
CREATE OR REPLACE FUNCTION dbq_store.failed_attempts(m dbq_store.message) RETURNS integer IMMUTABLE LANGUAGE sql
RETURN coalesce(m.rollbacks, 0) + coalesce(m.other_attempts, 0) + coalesce(m.deaths, 0);

-- Removes messages that a getter or a receiver has taken.
CREATE OR REPLACE FUNCTION dbq_store.remove_taken(q dbq_store.queue, seqs bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF q.history IS NOT NULL THEN
    PERFORM dbq_store.record_history(q.id, seqs, 'taken');
  END IF;
  PERFORM dbq_store.remove(q.id, seqs);
END $$;

-- Tells the messages' jobs, history and callers that they are leaving unprocessed. The caller removes them.
CREATE OR REPLACE FUNCTION dbq_store.note_departure(queue_id integer, seqs bigint[], how text, note text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  PERFORM dbq_store.tell_jobs(ARRAY(SELECT dbq_store.job_record(m, m.last_error) FROM dbq_store.numbered(queue_id, seqs) m
                                    WHERE m.job_id IS NOT NULL), how);
  PERFORM dbq_store.record_history(queue_id, seqs, how, note);
  PERFORM dbq_store.reply_with_error(m::dbq_store.content, 'failed', format('the request was %s before it was served', how),
                                     note_departure.queue_id)
  FROM dbq_store.numbered(queue_id, seqs) m WHERE m.call IS NOT NULL AND how <> 'forwarded';
END $$;
