-- The queues that MQSC and models make, and the objects as MQSC sees them.

-- A local queue's row in dbq_store.queue decides; dbq_store.object only keeps the attributes that it has no column for.
CREATE OR REPLACE VIEW dbq_store.shown_object AS
SELECT family, name, kind, attributes, started, generation, altered_at, NULL::text AS owner, built_in
FROM dbq_store.object WHERE kind NOT IN ('QLOCAL', 'SUB')
UNION ALL
SELECT family, name, kind, attributes || CASE WHEN s.managed THEN jsonb_build_object('DEST', s.destination) ELSE '{}' END,
       started, generation, altered_at, NULL, built_in
FROM dbq_store.object LEFT JOIN dbq_store.subscription s USING (name) WHERE kind = 'SUB'
UNION ALL
SELECT 'QUEUE', q.name, 'QLOCAL', coalesce(o.attributes, '{}') || jsonb_build_object(
         'MAXDEPTH', coalesce(least(q.capacity, 999999999), 999999999)::text,
         'MAXMSGL', coalesce(q.longest, ${longest_body})::text,
         'PUT', CASE WHEN q.inhibit_reason IS NULL THEN 'ENABLED' ELSE 'DISABLED' END,
         'GET', CASE WHEN q.stop_reason IS NULL THEN 'ENABLED' ELSE 'DISABLED' END,
         'USAGE', CASE WHEN q.transmits THEN 'XMITQ' ELSE 'NORMAL' END,
         'DEFTYPE', CASE WHEN q.gateway IS NOT NULL THEN 'TEMPDYN' WHEN q.creator IS NOT NULL THEN 'PERMDYN'
                         ELSE 'PREDEFINED' END),
       NULL, 0, o.altered_at, CASE WHEN NOT q.by_mqsc THEN coalesce(q.owner, q.reader, 'another monitor') END,
       q.id > dbq_store.last_queue_id() AND q.gateway IS NULL
FROM dbq_store.queue q LEFT JOIN dbq_store.object o ON (o.family, o.name, o.kind) = ('QUEUE', q.name, 'QLOCAL')
WHERE NOT q.retired;

-- `last_drawn` is where the sequence stands.
CREATE OR REPLACE FUNCTION dbq_store.insert_mqsc_queue(id integer, name text, sequence regclass, last_drawn bigint)
RETURNS void LANGUAGE sql AS $$
  INSERT INTO dbq_store.queue (id, name, sequence, revision, by_mqsc, access, movable, rollback_retry_count,
                               on_rollback_limit, fault_level, inhibit_on_fault, inhibit_by_command, dedup_window)
  VALUES ($1, $2, $3, 0, true, 'user', true, 5, 'stop', 1, false, true, '7 days');
  INSERT INTO dbq_store.census VALUES ($1, 1, $4, 0, $4, '{}', int8multirange(int8range($4 + 1, 9223372036854775807)));
$$;

-- Makes the queue or changes its limits. A retired one comes back, with any messages that it still has.
CREATE OR REPLACE FUNCTION dbq_store.define_queue(given text, new_capacity integer, new_longest integer) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM dbq_store.manager FOR UPDATE;
  PERFORM dbq_store.make_sequences(ARRAY[given], 1);
  PERFORM dbq_store.insert_mqsc_queue(id, given, ('dbq_store.seq_' || id)::regclass, 0)
  FROM (SELECT dbq_store.last_queue_id() + 1 OFFSET 0) next(id)
  WHERE NOT EXISTS (SELECT FROM dbq_store.queue WHERE name = given);
  UPDATE dbq_store.queue
  SET owner = NULL, reader = NULL, group_name = NULL, forward_to = NULL, access = 'user', creator = NULL,
      inhibit_on_fault = false, inhibit_by_command = true, history = NULL, history_bodies = NULL
  WHERE name = given AND retired;
  UPDATE dbq_store.queue SET retired = false, by_mqsc = true, capacity = new_capacity, longest = new_longest,
                             revision = dbq_store.next_revision()
  WHERE name = given;
END $$;

-- Before an alias, a model or a remote queue takes a name.
CREATE OR REPLACE FUNCTION dbq_store.check_nothing_hidden(given text) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.fail(${not_empty}, format('%s is the name of a retired queue, which is not empty', given),
                        format('Take its messages with tpmon get -q %s, or choose another name.', given))
  FROM dbq_store.queue WHERE name = given AND retired AND dbq_store.holds_any(id)
    AND NOT EXISTS (SELECT FROM dbq_store.object WHERE (family, name) = ('QUEUE', given) AND kind <> 'QLOCAL')
$$;

-- In each database that has the queue, since its service may run in any. An empty value is the default.
CREATE OR REPLACE FUNCTION dbq_store.set_backout(queue text, threshold text, aside text) RETURNS void LANGUAGE sql AS $$
  UPDATE dbq_store.queue SET revision = dbq_store.next_revision() WHERE name = set_backout.queue;
  INSERT INTO dbq_store.object AS o (family, name, kind, attributes)
  SELECT 'QUEUE', name, 'QLOCAL', jsonb_strip_nulls(jsonb_build_object('BOTHRESH', nullif(threshold, '0'), 'BOQNAME', nullif(aside, '')))
  FROM dbq_store.queue WHERE name = set_backout.queue
  ON CONFLICT (family, name) DO UPDATE SET attributes = o.attributes - '{BOTHRESH,BOQNAME}'::text[] || excluded.attributes;
