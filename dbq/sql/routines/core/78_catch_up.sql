-- Sequences after the data has been restored or moved. dbq/README.md has the argument.

-- It changes with every start of a server, and with every copy of the tables.
CREATE OR REPLACE FUNCTION dbq_store.this_place() RETURNS bigint STABLE LANGUAGE sql
RETURN hashtextextended(pg_relation_filepath('dbq_store.manager'),
                        (date_part('epoch', pg_postmaster_start_time()) * 1e6)::bigint);

-- Inlined, since every put asks.
CREATE OR REPLACE FUNCTION dbq_store.is_caught_up() RETURNS boolean LANGUAGE sql
RETURN pg_sequence_last_value('dbq_store.queues_place') IS NOT DISTINCT FROM dbq_store.this_place();

-- While logical replication writes the tables, the sequences can fall behind again at any time.
CREATE OR REPLACE FUNCTION dbq_store.is_subscriber() RETURNS boolean STABLE LANGUAGE sql
RETURN EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = 'dbq_store.message'::regclass);

CREATE OR REPLACE FUNCTION dbq_store.counters_mark() RETURNS bigint STABLE LANGUAGE sql
RETURN dbq_store.this_place() # dbq_store.is_subscriber()::integer;

-- Raises sequences to their floors, and in a new place moves the message ids on to the clock. Whoever would draw a number
-- comes here first, so none is drawn meanwhile. The block is rolled back, which frees the lock and leaves the sequences set.
CREATE OR REPLACE FUNCTION dbq_store.raise_sequences(sequences regclass[], floors bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  LOCK dbq_store.repair IN SHARE UPDATE EXCLUSIVE MODE;
  PERFORM setval(sequence, floor) FROM unnest(sequences, floors) each(sequence, floor)
  WHERE floor > coalesce(pg_sequence_last_value(sequence), 0);
  IF pg_sequence_last_value('dbq_store.counters_place') IS DISTINCT FROM dbq_store.counters_mark() THEN
    PERFORM setval('dbq_store.message_id', greatest(pg_sequence_last_value('dbq_store.message_id'), 1,
                                                    (date_part('epoch', clock_timestamp() - made_at) * 1e6)::bigint))
    FROM dbq_store.manager;
    IF FOUND THEN
      PERFORM setval('dbq_store.counters_place', dbq_store.counters_mark());
    END IF;
  END IF;
  RAISE SQLSTATE ${undo_block};
EXCEPTION WHEN SQLSTATE ${undo_block} THEN
  RETURN;
END $$;

-- Every sequence but the queues' own. Each of tpmon's sessions calls it first.
CREATE OR REPLACE FUNCTION dbq_store.catch_up_counters() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  sequences regclass[];
  floors bigint[];
BEGIN
  IF pg_sequence_last_value('dbq_store.counters_place') = dbq_store.this_place() THEN
    RETURN;
  END IF;
  SELECT array_agg(sequence::regclass), array_agg(floor) INTO sequences, floors FROM (VALUES
    (pg_get_serial_sequence('dbq_store.audit', 'id'), (SELECT max(id) FROM dbq_store.audit)),
    (pg_get_serial_sequence('dbq_store.dead_letter', 'arrival'), (SELECT max(arrival) FROM dbq_store.dead_letter)),
    (pg_get_serial_sequence('dbq_store.delayed', 'arrival'), (SELECT max(arrival) FROM dbq_store.delayed)),
    (pg_get_serial_sequence('dbq_store.job', 'id'), (SELECT greatest(max(id), (SELECT max(job_id) FROM dbq_store.message),
      (SELECT max(job_id) FROM dbq_store.delayed), (SELECT max(job_id) FROM dbq_store.dead_letter),
      (SELECT max(job_id) FROM dbq_store.job_result)) FROM dbq_store.job)),
    (pg_get_serial_sequence('dbq_store.monitor', 'id'), (SELECT max(id) FROM dbq_store.monitor)),
    (pg_get_serial_sequence('dbq_store.ticketed_removal', 'ticket'),
     greatest((SELECT max(ticket) FROM dbq_store.ticketed_removal), (SELECT max(tickets_from) FROM dbq_store.census))),
    (pg_get_serial_sequence('dbq_store.ping', 'id'), (SELECT max(id) FROM dbq_store.ping)),
    (pg_get_serial_sequence('dbq_store.queue_group', 'id'), (SELECT max(id) FROM dbq_store.queue_group)),
    (pg_get_serial_sequence('dbq_store.sender_channel', 'id'), (SELECT max(id) FROM dbq_store.sender_channel)),
    ('dbq_store.temporary_id', (SELECT max(substring(relname FROM '^seq_(1[0-9]{9})$')::bigint) FROM pg_class
                                WHERE relnamespace = 'dbq_store'::regnamespace)),
    ('dbq_store.temporary_id', (SELECT max(id) FROM dbq_store.queue WHERE id >= ${first_temporary_id}))) each(sequence, floor);
  PERFORM dbq_store.raise_sequences(sequences, floors);
END $$;

CREATE OR REPLACE FUNCTION dbq_store.catch_up_queue(queue_id integer) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  sequence regclass;
  floor bigint;
BEGIN
  PERFORM dbq_store.catch_up_counters();
  SELECT q.sequence, greatest(c.drawn, (SELECT max(m.seq) FROM dbq_store.message m WHERE m.queue_id = q.id AND m.seq > c.drawn),
                              (SELECT max(m.seq) FROM dbq_store.message m WHERE m.queue_id = -q.id AND m.seq > c.drawn),
                              (SELECT max(upper(r.seqs)) - 1 FROM dbq_store.ticketed_removal r WHERE r.queue_id = q.id),
                              (SELECT r.last_seq FROM dbq_store.removal r WHERE r.queue_id = q.id ORDER BY r.first_seq DESC LIMIT 1))
  INTO sequence, floor FROM dbq_store.queue q, dbq_store.newest_census(q.id) c WHERE q.id = catch_up_queue.queue_id;
  IF floor > coalesce(pg_sequence_last_value(sequence), 0) THEN
    PERFORM dbq_store.raise_sequences(ARRAY[sequence], ARRAY[floor]);
  END IF;
END $$;

-- The numbers of messages that no reader would find, since a sequence that was behind gave them numbers already passed.
CREATE OR REPLACE FUNCTION dbq_store.strays(queue_id integer) RETURNS bigint[] STABLE LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  RETURN ARRAY(SELECT m.seq FROM dbq_store.waiting(queue_id, '{[1,9223372036854775807)}' - dbq_store.occupied(queue_id)) m);
END $$;

-- Catches up the next 100 queues, since each sequence stays locked. Returns the last one's id, or NULL once all are done.
CREATE OR REPLACE FUNCTION dbq_store.catch_up_queues(after_id integer) RETURNS integer LANGUAGE plpgsql
SET enable_seqscan = off AS $$
DECLARE
  q dbq_store.queue;
  stray bigint;
  found_again dbq_store.content[];
BEGIN
  IF dbq_store.is_caught_up() THEN
    RETURN NULL;
  END IF;
  FOR q IN SELECT * FROM dbq_store.queue WHERE id > after_id ORDER BY id LIMIT 100 LOOP
    PERFORM dbq_store.catch_up_queue(q.id);
    FOREACH stray IN ARRAY dbq_store.strays(q.id) LOOP
      DELETE FROM dbq_store.message m WHERE (queue_id, seq) = (q.id, stray) RETURNING ARRAY[m::dbq_store.content] INTO found_again;
      PERFORM dbq_store.store(q, found_again) WHERE found_again IS NOT NULL;
    END LOOP;
    after_id := q.id;
  END LOOP;
  IF FOUND THEN
    RETURN after_id;
  ELSIF NOT dbq_store.is_subscriber() THEN
    PERFORM setval('dbq_store.queues_place', dbq_store.this_place());
  END IF;
  RETURN NULL;
END $$;

-- A schema that has just been made has nothing to catch up with.
CREATE OR REPLACE FUNCTION dbq_store.mark_caught_up() RETURNS void LANGUAGE sql AS $$
  SELECT setval(unnest('{dbq_store.counters_place,dbq_store.queues_place}'::regclass[]), dbq_store.this_place())
$$;
