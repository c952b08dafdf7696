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

-- A NULL filter matches every dead letter.
CREATE OR REPLACE FUNCTION dbq_store.dead_letters(queue text, job text, reason text, id bigint)
RETURNS SETOF dbq_store.dead_letter STABLE LANGUAGE sql AS $$
  SELECT * FROM dbq_store.dead_letter d
  WHERE ($1 IS NULL OR d.queue = $1) AND ($2 IS NULL OR d.job = $2) AND ($3 IS NULL OR d.reason = $3)
    AND ($4 IS NULL OR d.id = $4)
$$;

-- Each goes to the tail of the queue that it came from, or none does.
CREATE OR REPLACE FUNCTION dbq_store.replay(
  queue text, job text, reason text, id bigint, new_body bytea, who text, why text) RETURNS bigint
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  origin record;
  q dbq_store.queue;
  replayed bigint := 0;
BEGIN
  FOR origin IN
    SELECT d.queue, array_agg(d.id) AS ids, max(octet_length(coalesce(new_body, d.body))) AS longest
    FROM (SELECT * FROM dbq_store.dead_letters(queue, job, reason, id) ORDER BY arrival FOR UPDATE) d GROUP BY 1
  LOOP
    q := dbq_store.reach(origin.queue);
    PERFORM dbq_store.admit(q, cardinality(origin.ids), origin.longest);
    WITH revived AS (DELETE FROM dbq_store.dead_letter d WHERE d.id = ANY (origin.ids) RETURNING d.*)
    INSERT INTO dbq_store.message (queue_id, seq, id, put_at, job_id, record, replays, sender, job, key, dedup,
                                   correlation_id, reply_to, body, envelope)
    SELECT q.id, nextval(q.sequence), r.id, r.put_at, r.job_id, r.record, r.replays + 1, r.sender, r.job, r.key,
           r.dedup, r.correlation_id, r.reply_to, coalesce(new_body, r.body),
           -- An envelope may hold the old body in AMQP's own form.
           CASE WHEN new_body IS NULL THEN r.envelope ELSE substr(r.envelope, 1, 0) END
    FROM (SELECT * FROM revived ORDER BY arrival) r;
    PERFORM dbq_store.record(who, q.name, concat(
      'replay ', coalesce('id ' || id, cardinality(origin.ids)::text),
      CASE WHEN new_body IS NOT NULL THEN ' with a new body' END), why);
    replayed := replayed + cardinality(origin.ids);
  END LOOP;
  RETURN replayed;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.purge(queue text, job text, reason text, id bigint, who text, why text)
RETURNS bigint LANGUAGE sql AS $$
  WITH purged AS (
    DELETE FROM dbq_store.dead_letter d WHERE d.id IN (SELECT f.id FROM dbq_store.dead_letters($1, $2, $3, $4) f)
    RETURNING d.queue, d.job_id),
  jobs AS (
    INSERT INTO dbq_store.job_departure
    SELECT job_id, 'purged', count(*) FROM purged WHERE job_id IS NOT NULL GROUP BY 1)
  SELECT coalesce(sum(letters), 0)::bigint FROM (
    SELECT count(*) AS letters, dbq_store.record(who, p.queue, 'purge ' || coalesce('id ' || $4, count(*)::text), why)
    FROM purged p GROUP BY p.queue) origins
$$;