$$;

CREATE OR REPLACE FUNCTION dbq_store.set_usage(queue text, to_transmit boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.find_queue(queue);
BEGIN
  IF q.transmits = to_transmit THEN
    RETURN;
  ELSIF q.group_name IS NOT NULL THEN
    PERFORM dbq_store.fail(${in_use}, format('queue %s is in use: group %s lists it', queue, q.group_name));
  ELSIF dbq_store.holds_any(q.id) THEN
    PERFORM dbq_store.fail(${not_empty}, format('queue %s is not empty, so its USAGE cannot change', queue));
  END IF;
  UPDATE dbq_store.queue SET transmits = to_transmit WHERE id = q.id;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.clear_queue(queue text) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET lock_timeout = '5s' AS $$
DECLARE
  q dbq_store.queue := dbq_store.find_queue(queue);
  numbers int8multirange := dbq_store.every_number(q.id);
  cleared bigint;
BEGIN
  IF q.forward_to IS NOT NULL THEN
    PERFORM dbq_store.fail(${in_use}, format('queue %s is on resource manager %s', queue, q.forward_to),
                           'Clear it in that database.');
  ELSIF q.stop_reason IS NULL AND q.service IS NOT NULL THEN
    PERFORM dbq_store.fail(${in_use}, format('queue %s is in use: a monitor reads it', queue),
                           format('Run eedbqstop -q %s first.', queue));
  ELSIF NOT pg_try_advisory_xact_lock_shared(dbq_store.reservation_lock(), q.id) THEN
    PERFORM dbq_store.fail_reserved(queue);
  END IF;
  PERFORM pg_advisory_xact_lock(dbq_store.queue_lock(), q.id);
  cleared := dbq_store.discard_delayed(ARRAY(SELECT id FROM dbq_store.delayed WHERE queue_id = q.id), 'purged');
  numbers := numbers * int8multirange(int8range(0, coalesce(pg_sequence_last_value(q.sequence), 0) + 1));
  RETURN cleared + dbq_store.remove_all(q.id, numbers, NULL);
END $$;

-- The queue is only retired, so a put that was still open loses nothing: eedbqls then shows it.
CREATE OR REPLACE FUNCTION dbq_store.delete_queue(queue text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.queue_to_change(queue);
  held bigint := dbq_store.depth(q.id) + dbq_store.delayed_on(q.id);
BEGIN
  IF q.group_name IS NOT NULL THEN
    PERFORM dbq_store.fail(${in_use}, format('queue %s is in use: the definitions of %s name it', queue, coalesce(q.owner, q.reader)),
                           'Take it out of them and run tpmon apply first.');
  ELSIF held > 0 THEN
    PERFORM dbq_store.fail(${not_empty}, format('queue %s is not empty: it holds %s', queue, held),
                           'Add PURGE to discard its messages.');
  END IF;
  UPDATE dbq_store.queue SET retired = true, stop_reason = NULL, inhibit_reason = NULL, revision = dbq_store.next_revision()
  WHERE id = q.id;
END $$;

-- Makes a queue from a model, and returns its name. It is temporary if a gateway is given.
CREATE OR REPLACE FUNCTION dbq_store.make_dynamic_queue(
  prefix text, model text, new_capacity integer, new_longest integer, who text, its_gateway integer) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  made text := left(prefix, 25) || CASE WHEN its_gateway IS NULL THEN 'DYN' ELSE 'TMP' END
               || upper(left(encode(sha256(uuid_send(gen_random_uuid())), 'hex'), 20));
  id integer;
  spare regclass;
BEGIN
  PERFORM FROM dbq_store.manager WHERE its_gateway IS NULL FOR UPDATE;
  DELETE FROM dbq_store.spare_sequence s
  WHERE s.sequence = (SELECT sequence FROM dbq_store.spare_sequence LIMIT 1 FOR UPDATE SKIP LOCKED)
  RETURNING s.sequence INTO spare;
  IF its_gateway IS NULL THEN
    IF (SELECT count(*) FROM dbq_store.queue WHERE creator = who AND gateway IS NULL AND NOT retired) >= 1000 THEN
      PERFORM dbq_store.fail(${not_allowed}, format('%s has made 1000 permanent queues from models', who), 'Delete some.');
    END IF;
    PERFORM dbq_store.insert_mqsc_queue(dbq_store.last_queue_id() + 1, made, spare, coalesce(pg_sequence_last_value(spare), 0))
    WHERE spare IS NOT NULL;
    PERFORM dbq_store.define_queue(made, new_capacity, new_longest);
    PERFORM dbq_store.add_to_audit(who, made, 'made from model ' || model, NULL);
  ELSE
    id := nextval('dbq_store.temporary_id');
    IF spare IS NULL THEN
      PERFORM dbq_store.check_room_for_sequences(1);
      spare := dbq_store.make_sequence(id);
    END IF;
    PERFORM dbq_store.insert_mqsc_queue(id, made, spare, coalesce(pg_sequence_last_value(spare), 0));
  END IF;
  UPDATE dbq_store.queue SET capacity = new_capacity, longest = new_longest, creator = who, gateway = its_gateway
  WHERE name = made;
  INSERT INTO dbq_store.object (family, name, kind, attributes)
  SELECT family, made, 'QLOCAL', attributes FROM dbq_store.object
  WHERE (family, name) = ('QUEUE', model) AND attributes <> '{}';
  RETURN made;
END $$;
