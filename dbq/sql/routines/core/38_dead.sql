-- An operator's work on dead letters.

-- Makes dead letters of the messages at the front of a stopped queue: the head, those up to a number, or all.
CREATE OR REPLACE FUNCTION dbq_store.skip(queue text, extent text, seq bigint, who text, why text) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  q dbq_store.queue := dbq_store.find_queue(queue);
  numbers int8multirange := dbq_store.every_number(q.id);
  head bigint;
  skipped bigint;
BEGIN
  IF q.stop_reason IS NOT NULL THEN
    PERFORM pg_advisory_xact_lock(dbq_store.queue_lock(), q.id);
    q := dbq_store.find_queue(queue);
  END IF;
  PERFORM dbq_store.check_not_in_doubt(q);
  head := CASE extent WHEN 'one' THEN dbq_store.head_seq(q) ELSE (dbq_store.first_numbers(q.id, numbers, 1))[1] END;
  IF q.stop_reason IS NULL THEN
    PERFORM dbq_store.fail(${not_allowed}, format('queue %s is not stopped', queue), format('Run eedbqstop -q %s first.', queue));
  ELSIF head IS NULL AND seq IS NULL THEN
    RETURN 0;
  ELSIF (extent = 'one' AND seq IS NOT NULL AND seq IS DISTINCT FROM head)
        OR (extent = 'num' AND NOT EXISTS (SELECT FROM dbq_store.numbered(q.id, ARRAY[seq]))) THEN
    PERFORM dbq_store.fail(${not_allowed}, format('message %s is not %s queue %s; its head is %s', seq,
                                           CASE extent WHEN 'one' THEN 'at the head of' ELSE 'on' END, queue,
                                           coalesce(head::text, 'none')),
                           'Nothing was skipped. It may have been skipped already.');
  END IF;
  numbers := numbers * int8multirange(int8range(head, 1 + CASE extent
    WHEN 'one' THEN head WHEN 'num' THEN seq ELSE pg_sequence_last_value(q.sequence) END));
  -- Once the message that stopped the queue has gone, its failure must not be shown over the next one.
  UPDATE dbq_store.queue t
  SET stop_reason = format('message %s failed and has been skipped; reading has not been resumed', culprit.seq)
                 || coalesce(substring(t.stop_reason FROM '; and it ceased to be served by key.*$'), '')
  FROM dbq_store.numbered(q.id, ARRAY[substring(q.stop_reason FROM '^(?!by |failures )[a-z ]*message ([0-9]{1,18})')::bigint]) culprit
  WHERE t.id = q.id AND numbers @> culprit.seq;
  skipped := dbq_store.remove_all(q.id, numbers, coalesce(why, 'skipped by ' || who));
  PERFORM dbq_store.add_to_audit(who, queue, format('skip %s from seq %s', skipped, head), why);
  RETURN skipped;
END $$;

-- A message that a DEADQ holds is a dead letter too. It shows as one of the queue that it was meant for, and is `held_on`
-- the DEADQ.
CREATE OR REPLACE VIEW dbq_store.any_dead_letter AS
SELECT id, queue, seq, reason, error, at, key, dedup, correlation_id, reply_to, sender, put_at, job, record, rollbacks, replays,
       body, header, arrival, NULL::integer AS held_on, coalesce(properties, '{}') AS properties
FROM dbq_store.dead_letter
UNION ALL
SELECT id, header #>> '{dead,Destination}', seq, 'undeliverable', header #>> '{dead,Error}', (header #>> '{dead,At}')::timestamptz,
       key, dedup, correlation_id, reply_to, sender, put_at, job, record, 0, coalesce(replays, 0), body, header, seq, m.queue_id,
       coalesce(properties, '{}')
FROM (SELECT DISTINCT queue_id FROM dbq_store.dead_queue) used,
     LATERAL (SELECT * FROM dbq_store.message WHERE queue_id = used.queue_id AND header ? 'dead' ORDER BY seq OFFSET 0) m;

-- For a row of the table or of the view. A part of the filter that is NULL matches every dead letter.
CREATE OR REPLACE FUNCTION dbq_store.is_chosen(d anyelement, filter dbq_store.dead_filter) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
  SELECT (filter.queues IS NULL OR d.queue = ANY (filter.queues)) AND (filter.job IS NULL OR d.job = filter.job)
     AND (filter.reason IS NULL OR d.reason = filter.reason) AND (filter.id IS NULL OR d.id = filter.id)
     AND (filter.words IS NULL OR filter.words IN (d.id::text, d.key, d.dedup, d.job, d.record::text)
          OR strpos(lower(d.error), lower(filter.words)) > 0)
$$;

CREATE OR REPLACE FUNCTION dbq_store.queue_names_of_group(queue_group text) RETURNS text[] STABLE LANGUAGE sql
RETURN ARRAY(SELECT name FROM dbq_store.queue WHERE group_name = queue_group);

