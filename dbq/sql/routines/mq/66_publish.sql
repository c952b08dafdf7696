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

-- Returns whether the subscription's queue took them all.
CREATE OR REPLACE FUNCTION dbq_store.deliver_to_subscription(
  s dbq_store.subscription, messages dbq_store.content[], longest integer, use_dlq boolean)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.base_queue(s.destination);
  g dbq_store.queue_group;
  m dbq_store.content;
  code text;
  cause text;
  why_not text;
  whole boolean := true;
BEGIN
  IF q.retired IS NOT FALSE AND dbq_store.is_group(s.destination) THEN
    g := dbq_store.hold_group(s.destination);
  ELSIF NOT dbq_store.is_command_queue(q) AND dbq_store.obstacle(q, cardinality(messages), longest) IS NULL THEN
    PERFORM dbq_store.pass_on(q, messages, longest);
    RETURN true;
  ELSIF s.temporary_id IS NOT NULL AND (q.id IS NULL OR q.gateway NOT IN (SELECT dbq_store.temporary_holders())) THEN
    RETURN false;
  END IF;

  FOREACH m IN ARRAY messages LOOP
    IF g.id IS NOT NULL THEN
      q := dbq_store.member_for(g, m.key);
      m.group_id := g.id;
    END IF;
    code := dbq_store.obstacle(q, 1, octet_length(m.body));
    cause := CASE WHEN q.id IS NULL THEN (dbq_store.resolve(s.destination)).problem
                  ELSE dbq_store.describe_obstacle(code, q, octet_length(m.body)) END;
    IF dbq_store.is_command_queue(q) THEN
      SELECT ${wrong_kind}, 'the command queue takes no publications' INTO code, cause;
    END IF;
    IF code IS NULL THEN
      PERFORM dbq_store.pass_on(q, ARRAY[m], 0);
      CONTINUE;
    END IF;
    whole := false;
    cause := format('subscription %s: %s', s.name, cause);
    IF use_dlq THEN
      why_not := dbq_store.put_on_dead_queue(m, CASE WHEN g.id IS NULL THEN s.destination ELSE q.name END, code, cause, s.name);
    ELSE
      why_not := 'the topic has USEDLQ(NO)';
    END IF;
    IF why_not IS NOT NULL AND s.temporary_id IS NULL THEN
      PERFORM dbq_store.fail(code, format('the publication failed (2502) for %s, and %s', cause, why_not),
                             'No subscription has it. DISPLAY SBSTATUS(*) shows each one''s queue.');
    END IF;
  END LOOP;
  RETURN whole;
END $$;

-- The rest of the arguments are those of new_batch(). `was_multicast` marks the copies that a publisher sends for queues.
-- `reached` counts the subscriptions whose queues took them all.
CREATE OR REPLACE FUNCTION dbq_store.publish_batch(
  topic text, was_multicast boolean, common dbq_store.content, bodies bytea[], keys text[], dedups text[],
  correlation_ids text[] DEFAULT NULL, envelopes bytea[] DEFAULT NULL, properties bytea[] DEFAULT NULL,
  OUT accepted integer, OUT reached integer)
LANGUAGE plpgsql SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  settings jsonb := dbq_store.open_topic(topic, was_multicast);
  messages dbq_store.content[];
  batch record;
  bridged boolean := NOT was_multicast;
  s dbq_store.subscription;
BEGIN
  common.header := jsonb_build_object('topic', topic);
  common.call := NULL;
  messages := dbq_store.new_batch(common, bodies, keys, dedups, correlation_ids, envelopes, properties);
  batch := dbq_store.measure(messages);
  PERFORM dbq_store.check_batch(messages, batch.null_body, batch.longest_id, NULL);
  IF batch.longest > ${longest_body} THEN
    PERFORM dbq_store.fail(${too_long}, format('a message of %s bytes is too long: the limit is %s', batch.longest, ${longest_body}));
  ELSIF batch.dedups IS NOT NULL THEN
    messages := dbq_store.only_at(messages, dbq_store.claim_for_topic(topic, common.sender, batch.dedups));
  END IF;
  accepted := cardinality(messages);
  reached := 0;
  IF bridged AND settings ->> 'MCAST' <> 'DISABLED' THEN
    bridged := NOT EXISTS (SELECT FROM dbq_store.object WHERE (family, name) = ('COMMINFO', settings ->> 'COMMINFO')
                                                         AND attributes ->> 'BRIDGE' = 'DISABLED');
  END IF;
  FOR s IN SELECT * FROM dbq_store.subscriptions_to('/' || topic) WHERE accepted > 0 AND (bridged OR NOT multicast) LOOP
    reached := reached + dbq_store.deliver_to_subscription(s, messages, batch.longest, settings ->> 'USEDLQ' = 'YES')::integer;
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

-- As put_sent(), for an address that starts with topic:// or multicast://.
CREATE OR REPLACE FUNCTION dbq_store.publish_sent(
  address text, common dbq_store.content, bodies bytea[], keys text[], dedups text[], correlation_ids text[], envelopes bytea[],
  properties bytea[] DEFAULT NULL) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  topic text := substr(address, strpos(address, '://') + 3);
BEGIN
  PERFORM dbq_store.demand_publisher(common.sender, false, topic, common.reply_to);
  PERFORM dbq_store.publish_batch(topic, starts_with(address, 'multicast:'), common, bodies, keys, dedups, correlation_ids, envelopes,
                                  properties);
END $$;
