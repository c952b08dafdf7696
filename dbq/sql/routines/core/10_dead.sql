-- An operator's work on dead letters.

-- Makes dead letters of the messages at the front of a stopped queue: the head, those up to a number, or all.
CREATE OR REPLACE FUNCTION dbq_store.skip(queue text, extent text, seq bigint, who text, why text) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  q dbq_store.queue := dbq_store.find_queue(queue);
  numbers int8multirange := dbq_store.occupied(q.id);
  head bigint;
  seqs bigint[];
  skipped bigint := 0;
BEGIN
  IF q.stop_reason IS NOT NULL THEN
    PERFORM pg_advisory_xact_lock(dbq_store.queue_lock(), q.id);
    q := dbq_store.find_queue(queue);
  END IF;
  PERFORM dbq_store.check_not_in_doubt(q);
  head := (SELECT m.seq FROM dbq_store.waiting(q.id, numbers) m LIMIT 1);
  IF q.stop_reason IS NULL THEN
    PERFORM dbq_store.fail('TP008', format('queue %s is not stopped', queue), format('Run eedbqstop -q %s first.', queue));
  ELSIF head IS NULL AND seq IS NULL THEN
    RETURN 0;
  ELSIF (extent = 'one' AND seq IS NOT NULL AND seq IS DISTINCT FROM head)
        OR (extent = 'num' AND NOT EXISTS (SELECT FROM dbq_store.numbered(q.id, ARRAY[seq]))) THEN
    PERFORM dbq_store.fail('TP008', format('message %s is not %s queue %s; its head is %s', seq,
                                           CASE extent WHEN 'one' THEN 'at the head of' ELSE 'on' END, queue,
                                           coalesce(head::text, 'none')),
                           'Nothing was skipped. It may have been skipped already.');
  END IF;
  numbers := numbers * int8multirange(int8range(head, 1 + CASE extent
    WHEN 'one' THEN head WHEN 'num' THEN seq ELSE pg_sequence_last_value(q.sequence) END));
  LOOP
    seqs := ARRAY(SELECT m.seq FROM dbq_store.waiting(q.id, numbers) m LIMIT 10000);
    EXIT WHEN cardinality(seqs) = 0;
    PERFORM dbq_store.bury(q.id, seqs, 'skipped', coalesce(why, 'skipped by ' || who));
    PERFORM dbq_store.remove(q.id, seqs);
    skipped := skipped + cardinality(seqs);
    numbers := numbers - int8multirange(int8range(0, seqs[cardinality(seqs)] + 1));
  END LOOP;
  PERFORM dbq_store.record(who, queue, format('skip %s from seq %s', skipped, head), why);
  RETURN skipped;
END $$;

-- A message that a DEADQ holds is a dead letter too. It shows as one of the queue that it was meant for.
CREATE OR REPLACE FUNCTION dbq_store.on_dead_queues() RETURNS TABLE (queue_id integer, letter dbq_store.dead_letter)
STABLE LANGUAGE sql AS $$
  SELECT m.queue_id, ROW(m.id, m.seq, (dead ->> 'At')::timestamptz, 'undeliverable', dead ->> 'Error', dead ->> 'Destination',
                         m.seq, m.put_at, m.job_id, m.record, 0, coalesce(m.replays, 0), m.sender, m.job, m.key, m.dedup,
                         m.correlation_id, m.reply_to, m.body, m.envelope, m.header, m.group_id, NULL)::dbq_store.dead_letter
  FROM (SELECT DISTINCT queue_id FROM dbq_store.dead_queue) used, dbq_store.occupied(used.queue_id) numbers,
       dbq_store.waiting(used.queue_id, numbers) m, jsonb_extract_path(m.header, 'dead') dead
  WHERE dead IS NOT NULL
$$;

-- A NULL filter matches every dead letter.
CREATE OR REPLACE FUNCTION dbq_store.is_chosen(d dbq_store.dead_letter, queue text, job text, reason text, id bigint)
RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN ($2 IS NULL OR d.queue = $2) AND ($3 IS NULL OR d.job = $3) AND ($4 IS NULL OR d.reason = $4)
   AND ($5 IS NULL OR d.id = $5);

