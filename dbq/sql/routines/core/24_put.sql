-- Putting: a put is checked, loses its duplicates, is shared among its queues, and is then admitted and stored on each.

-- Should a write fail, nothing else would tell the monitor which queue a service was putting to. An empty name ends it.
CREATE OR REPLACE FUNCTION dbq_store.report_write(queue text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('dbq.report_puts', true) = 'on' THEN
    RAISE INFO USING ERRCODE = ${write_report}, MESSAGE = queue;
  END IF;
END $$;

-- Whether the name has led to a cluster queue, each of whose messages goes to one of its instances.
CREATE OR REPLACE FUNCTION dbq_store.is_spread(q dbq_store.queue) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN coalesce(q.header ? 'spread', false) AND q.inhibit_reason IS NULL;

-- Sorts messages by the queue that each is for, keeping their order: a cluster queue's instances, or with no `q` the
-- members that their keys choose.
CREATE OR REPLACE FUNCTION dbq_store.share_out(q dbq_store.queue, members integer[], messages dbq_store.content[])
RETURNS TABLE (target dbq_store.queue, share dbq_store.content[], longest integer) LANGUAGE plpgsql AS $$
DECLARE
  ways integer[];
  instances integer[];
  takers integer[];
  way integer;
BEGIN
  IF q.id IS NOT NULL THEN
    ways := coalesce(dbq_store.cluster_ways(q.header ->> 'to'), ARRAY[q.id]);
    SELECT array_agg(queue_id ORDER BY queue_id), array_agg(queue_id ORDER BY queue_id) FILTER (WHERE takes_puts) INTO instances, takers
    FROM dbq_store.cluster_instance WHERE name = q.header ->> 'to';
  END IF;
  FOR way, share, longest IN
    SELECT queue_id, array_agg(m ORDER BY place), max(octet_length((m).body))
    FROM (SELECT m, place, CASE WHEN ways IS NULL THEN dbq_store.member_for_key(members, (m).key)
                                ELSE dbq_store.cluster_way(ways, instances, takers, (m).key) END
          FROM (SELECT unnest(messages), generate_subscripts(messages, 1)) each(m, place)) placed(m, place, queue_id)
    GROUP BY queue_id ORDER BY queue_id
  LOOP
    SELECT * INTO target FROM dbq_store.queue WHERE id = way;
    target.header := q.header - 'spread';
    RETURN NEXT;
  END LOOP;
END $$;

-- Admits and stores messages that have been checked elsewhere: publications, and those from other databases.
CREATE OR REPLACE FUNCTION dbq_store.pass_on(q dbq_store.queue, messages dbq_store.content[], longest integer, due_at timestamptz DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF dbq_store.is_spread(q) THEN
    PERFORM dbq_store.pass_on(s.target, s.share, s.longest, due_at) FROM dbq_store.share_out(q, NULL, messages) s;
  ELSIF cardinality(messages) > 0 THEN
    PERFORM dbq_store.admit(q, cardinality(messages), longest);
    PERFORM dbq_store.store(q, messages, due_at);
  END IF;
END $$;

-- One queue's share of a put. Returns what store() does, or NULL if there are no messages.
CREATE OR REPLACE FUNCTION dbq_store.put_share(q dbq_store.queue, messages dbq_store.content[], longest integer, delay interval)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  m dbq_store.content := messages[1];
  last_seq bigint;
BEGIN
  PERFORM dbq_store.admit(q, cardinality(messages), longest);
  IF cardinality(messages) = 0 THEN
    RETURN NULL;
  ELSIF dbq_store.topic_in(m.reply_to) IS NOT NULL AND (q.transmits OR q.forward_to IS NOT NULL) THEN
    PERFORM dbq_store.fail(${wrong_kind}, format('queue %s leads to another database, from which no reply can reach a topic', q.name));
  END IF;
  IF q.forward_to IS NOT NULL THEN
    -- The queue's home claims the ids again, since other puts go straight there.
    q.header := (SELECT jsonb_build_object('claim', jsonb_build_object('user', m.sender, 'role', dbq_store.acting_role()))
                 FROM unnest(messages) WHERE dedup IS NOT NULL LIMIT 1);
  END IF;
  IF q.inhibit_on_fault THEN
    PERFORM dbq_store.report_write(q.name);
  END IF;
  last_seq := dbq_store.store(q, messages, CASE WHEN delay > interval '0' THEN m.put_at + delay END);
  IF q.inhibit_on_fault THEN
    PERFORM dbq_store.report_write('');
  END IF;
  RETURN last_seq;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.only_at(messages dbq_store.content[], places int8multirange) RETURNS dbq_store.content[]
IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  IF places = '{(,)}' THEN
    RETURN messages;
  END IF;
  RETURN ARRAY(SELECT m FROM (SELECT unnest(messages), generate_subscripts(messages, 1)) each(m, place) WHERE places @> place::bigint);
END $$;

-- Puts one sender's messages, less the duplicates. They go on `q`, or if that is NULL on the queues of `g` that their keys
-- choose. The ids are claimed before the messages are shared out, so that the first of two wins whichever queues they are for.
CREATE OR REPLACE FUNCTION dbq_store.put_batch(
  q dbq_store.queue, g dbq_store.queue_group, messages dbq_store.content[], delay interval, OUT accepted integer, OUT last_seq bigint)
LANGUAGE plpgsql SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  batch record := dbq_store.measure(messages);
  request dbq_store.content;
  fresh int8multirange;
  part record;
BEGIN
  PERFORM dbq_store.check_batch(messages, batch.null_body, batch.longest_id, delay);
  IF batch.dedups IS NOT NULL THEN
    request := messages[1];
    fresh := dbq_store.claim_for_queue(q, g, request.sender, dbq_store.acting_role(), batch.dedups);
    IF request.keeps_result THEN
      PERFORM dbq_store.note_duplicates(request, cardinality(messages), fresh);
    END IF;
    messages := dbq_store.only_at(messages, fresh);
    IF request.call IS NOT NULL THEN
      PERFORM dbq_store.follow_call(q, g, request, cardinality(messages) = 0);
    END IF;
  END IF;
  accepted := cardinality(messages);
  IF q.id IS NOT NULL AND NOT dbq_store.is_spread(q) THEN
    last_seq := dbq_store.put_share(q, messages, batch.longest, delay);
    RETURN;
  END IF;
  FOR part IN SELECT * FROM dbq_store.share_out(q, g.members, messages) LOOP
    last_seq := dbq_store.put_share(part.target, part.share, part.longest, delay);
  END LOOP;
END $$;

-- The same for one message. Most need only some of those steps, and each call here shows in the rate.
CREATE OR REPLACE FUNCTION dbq_store.put_one(q dbq_store.queue, g dbq_store.queue_group, m dbq_store.content, delay interval)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  longest_id integer;
BEGIN
  IF num_nonnulls(m.properties, m.call, m.keeps_result, delay, q.header, q.forward_to) > 0 OR q.inhibit_on_fault OR getdatabaseencoding() <> 'UTF8' THEN
    RETURN (dbq_store.put_batch(q, g, ARRAY[m], delay)).last_seq;
  END IF;
  longest_id := greatest(octet_length(m.key), octet_length(m.dedup), octet_length(m.correlation_id));
  IF m.body IS NULL OR longest_id > ${longest_id} OR num_nonnulls(m.reply_to, m.expires_at) > 0 THEN
    PERFORM dbq_store.check_options(m.body IS NULL, longest_id, m.reply_to, NULL, m.expires_at - m.put_at);
  END IF;
  IF m.dedup IS NOT NULL THEN
    IF NOT dbq_store.claim_unused_id(q, g, m.sender, m.dedup) THEN
      RETURN (dbq_store.put_batch(q, g, ARRAY[m], NULL)).last_seq;
    END IF;
  END IF;
  IF dbq_store.obstacle(q, 1, octet_length(m.body)) IS NOT NULL OR dbq_store.keeps_snapshot() THEN
    PERFORM dbq_store.admit(q, 1, octet_length(m.body));
  END IF;
  RETURN dbq_store.store(q, ARRAY[m]);
END $$;

-- Each function of the interface runs as its caller, and only passes that role on to one that runs as the owner.
CREATE OR REPLACE FUNCTION dbq.put_as(
  caller dbq_store.caller, queue text, body anycompatible, key text, dedup text, delay interval, expiry interval,
  reply_to text, correlation_id text, properties jsonb, due timestamptz)
RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  now timestamptz := clock_timestamp();
  q dbq_store.queue;
BEGIN
  IF dbq_store.is_owner(caller) THEN
    q := dbq_store.resolve_or_fail(queue);
  ELSE
    q := dbq_store.resolve_for_put(caller::text, queue, reply_to);
  END IF;
  IF NOT dbq_store.is_usual_body_type(pg_typeof(body)) THEN
    PERFORM dbq_store.check_body_type(pg_typeof(body));
  END IF;
  IF due IS NOT NULL THEN
    delay := dbq_store.delay_until(due, delay, now);
  END IF;
  RETURN dbq_store.put_one(q, NULL, dbq_store.new_content(
    dbq_store.bytes(body), now, now + expiry, key, dedup, correlation_id, reply_to,
    properties => dbq_store.with_trace_context(properties)), delay);
END $$;

CREATE OR REPLACE FUNCTION dbq.put(
  queue text, body anycompatible, key text DEFAULT NULL, dedup text DEFAULT NULL, delay interval DEFAULT NULL,
  expiry interval DEFAULT NULL, reply_to text DEFAULT NULL, correlation_id text DEFAULT NULL, properties jsonb DEFAULT NULL,
  due timestamptz DEFAULT NULL)
RETURNS bigint LANGUAGE sql AS $$
  SELECT dbq.put_as(current_user COLLATE pg_catalog."default", queue, body, key, dedup, delay, expiry, reply_to, correlation_id, properties, due)
$$;

CREATE OR REPLACE FUNCTION dbq.put_many_as(
  caller dbq_store.caller, queue text, bodies anycompatiblearray, keys text[], dedups text[], delay interval, expiry interval,
  reply_to text, correlation_id text, properties jsonb, due timestamptz)
RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  now timestamptz := clock_timestamp();
  common dbq_store.content := dbq_store.new_content(NULL, now, now + expiry, correlation_id => correlation_id, reply_to => reply_to,
                                                    properties => dbq_store.with_trace_context(properties));
  q dbq_store.queue;
BEGIN
  IF dbq_store.is_owner(caller) THEN
    q := dbq_store.resolve_or_fail(queue);
  ELSE
    q := dbq_store.resolve_for_put(caller::text, queue, reply_to);
  END IF;
  IF NOT dbq_store.is_usual_body_type(pg_typeof(bodies[1])) THEN
    PERFORM dbq_store.check_body_type(pg_typeof(bodies[1]));
  END IF;
  IF due IS NOT NULL THEN
    delay := dbq_store.delay_until(due, delay, now);
  END IF;
  IF cardinality(keys) <> coalesce(cardinality(bodies), 0)
     OR cardinality(dedups) <> coalesce(cardinality(bodies), 0) THEN
    PERFORM dbq_store.fail(${bad_argument}, 'keys and dedups must have one element for each body');
  END IF;
  RETURN (dbq_store.put_batch(q, NULL, dbq_store.new_batch(common, ARRAY(SELECT dbq_store.bytes(unnest(bodies))), keys, dedups),
                              delay)).accepted;
END $$;

CREATE OR REPLACE FUNCTION dbq.put_many(
  queue text, bodies anycompatiblearray, keys text[] DEFAULT NULL, dedups text[] DEFAULT NULL,
  delay interval DEFAULT NULL, expiry interval DEFAULT NULL, reply_to text DEFAULT NULL,
  correlation_id text DEFAULT NULL, properties jsonb DEFAULT NULL, due timestamptz DEFAULT NULL) RETURNS integer LANGUAGE sql AS $$
  SELECT dbq.put_many_as(current_user COLLATE pg_catalog."default", queue, bodies, keys, dedups, delay, expiry, reply_to, correlation_id, properties, due)
$$;
