-- Publishing: a put on the queue of each subscription that fits, in the publisher's transaction.

CREATE OR REPLACE FUNCTION dbq_store.demand_publisher(who text, is_role boolean, topic text, reply_to text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM dbq_store.check_topic_string(topic);
  PERFORM dbq_store.demand_topic(who, is_role, '/' || topic, 'pub');
  IF reply_to IS NOT NULL THEN
    PERFORM dbq_store.demand_reply(who, is_role, reply_to);
  END IF;
END $$;

-- Returns the topic's settings, or raises if it takes no such publications now.
CREATE OR REPLACE FUNCTION dbq_store.open_topic(topic text, by_multicast boolean) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  settings jsonb;
BEGIN
  PERFORM dbq_store.check_topic_string(topic);
  settings := dbq_store.topic_settings('/' || topic);
  IF settings ->> 'PUB' = 'DISABLED' THEN
    PERFORM dbq_store.fail(${write_inhibited}, format('topic %L has PUB(DISABLED)', left(topic, 100)));
  ELSIF settings ->> 'MCAST' = 'ONLY' AND NOT by_multicast THEN
    PERFORM dbq_store.fail(${multicast_only}, format('topic %L has MCAST(ONLY), and this publisher does not multicast', left(topic, 100)),
                           'Use tpmon pub --url or tpmon::Client, or make it MCAST(ENABLED).');
  ELSIF (SELECT of_resource_manager FROM dbq_store.manager) THEN
    PERFORM dbq_store.fail(${in_use}, 'this is a resource manager''s database, and the topics are in the queue manager''s',
                           'Put to a queue there, and have its service publish.');
  END IF;
  RETURN settings;
END $$;

-- A multicast subscriber is told where it missed a bridged publication, by a message that its queue takes past any limit.
CREATE OR REPLACE FUNCTION dbq_store.mark_miss(q dbq_store.queue) RETURNS void LANGUAGE sql SET enable_seqscan = off AS $$
  SELECT dbq_store.store(q, ARRAY[dbq_store.new_content('', clock_timestamp(), header => '{"missed": true}')])
  WHERE NOT EXISTS (SELECT FROM dbq_store.numbered(q.id, ARRAY[pg_sequence_last_value(q.sequence)]) m WHERE m.header ? 'missed')
$$;

-- Puts publications that the subscription's queue has refused on the DEADQ. Failing that, a durable one fails them.
CREATE OR REPLACE FUNCTION dbq_store.turn_away(
  s dbq_store.subscription, q dbq_store.queue, messages dbq_store.content[], code text, use_dlq boolean, due_at timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  m dbq_store.content := messages[1];
  cause text := format('subscription %s: %s', s.name, CASE
    WHEN q.id IS NULL THEN (dbq_store.resolve(s.destination)).problem
    WHEN dbq_store.is_command_queue(q) THEN 'the command queue takes no publications'
    ELSE dbq_store.describe_obstacle(code, q, octet_length(m.body)) END);
  why_not text := 'the topic has USEDLQ(NO)';
BEGIN
  FOREACH m IN ARRAY messages LOOP
    IF use_dlq THEN
      why_not := dbq_store.put_on_dead_queue(m, CASE WHEN m.group_id IS NULL THEN s.destination ELSE q.name END, code, cause, s.name, due_at);
    END IF;
    EXIT WHEN why_not IS NOT NULL;
  END LOOP;
  IF why_not IS NOT NULL AND s.temporary_id IS NULL THEN
    PERFORM dbq_store.fail(code, format('the publication failed (2502) for %s, and %s', cause, why_not),
                           'No subscription has it. DISPLAY SBSTATUS(*) shows each one''s queue.');
  ELSIF s.multicast THEN
    PERFORM dbq_store.mark_miss(q);
  END IF;
END $$;

-- Returns whether the queue took them all. If it has room for only some, it finds them by halving.
CREATE OR REPLACE FUNCTION dbq_store.deliver_to_queue(
  s dbq_store.subscription, q dbq_store.queue, messages dbq_store.content[], longest integer, use_dlq boolean, due_at timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  half integer := cardinality(messages) / 2;
  code text := CASE WHEN dbq_store.is_command_queue(q) THEN ${wrong_kind} ELSE dbq_store.obstacle(q, cardinality(messages), longest) END;
  part dbq_store.content[];
  whole boolean;
BEGIN
  IF code IS NULL THEN
    PERFORM dbq_store.pass_on(q, messages, longest, due_at);
    RETURN true;
  ELSIF s.temporary_id IS NOT NULL AND (q.id IS NULL OR q.gateway NOT IN (SELECT dbq_store.temporary_holders())) THEN
    RETURN false;
  ELSIF half = 0 OR NOT (code = ${too_long} OR code = ${queue_full} AND dbq_store.has_room(q, 1)) THEN
    PERFORM dbq_store.turn_away(s, q, messages, code, use_dlq, due_at);
    RETURN false;
  END IF;
  part := messages[:half];
  whole := dbq_store.deliver_to_queue(s, q, part, (dbq_store.measure(part)).longest, use_dlq, due_at);
  part := messages[half + 1:];
  IF dbq_store.deliver_to_queue(s, q, part, (dbq_store.measure(part)).longest, use_dlq, due_at) THEN
    RETURN whole;
  END IF;
  RETURN false;
END $$;

-- Returns whether it selected any of them, and its queues took all of those.
CREATE OR REPLACE FUNCTION dbq_store.deliver_to_subscription(
  s dbq_store.subscription, messages dbq_store.content[], longest integer, use_dlq boolean, due_at timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.base_queue(s.destination);
  predicate jsonpath := s.predicate::jsonpath;
  g dbq_store.queue_group;
  m dbq_store.content;
  whole boolean := true;
BEGIN
  IF predicate IS NOT NULL THEN
    SELECT array_agg(each), max(octet_length(each.body)) INTO messages, longest FROM unnest(messages) each
    WHERE dbq_store.is_selected(each, predicate);
  END IF;
  IF messages IS NULL THEN
    RETURN false;
  ELSIF NOT q.retired OR NOT dbq_store.is_group(s.destination) THEN
    RETURN dbq_store.deliver_to_queue(s, q, messages, longest, use_dlq, due_at);
  END IF;
  g := dbq_store.hold_group(s.destination);
  FOREACH m IN ARRAY messages LOOP
    m.group_id := g.id;
    IF NOT dbq_store.deliver_to_queue(s, dbq_store.member_for(g, m.key), ARRAY[m], octet_length(m.body), use_dlq, due_at) THEN
      whole := false;
    END IF;
  END LOOP;
  RETURN whole;
END $$;

-- The rest of the arguments are those of new_batch(). `was_multicast` marks the copies that a publisher sends for queues.
-- `publisher` is a client's container id. `offered` counts the subscriptions that fit, and `reached` those whose queues took them all.
CREATE OR REPLACE FUNCTION dbq_store.publish_batch(
  topic text, was_multicast boolean, common dbq_store.content, bodies bytea[], keys text[], dedups text[],
  correlation_ids text[] DEFAULT NULL, envelopes bytea[] DEFAULT NULL, properties bytea[] DEFAULT NULL,
  labels bytea[] DEFAULT NULL, due timestamptz DEFAULT NULL, publisher text DEFAULT NULL,
  OUT accepted integer, OUT offered integer, OUT reached integer)
LANGUAGE plpgsql SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  settings jsonb := dbq_store.open_topic(topic, was_multicast);
  messages dbq_store.content[];
  batch record;
  bridged boolean := NOT was_multicast;
  delay interval := CASE WHEN due IS NOT NULL THEN dbq_store.delay_until(due, NULL, common.put_at) END;
  s dbq_store.subscription;
BEGIN
  common.header := jsonb_build_object('topic', topic);
  common.call := NULL;
  messages := dbq_store.new_batch(common, bodies, keys, dedups, correlation_ids, envelopes, properties, labels);
  batch := dbq_store.measure(messages);
  PERFORM dbq_store.check_batch(messages, batch.null_body, batch.longest_id, delay);
  IF batch.longest > ${longest_body} THEN
    PERFORM dbq_store.fail(${too_long}, format('a message of %s bytes is too long: the limit is %s', batch.longest, ${longest_body}));
  ELSIF batch.dedups IS NOT NULL THEN
    messages := dbq_store.only_at(messages, dbq_store.claim_for_topic(topic, common.sender, batch.dedups));
  END IF;
  accepted := cardinality(messages);
  offered := 0;
  reached := 0;
  IF bridged AND settings ->> 'MCAST' <> 'DISABLED' THEN
    bridged := NOT EXISTS (SELECT FROM dbq_store.object WHERE (family, name) = ('COMMINFO', settings ->> 'COMMINFO')
                                                         AND attributes ->> 'BRIDGE' = 'DISABLED');
  END IF;
  FOR s IN SELECT * FROM dbq_store.subscriptions_to('/' || topic) WHERE accepted > 0 AND (bridged OR NOT multicast)
                                                                    AND (deaf_to = publisher) IS NOT TRUE LOOP
    offered := offered + 1;
    reached := reached + dbq_store.deliver_to_subscription(s, messages, batch.longest, settings ->> 'USEDLQ' = 'YES',
                                                           CASE WHEN delay > interval '0' THEN due END)::integer;
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION dbq.publish_as(
  caller dbq_store.caller, topic text, body anycompatible, key text, dedup text, expiry interval, reply_to text,
  correlation_id text, properties jsonb)
RETURNS integer LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  now timestamptz := clock_timestamp();
  outcome record;
BEGIN
  IF NOT dbq_store.is_owner(caller) THEN
    PERFORM dbq_store.demand_publisher(caller::text, true, topic, reply_to);
  END IF;
  IF NOT dbq_store.is_usual_body_type(pg_typeof(body)) THEN
    PERFORM dbq_store.check_body_type(pg_typeof(body));
  END IF;
  outcome := dbq_store.publish_batch(
    topic, false, dbq_store.new_content(NULL, now, now + expiry, reply_to => reply_to, properties => dbq_store.with_trace_context(properties)),
    ARRAY[dbq_store.bytes(body)], ARRAY[key], ARRAY[dedup], ARRAY[correlation_id]);
  RETURN CASE WHEN outcome.accepted > 0 THEN outcome.reached END;
END $$;

CREATE OR REPLACE FUNCTION dbq.publish(
  topic text, body anycompatible, key text DEFAULT NULL, dedup text DEFAULT NULL, expiry interval DEFAULT NULL,
  reply_to text DEFAULT NULL, correlation_id text DEFAULT NULL, properties jsonb DEFAULT NULL) RETURNS integer LANGUAGE sql AS $$
  SELECT dbq.publish_as(current_user COLLATE pg_catalog."default", topic, body, key, dedup, expiry, reply_to, correlation_id, properties)
$$;

-- As put_sent(), for an address that starts with topic:// or multicast://. Returns how many subscriptions fit.
CREATE OR REPLACE FUNCTION dbq_store.publish_sent(
  address text, publisher text, common dbq_store.content, bodies bytea[], keys text[], dedups text[], correlation_ids text[],
  envelopes bytea[], properties bytea[], labels bytea[], due timestamptz DEFAULT NULL) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
  topic text := substr(address, strpos(address, '://') + 3);
BEGIN
  PERFORM dbq_store.demand_publisher(common.sender, false, topic, common.reply_to);
  RETURN (dbq_store.publish_batch(topic, starts_with(address, 'multicast:'), common, bodies, keys, dedups, correlation_ids, envelopes,
                                  properties, labels, due, publisher)).offered;
END $$;