CREATE OR REPLACE FUNCTION dbq_store.dead_letters(queue text, job text, reason text, id bigint)
RETURNS SETOF dbq_store.dead_letter STABLE LANGUAGE sql AS $$
  SELECT * FROM dbq_store.dead_letter d WHERE dbq_store.is_chosen(d, $1, $2, $3, $4)
  UNION ALL
  SELECT (letter).* FROM dbq_store.on_dead_queues() WHERE dbq_store.is_chosen(letter, $1, $2, $3, $4)
$$;

-- Before a replay or a purge, in its transaction: moves the chosen ones from their DEADQs to the table.
CREATE OR REPLACE FUNCTION dbq_store.gather_dead(queue text, job text, reason text, id bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue;
  seqs bigint[];
BEGIN
  FOR q IN SELECT * FROM dbq_store.queue t WHERE t.id IN (
    SELECT queue_id FROM dbq_store.on_dead_queues() WHERE dbq_store.is_chosen(letter, $1, $2, $3, $4)) ORDER BY t.id
  LOOP
    IF NOT pg_try_advisory_xact_lock_shared(dbq_store.dispatch_lock(), q.id) THEN
      PERFORM dbq_store.fail_dispatched(q.name);
    END IF;
    PERFORM pg_advisory_xact_lock(dbq_store.queue_lock(), q.id);
    WITH moved AS (
      INSERT INTO dbq_store.dead_letter AS d (id, at, reason, error, queue, seq, put_at, record, replays, sender, job, key,
                                              dedup, correlation_id, reply_to, body, envelope, header, group_id)
      SELECT l.id, l.at, l.reason, l.error, l.queue, l.seq, l.put_at, l.record, l.replays, l.sender, l.job, l.key,
             l.dedup, l.correlation_id, l.reply_to, l.body, l.envelope, nullif(l.header - 'dead', '{}'), l.group_id
      FROM dbq_store.on_dead_queues(), LATERAL (SELECT (letter).*) l
      WHERE queue_id = q.id AND dbq_store.is_chosen(letter, $1, $2, $3, $4) ORDER BY l.seq
      RETURNING d.seq)
    SELECT array_agg(seq ORDER BY seq) INTO seqs FROM moved;
    CONTINUE WHEN seqs IS NULL;
    PERFORM dbq_store.chronicle(q.id, seqs, 'undeliverable');
    PERFORM dbq_store.remove(q.id, seqs);
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.chronicle_dead(ids bigint[], how text, why text) RETURNS void LANGUAGE sql AS $$
  INSERT INTO dbq_store.history
  SELECT d.id, d.seq, d.record, d.put_at, clock_timestamp(), now() + q.history, d.rollbacks + coalesce(d.other_attempts, 0),
         q.name, how, d.key, d.dedup, d.sender, d.job, why
  FROM unnest(ids) chosen JOIN dbq_store.dead_letter d ON d.id = chosen JOIN dbq_store.queue q ON q.name = d.queue
  WHERE q.history IS NOT NULL
$$;

CREATE OR REPLACE FUNCTION dbq_store.purge(queue text, job text, reason text, id bigint, who text, why text)
RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  ids bigint[];
BEGIN
  PERFORM dbq_store.gather_dead($1, $2, $3, $4);
  ids := ARRAY(SELECT d.id FROM dbq_store.dead_letter d WHERE dbq_store.is_chosen(d, $1, $2, $3, $4) FOR UPDATE);
  PERFORM dbq_store.chronicle_dead(ids, 'purged', why);
  PERFORM dbq_store.record(who, d.queue, 'purge ' || coalesce('id ' || $4, count(*)::text), why)
  FROM dbq_store.dead_letter d WHERE d.id = ANY (ids) GROUP BY d.queue;
  WITH purged AS (DELETE FROM dbq_store.dead_letter d WHERE d.id = ANY (ids) RETURNING d.job_id)
  INSERT INTO dbq_store.job_departure SELECT job_id, 'purged', count(*) FROM purged WHERE job_id IS NOT NULL GROUP BY 1;
  RETURN cardinality(ids);
END $$;
