-- What a service can ask for, and what becomes of a message whose service did not finish.

CREATE OR REPLACE FUNCTION dbq.reject(why text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION USING ERRCODE = ${rejected}, MESSAGE = coalesce(why, 'rejected');
END $$;

CREATE OR REPLACE FUNCTION dbq.retry(after interval, why text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  -- The monitor reads the delay from the hint.
  RAISE EXCEPTION USING ERRCODE = ${retry_later}, MESSAGE = coalesce(why, 'the service asked to retry later'),
    HINT = round(least(greatest(date_part('epoch', after), 0), 86400 * 365) * 1000)::bigint || 'ms';
END $$;

CREATE OR REPLACE FUNCTION dbq.retry(after interval DEFAULT '1 s') RETURNS void LANGUAGE sql AS $$
  SELECT dbq.retry(after, NULL)
$$;

CREATE OR REPLACE FUNCTION dbq.hold(why text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION USING ERRCODE = ${hold_key}, MESSAGE = coalesce(why, 'the service asked to hold it');
END $$;

-- Copies messages to the dead-letter queue. The caller removes them.
CREATE OR REPLACE FUNCTION dbq_store.make_dead_letters(queue_id integer, seqs bigint[], reason text, error text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  queue text := (SELECT name FROM dbq_store.queue WHERE id = queue_id);
  m dbq_store.message;
BEGIN
  FOR m IN SELECT * FROM dbq_store.numbered(queue_id, seqs) LOOP
    m.other_attempts := dbq_store.failed_attempts(m) - coalesce(m.rollbacks, 0);
    -- On a DEADQ, the group is that of the destination which it did not reach.
    IF m.header ? 'dead' THEN
      m.group_id := NULL;
    END IF;
    PERFORM dbq_store.store_dead_letter(m::dbq_store.content, queue, m.seq, reason, coalesce(m.last_error, error), coalesce(m.rollbacks, 0));
    IF reason = 'rejected' THEN
      PERFORM dbq_store.reply_with_error(m::dbq_store.content, 'rejected', m.last_error, queue_id);
    ELSIF m.call IS NOT NULL THEN
      PERFORM dbq_store.reply_with_error(m::dbq_store.content, 'failed', coalesce(m.last_error, error), queue_id);
    END IF;
  END LOOP;
  PERFORM dbq_store.count_dead(ARRAY(SELECT id FROM dbq_store.numbered(queue_id, seqs)), 1);
  PERFORM dbq_store.record_history(queue_id, seqs, reason, error);
END $$;

-- A queue's BOTHRESH: how often a message may fail there, whether in a service or with a channel's receiver. NULL if it has none.
CREATE OR REPLACE FUNCTION dbq_store.backout_threshold(queue text) RETURNS integer STABLE LANGUAGE sql
RETURN (SELECT nullif((attributes ->> 'BOTHRESH')::integer, 0) FROM dbq_store.object WHERE (family, name) = ('QUEUE', queue));

-- Copies messages that cannot be served to their queue's BOQNAME, and returns its name. Failing that it makes them dead
-- letters, and returns NULL. The caller removes them.
CREATE OR REPLACE FUNCTION dbq_store.set_aside(queue_id integer, seqs bigint[], reason text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  aside dbq_store.queue := dbq_store.base_queue((
    SELECT o.attributes ->> 'BOQNAME' FROM dbq_store.queue q, dbq_store.object o
    WHERE q.id = queue_id AND (o.family, o.name) = ('QUEUE', q.name)));
  longest integer := (SELECT max(octet_length(body)) FROM dbq_store.numbered(queue_id, seqs));
  m dbq_store.content;
BEGIN
  IF aside.id = queue_id OR dbq_store.is_command_queue(aside) OR dbq_store.obstacle(aside, cardinality(seqs), longest) IS NOT NULL THEN
    PERFORM dbq_store.make_dead_letters(queue_id, seqs, reason, NULL);
    RETURN NULL;
  END IF;
  aside.header := aside.header - 'spread';
  FOR m IN SELECT (spent::dbq_store.content).* FROM dbq_store.numbered(queue_id, seqs) spent LOOP
    -- It starts afresh there, and its job does not wait for it.
    m.job_id := NULL;
    m.keeps_result := NULL;
    m.group_id := NULL;
    m.replays := NULL;
    m.other_attempts := NULL;
    m.header := nullif(m.header - 'claim', '{}');
    PERFORM dbq_store.store(aside, ARRAY[m]);
  END LOOP;
  PERFORM dbq_store.reply_with_error(spent::dbq_store.content, 'failed', spent.last_error, set_aside.queue_id)
  FROM dbq_store.numbered(set_aside.queue_id, seqs) spent WHERE spent.call IS NOT NULL;
  PERFORM dbq_store.tell_jobs(ARRAY(
    SELECT dbq_store.job_record(spent, concat('moved to ', aside.name, ' after: ' || spent.last_error))
    FROM dbq_store.numbered(queue_id, seqs) spent WHERE spent.job_id IS NOT NULL), 'set aside');
  PERFORM dbq_store.record_history(queue_id, seqs, 'moved to ' || aside.name);
  RETURN aside.name;
END $$;

-- Removes every message with one of these numbers, 10,000 at a time. With a reason they become skipped dead letters, and with
-- none they are purged. The caller has the queue. Returns how many there were.
CREATE OR REPLACE FUNCTION dbq_store.remove_all(queue_id integer, numbers int8multirange, why_skipped text) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  seqs bigint[];
  removed bigint := 0;
BEGIN
  LOOP
    seqs := dbq_store.first_numbers(queue_id, numbers, 10000);
    EXIT WHEN cardinality(seqs) = 0;
    IF why_skipped IS NULL THEN
      PERFORM dbq_store.note_departure(queue_id, seqs, 'purged');
    ELSE
      PERFORM dbq_store.make_dead_letters(queue_id, seqs, 'skipped', why_skipped);
    END IF;
    PERFORM dbq_store.remove(queue_id, seqs);
    removed := removed + cardinality(seqs);
    numbers := numbers - int8multirange(int8range(0, seqs[cardinality(seqs)] + 1));
  END LOOP;
  RETURN removed;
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
  WHERE m.queue_id IN (note_failure.queue_id, -note_failure.queue_id) AND m.seq = note_failure.seq;
END $$;

-- Gives a message that has failed a fresh count of rollbacks, and ends its wait.
CREATE OR REPLACE FUNCTION dbq_store.clear_rollbacks(queue_id integer, seq bigint) RETURNS void LANGUAGE sql SET enable_seqscan = off AS $$
  UPDATE dbq_store.message m SET other_attempts = coalesce(m.other_attempts, 0) + coalesce(m.rollbacks, 0), rollbacks = NULL, retry_at = NULL
  WHERE m.queue_id IN ($1, -$1) AND m.seq = $2 AND m.last_error IS NOT NULL
$$;

-- The server ended the session in which the message was running.
CREATE OR REPLACE FUNCTION dbq_store.note_lost_session(queue_id integer, seq bigint, error text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
  UPDATE dbq_store.message m SET deaths = coalesce(m.deaths, 0) + 1, last_error = error
  WHERE m.queue_id IN (note_lost_session.queue_id, -note_lost_session.queue_id) AND m.seq = note_lost_session.seq;
END $$;
