-- What a service can ask for, and what becomes of a message whose service did not finish.

CREATE OR REPLACE FUNCTION dbq.reject(why text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION USING ERRCODE = 'TP100', MESSAGE = coalesce(why, 'rejected');
END $$;

CREATE OR REPLACE FUNCTION dbq.retry(after interval DEFAULT '1 s') RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  -- The monitor reads the delay from the hint.
  RAISE EXCEPTION USING ERRCODE = 'TP101', MESSAGE = 'the service asked to retry later',
    HINT = round(least(greatest(date_part('epoch', after), 0), 86400 * 365) * 1000)::bigint || 'ms';
END $$;

-- A reply never fails or blocks its service: one that cannot be delivered becomes a dead letter. One for a temporary
-- queue that has gone is dropped, since nobody could ever want it.
CREATE OR REPLACE FUNCTION dbq_store.reply(reply_to text, correlation_id text, expires_at timestamptz, body bytea)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue;
  code text;
  letter bigint;
BEGIN
  IF reply_to IS NULL OR body IS NULL OR expires_at <= clock_timestamp() THEN
    RETURN;
  END IF;
  q := dbq_store.base_queue(reply_to);
  IF q.id IS NULL AND dbq_store.is_temporary_name(reply_to) AND (dbq_store.resolve(reply_to)).code = 'TP001' THEN
    RETURN;
  END IF;
  code := dbq_store.obstacle(q, 1, octet_length(body));
  IF code IS NOT NULL THEN
    INSERT INTO dbq_store.dead_letter (reason, error, queue, correlation_id, body)
    VALUES ('undeliverable_reply', coalesce((dbq_store.resolve(reply_to)).problem,
                                            dbq_store.describe_obstacle(code, q, octet_length(body))),
            reply_to, correlation_id, body) RETURNING id INTO letter;
    PERFORM dbq_store.chronicle_dead(ARRAY[letter], 'undeliverable_reply', d.error) FROM dbq_store.dead_letter d
    WHERE d.id = letter AND q.history IS NOT NULL;
  ELSE
    PERFORM dbq_store.become_writer(q.id);
    INSERT INTO dbq_store.message (queue_id, seq, put_at, expires_at, correlation_id, body, header)
    VALUES (q.id, nextval(q.sequence), clock_timestamp(), expires_at, correlation_id, body, q.header);
  END IF;
END $$;

-- Copies messages to the dead-letter queue. The caller removes them.
CREATE OR REPLACE FUNCTION dbq_store.bury(queue_id integer, seqs bigint[], reason text, error text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  INSERT INTO dbq_store.dead_letter (id, reason, error, queue, seq, put_at, job_id, record, rollbacks, replays,
                                     sender, job, key, dedup, correlation_id, reply_to, body, envelope, header, group_id, other_attempts)
  SELECT m.id, reason, coalesce(m.last_error, error),
         (SELECT q.name FROM dbq_store.queue q WHERE q.id = bury.queue_id), m.seq, m.put_at, m.job_id, m.record,
         coalesce(m.rollbacks, 0), coalesce(m.replays, 0), m.sender, m.job, m.key, m.dedup, m.correlation_id,
         m.reply_to, m.body, m.envelope, m.header,
         -- On a DEADQ, the group is that of the destination which it did not reach.
         CASE WHEN m.header -> 'dead' IS NULL THEN m.group_id END, dbq_store.failed_attempts(m) - coalesce(m.rollbacks, 0)
  FROM dbq_store.numbered(queue_id, seqs) m;
  PERFORM dbq_store.chronicle(queue_id, seqs, reason, error);
  IF reason = 'rejected' THEN
    PERFORM dbq_store.reply(m.reply_to, m.correlation_id, m.expires_at,
                            dbq_store.bytes(jsonb_build_object('error', m.last_error)))
    FROM dbq_store.numbered(queue_id, seqs) m;
  END IF;
END $$;

-- The message's run ended without taking the worker or its session down, so any suspicion of that is cleared. A failure
-- that is not counted towards the rollback limit may still have been an attempt.
CREATE OR REPLACE FUNCTION dbq_store.note_failure(
  queue_id integer, seq bigint, error text, counted boolean, attempted boolean, retry_after interval) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
  UPDATE dbq_store.message m
  SET rollbacks = coalesce(m.rollbacks, 0) + counted::integer,
      -- A fault that took the worker down is among the deaths already.
      other_attempts = coalesce(m.other_attempts, 0) + coalesce(m.deaths, 0) + (attempted AND NOT counted AND m.fault IS NULL)::integer,
      last_error = error, retry_at = clock_timestamp() + retry_after, fault = NULL, deaths = NULL
  WHERE m.queue_id = note_failure.queue_id AND m.seq = note_failure.seq;
END $$;

-- The server ended the session in which the message was running.
CREATE OR REPLACE FUNCTION dbq_store.note_lost_session(queue_id integer, seq bigint, error text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
  UPDATE dbq_store.message m SET deaths = coalesce(m.deaths, 0) + 1, last_error = error
  WHERE m.queue_id = note_lost_session.queue_id AND m.seq = note_lost_session.seq;
END $$;