CREATE OR REPLACE FUNCTION dbq_store.dead_letters_like(queues text[], queue_group text, job text, reason text, id bigint, words text)
RETURNS dbq_store.dead_filter STABLE LANGUAGE sql
RETURN ROW(CASE WHEN queue_group IS NULL THEN queues ELSE dbq_store.queue_names_of_group(queue_group) END,
           job, reason, id, words)::dbq_store.dead_filter;

-- How many there are of each queue and reason. Only a job's, a search's and those on a DEADQ are counted one by one.
CREATE OR REPLACE FUNCTION dbq_store.dead_summary(filter dbq_store.dead_filter)
RETURNS TABLE (queue text, reason text, count bigint, first_at timestamptz, last_at timestamptz)
STABLE LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
  by_tally boolean := num_nonnulls(filter.job, filter.id, filter.words) = 0;
BEGIN
  RETURN QUERY
  SELECT part.queue, part.reason, sum(letters)::bigint, min(earliest), max(latest) FROM (
    SELECT d.queue, d.reason, count(*), min(d.at), max(d.at) FROM dbq_store.any_dead_letter d
    WHERE dbq_store.is_chosen(d, filter) AND (NOT by_tally OR held_on IS NOT NULL) GROUP BY 1, 2
    UNION ALL
    SELECT subject, kind, sum(change),
           (SELECT d.at FROM dbq_store.dead_letter d WHERE (d.queue, d.reason) >= (subject, kind) ORDER BY d.queue, d.reason, arrival LIMIT 1),
           (SELECT d.at FROM dbq_store.dead_letter d WHERE (d.queue, d.reason) <= (subject, kind)
            ORDER BY d.queue DESC, d.reason DESC, arrival DESC LIMIT 1)
    FROM dbq_store.tally
    WHERE by_tally AND kind <> 'delayed' AND kind = coalesce(filter.reason, kind) AND (filter.queues IS NULL OR subject = ANY (filter.queues))
    GROUP BY 1, 2 HAVING sum(change) > 0) part(queue, reason, letters, earliest, latest)
  GROUP BY 1, 2;
END $$;

-- Before a replay or a purge, in its transaction: moves the chosen ones from their DEADQs to the table.
CREATE OR REPLACE FUNCTION dbq_store.gather_dead(filter dbq_store.dead_filter) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue;
  seqs bigint[];
  m dbq_store.message;
  dead jsonb;
BEGIN
  FOR q IN SELECT * FROM dbq_store.queue WHERE id = ANY (ARRAY(
    SELECT DISTINCT held_on FROM dbq_store.any_dead_letter d WHERE held_on IS NOT NULL AND dbq_store.is_chosen(d, filter))) ORDER BY id
  LOOP
    IF NOT pg_try_advisory_xact_lock_shared(dbq_store.reservation_lock(), q.id) THEN
      PERFORM dbq_store.fail_reserved(q.name);
    END IF;
    PERFORM pg_advisory_xact_lock(dbq_store.queue_lock(), q.id);
    seqs := ARRAY(SELECT seq FROM dbq_store.any_dead_letter d WHERE held_on = q.id AND dbq_store.is_chosen(d, filter) ORDER BY seq);
    CONTINUE WHEN seqs = '{}';
    FOR m IN SELECT * FROM dbq_store.numbered(q.id, seqs) LOOP
      dead := m.header -> 'dead';
      m.header := nullif(m.header - 'dead', '{}');
      PERFORM dbq_store.store_dead_letter(m::dbq_store.content, dead ->> 'Destination', m.seq, 'undeliverable', dead ->> 'Error',
                                          at => (dead ->> 'At')::timestamptz);
    END LOOP;
    PERFORM dbq_store.count_dead(ARRAY(SELECT id FROM dbq_store.numbered(q.id, seqs)), 1);
    PERFORM dbq_store.record_history(q.id, seqs, 'undeliverable');
    PERFORM dbq_store.remove(q.id, seqs);
  END LOOP;
END $$;

-- With `until`, it leaves the letters that died later.
CREATE OR REPLACE FUNCTION dbq_store.purge(filter dbq_store.dead_filter, who text, why text, until timestamptz)
RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  ids bigint[];
BEGIN
  PERFORM dbq_store.gather_dead(filter);
  ids := ARRAY(SELECT d.id FROM dbq_store.dead_letter d WHERE dbq_store.is_chosen(d, filter) AND (d.at > until) IS NOT TRUE FOR UPDATE);
  PERFORM dbq_store.record_dead_history(ids, 'purged', why);
  PERFORM dbq_store.add_to_audit(who, d.queue, 'purge ' || coalesce('id ' || filter.id, count(*)::text), why)
  FROM dbq_store.dead_letter d WHERE d.id = ANY (ids) GROUP BY d.queue;
  PERFORM dbq_store.tell_jobs(ARRAY(SELECT dbq_store.job_record(d, d.error) FROM dbq_store.dead_letter d
                                    WHERE d.id = ANY (ids) AND d.job_id IS NOT NULL), 'purged');
  PERFORM dbq_store.count_dead(ids, -1);
  DELETE FROM dbq_store.dead_letter d WHERE d.id = ANY (ids);
  RETURN cardinality(ids);
END $$;
