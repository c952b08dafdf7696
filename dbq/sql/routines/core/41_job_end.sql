-- What becomes of a job's records, and the message that tells its end. dbq/README.md has the argument.

-- A job can follow its messages only within one database.
CREATE OR REPLACE FUNCTION dbq_store.check_followable(target text, is_group boolean, then_queue text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := CASE WHEN NOT is_group THEN dbq_store.resolve_or_fail(target) END;
BEGIN
  IF q.transmits OR q.forward_to IS NOT NULL OR EXISTS (SELECT FROM dbq_store.queues_of(target, true) WHERE is_group AND forward_to IS NOT NULL) THEN
    PERFORM dbq_store.fail(${wrong_kind}, format('messages for %s go on to another database, so a job cannot tell their results or their end', target),
                           'Load a job for each queue, where that queue has its home.');
  ELSIF then_queue IS NOT NULL THEN
    q := dbq_store.resolve_or_fail(then_queue);
    IF dbq_store.is_command_queue(q) OR dbq_store.obstacle(q, 0, 0) IN (${unknown_name}, ${wrong_kind}) THEN
      PERFORM dbq_store.fail(${wrong_kind}, dbq_store.why_refused(then_queue, 0));
    END IF;
  END IF;
END $$;

-- For a row of any table of messages.
CREATE OR REPLACE FUNCTION dbq_store.job_record(m anyelement, error text) RETURNS dbq_store.job_record IMMUTABLE LANGUAGE sql AS $$
  SELECT ROW(m.job_id, m.record, m.keeps_result, error)::dbq_store.job_record
$$;

-- For records that leave without being processed, and without a dead letter to show for it.
CREATE OR REPLACE FUNCTION dbq_store.tell_jobs(records dbq_store.job_record[], how text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF cardinality(records) > 0 THEN
    INSERT INTO dbq_store.job_departure SELECT job_id, how, count(*) FROM unnest(records) GROUP BY 1;
    INSERT INTO dbq_store.job_result (job_id, record, outcome, error)
    SELECT job_id, record, CASE how WHEN 'set aside' THEN 'failed' ELSE how END, error FROM unnest(records) WHERE keeps_result;
  END IF;
END $$;

-- `fresh` has the places of the chunk's records that are not duplicates.
CREATE OR REPLACE FUNCTION dbq_store.note_duplicates(first dbq_store.content, given integer, fresh int8multirange) RETURNS void
LANGUAGE sql AS $$
  INSERT INTO dbq_store.job_result (job_id, record, outcome)
  SELECT first.job_id, first.record + place - 1, 'duplicate' FROM generate_series(1, given::bigint) place WHERE NOT fresh @> place
$$;

-- A record's row in the first of these that has one. One that has left no row anywhere was processed with no reply.
CREATE OR REPLACE VIEW dbq_store.record_outcome AS
SELECT j.name AS job, j.resolved_target, r.record, r.outcome, r.reply, r.error FROM dbq_store.job j, LATERAL (
  SELECT DISTINCT ON (record) * FROM (
    SELECT record, 1, NULL::timestamptz, 'waiting', NULL::bytea, last_error FROM dbq_store.message WHERE job_id = j.id
    UNION ALL SELECT record, 1, NULL, 'delayed', NULL, NULL FROM dbq_store.delayed WHERE job_id = j.id
    UNION ALL SELECT record, 1, NULL, CASE reason WHEN 'rejected' THEN 'rejected' ELSE 'failed' END, NULL, error
              FROM dbq_store.dead_letter WHERE job_id = j.id
    UNION ALL SELECT record, 2, at, outcome, reply, error FROM dbq_store.job_result WHERE job_id = j.id
    UNION ALL SELECT generate_series(1, j.submitted + j.duplicate), 3, NULL, 'processed', NULL, NULL
    UNION ALL SELECT generate_series(j.submitted + j.duplicate + 1, j.records), 3, NULL,
                     CASE WHEN j.cancelled_at IS NULL THEN 'not_put' ELSE 'cancelled' END, NULL, NULL)
    known(record, rank, at, outcome, reply, error)
  ORDER BY record, rank, at DESC) r
WHERE j.keeps_results;

-- The jobs that have all their records in and have not told their end, each with a record that it still waits for.
-- The arguments are what the caller's last look found.
CREATE OR REPLACE FUNCTION dbq_store.untold_jobs(jobs bigint[], found_before bigint[]) RETURNS TABLE (id integer, waiting bigint) STABLE
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN QUERY
  SELECT j.id, dbq_store.waiting_record(j.id, found_before[array_position(jobs, j.id::bigint)]) FROM dbq_store.job j
  WHERE then_queue IS NOT NULL AND told_at IS NULL AND (submitted + duplicate = j.records OR cancelled_at IS NOT NULL);
END $$;

-- Puts the job's message, unless it has been put, a record is waiting, or its queue refuses for now.
CREATE OR REPLACE FUNCTION dbq_store.tell_end(job_id integer) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  j dbq_store.job;
  body bytea;
BEGIN
  SELECT * INTO j FROM dbq_store.job WHERE id = job_id AND told_at IS NULL FOR UPDATE;
  IF NOT FOUND THEN
    RETURN false;
  ELSIF dbq_store.why_refused(j.then_queue, 0) IS NOT NULL THEN
    RETURN false;
  END IF;
  SELECT dbq_store.bytes(json_build_object(
           'job', name, 'state', CASE WHEN j.cancelled_at IS NOT NULL THEN 'cancelled' WHEN processed < submitted THEN 'failed' ELSE 'done' END,
           'records', records, 'submitted', submitted, 'duplicate', duplicate, 'processed', processed, 'dead', dead, 'expired', expired,
           'purged', purged, 'cancelled', cancelled))
  INTO body FROM dbq_store.job_status WHERE name = j.name AND state = 'ending';
  IF NOT FOUND OR dbq_store.why_refused(j.then_queue, octet_length(body)) IS NOT NULL THEN
    RETURN false;
  END IF;
  PERFORM dbq_store.put_one(dbq_store.base_queue(j.then_queue), NULL, dbq_store.new_content(body, clock_timestamp(), job => j.name), NULL);
  UPDATE dbq_store.job SET told_at = clock_timestamp() WHERE id = j.id;
  RETURN true;
END $$;

-- Before dead letters are replayed. The job's lock puts that either before its end is told or after.
CREATE OR REPLACE FUNCTION dbq_store.note_replays(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  of_job record;
BEGIN
  FOR of_job IN SELECT job_id, count(*) FROM dbq_store.dead_letter WHERE id = ANY (ids) AND job_id IS NOT NULL GROUP BY 1 ORDER BY 1 LOOP
    UPDATE dbq_store.job SET late_replays = late_replays + CASE WHEN told_at IS NULL THEN 0 ELSE of_job.count END
    WHERE id = of_job.job_id AND then_queue IS NOT NULL;
  END LOOP;
END $$;

-- Withdraws the job's messages from one queue. Whoever was serving them has finished by the time that this has the queue.
CREATE OR REPLACE FUNCTION dbq_store.withdraw(job_id integer, q dbq_store.queue, note text) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  seqs bigint[];
  passed bigint := 0;
  withdrawn bigint := 0;
BEGIN
  IF NOT pg_try_advisory_xact_lock_shared(dbq_store.reservation_lock(), q.id) THEN
    PERFORM dbq_store.fail_reserved(q.name);
  END IF;
  PERFORM pg_advisory_xact_lock(dbq_store.queue_lock(), q.id);
  PERFORM pg_advisory_xact_lock(dbq_store.parking_lock(), q.id);
  PERFORM dbq_store.check_not_in_doubt(q);
  LOOP
    SELECT array_agg(seq ORDER BY seq), max(record) INTO seqs, passed FROM (
      SELECT m.seq, m.record FROM dbq_store.message m WHERE m.job_id = $1 AND m.record > passed AND abs(m.queue_id) = q.id
      ORDER BY m.record LIMIT 10000) next;
    EXIT WHEN seqs IS NULL;
    PERFORM dbq_store.note_departure(q.id, seqs, 'cancelled', note);
    PERFORM dbq_store.release_id(q, m) FROM dbq_store.numbered(q.id, seqs) m WHERE m.dedup IS NOT NULL;
    PERFORM dbq_store.remove(q.id, seqs);
    withdrawn := withdrawn + cardinality(seqs);
  END LOOP;
  RETURN withdrawn;
END $$;

-- Stops the job's load, and withdraws its messages that have not run. Returns how many, or NULL if it had already ended.
CREATE OR REPLACE FUNCTION dbq_store.cancel_job(job text, who text, why text) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  j dbq_store.job;
  q dbq_store.queue;
  queues integer[];
  ids bigint[];
  passed bigint := 0;
  withdrawn bigint := 0;
BEGIN
  SELECT * INTO j FROM dbq_store.job WHERE name = cancel_job.job FOR UPDATE;
  -- The delayed ones first, since any of them may join its queue meanwhile.
  LOOP
    SELECT array_agg(id), max(record) INTO ids, passed FROM (
      SELECT id, record FROM dbq_store.delayed WHERE job_id = j.id AND record > passed ORDER BY record LIMIT 10000) next;
    EXIT WHEN ids IS NULL;
    withdrawn := withdrawn + dbq_store.discard_delayed(ids, 'cancelled', dbq_store.by_whom(who, why));
  END LOOP;
  queues := ARRAY(SELECT DISTINCT abs(queue_id) FROM dbq_store.message WHERE job_id = j.id);
  FOR q IN SELECT * FROM dbq_store.queue WHERE id = ANY (queues) ORDER BY id LOOP
    IF q.forward_to IS NOT NULL OR q.transmits THEN
      PERFORM dbq_store.fail(${in_use}, format('the job has messages on %s, which may already have reached another database', q.name),
                             format('Stop that queue, and set them aside with eedbqskip -q %s.', q.name));
    END IF;
    withdrawn := withdrawn + dbq_store.withdraw(j.id, q, dbq_store.by_whom(who, why));
  END LOOP;
  IF withdrawn = 0 AND (j.submitted + j.duplicate = j.records OR j.cancelled_at IS NOT NULL) THEN
    RETURN NULL;
  END IF;
  UPDATE dbq_store.job SET cancelled_at = coalesce(cancelled_at, clock_timestamp()) WHERE id = j.id;
  -- A lane may be waiting for one of them, and what a dispatcher knows of its keys no longer holds.
  UPDATE dbq_store.queue SET revision = (SELECT dbq_store.next_revision()) WHERE id = ANY (queues);
  DELETE FROM dbq_store.dispatcher WHERE queue_id = ANY (queues);
  PERFORM dbq_store.add_to_audit(who, NULL, format('cancel job %s: %s withdrawn', job, withdrawn), why);
  RETURN withdrawn;
END $$;
