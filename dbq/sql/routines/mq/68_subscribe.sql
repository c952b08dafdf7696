-- Making and ending subscriptions, and what a multicast client is told.

-- Returns the settings of the filter's stem, or raises if it takes no such subscriptions now.
CREATE OR REPLACE FUNCTION dbq_store.open_filter(filter text, durable boolean, multicast boolean) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
  settings jsonb := dbq_store.topic_settings((dbq_store.parse_filter(filter)).stem);
BEGIN
  IF settings ->> 'SUB' = 'DISABLED' THEN
    PERFORM dbq_store.fail(${subscribing_inhibited}, format('topic %L has SUB(DISABLED)', left(filter, 100)));
  ELSIF settings ->> 'MCAST' = 'ONLY' AND NOT multicast THEN
    PERFORM dbq_store.fail(${multicast_only}, format('topic %L has MCAST(ONLY), and this subscription would need a queue', left(filter, 100)),
                           'Only a non-durable subscription of tpmon sub --url or tpmon::Client can hear it.');
  ELSIF durable AND settings ->> 'DURSUB' = 'NO' THEN
    PERFORM dbq_store.fail(${durability_refused}, format('topic %L has DURSUB(NO)', left(filter, 100)));
  END IF;
  RETURN settings;
END $$;

-- Authority on it comes from the subscription, so its maker gains none.
CREATE OR REPLACE FUNCTION dbq_store.make_managed_queue(model text, who text, holder integer) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  given jsonb := (SELECT attributes FROM dbq_store.object WHERE (family, name, kind) = ('QUEUE', model, 'QMODEL'));
  its_capacity integer := nullif(coalesce((given ->> 'MAXDEPTH')::integer, 5000), 999999999);
  its_longest integer := coalesce((given ->> 'MAXMSGL')::integer, 4194304);
  maker text := coalesce(who, session_user::text);
  made text;
BEGIN
  IF given IS NULL THEN
    PERFORM dbq_store.fail(${wrong_kind}, format('the topic''s model, %s, is not a model queue', model));
  ELSIF holder IS NULL THEN
    -- A deleted queue keeps its row, so a user who keeps subscribing and leaving gets its own last one back.
    SELECT name INTO made FROM dbq_store.queue q
    WHERE CASE WHEN retired AND creator = maker AND starts_with(name, 'SYSTEM.MANAGED.')
               THEN dbq_store.open_writers(ARRAY[sequence]) = '{}' AND dbq_store.depth(id) = 0 END LIMIT 1;
  END IF;
  IF made IS NULL THEN
    made := dbq_store.make_dynamic_queue(CASE WHEN holder IS NULL THEN 'SYSTEM.MANAGED.DURABLE.' ELSE 'SYSTEM.MANAGED.NDURABLE.' END,
                                         model, its_capacity, its_longest, maker, holder);
  ELSE
    PERFORM dbq_store.define_queue(made, its_capacity, its_longest);
    INSERT INTO dbq_store.object (family, name, kind, attributes) VALUES ('QUEUE', made, 'QLOCAL', given);
  END IF;
  UPDATE dbq_store.queue SET creator = NULL WHERE name = made;
  RETURN made;
END $$;

-- One that PostgreSQL could not read would fail every publisher.
CREATE OR REPLACE FUNCTION dbq_store.check_predicate(predicate text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM jsonb_path_match('{}', predicate::jsonpath, silent => true);
END $$;

-- Makes the subscription that a SUB object describes, or brings it in line. `its_predicate` is what its SELECTOR comes to.
CREATE OR REPLACE FUNCTION dbq_store.store_subscription(given text, its_predicate text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  a jsonb := (SELECT attributes FROM dbq_store.object WHERE (family, name) = ('SUB', given));
  s dbq_store.subscription;
  before dbq_store.subscription := (SELECT b FROM dbq_store.subscription b WHERE b.name = given);
  settings jsonb;
BEGIN
  PERFORM dbq_store.check_predicate(its_predicate);
  s.filter := concat_ws('/', (SELECT attributes ->> 'TOPICSTR' FROM dbq_store.topic WHERE name = a ->> 'TOPICOBJ'), a ->> 'TOPICSTR');
  s.managed := a ->> 'DESTCLAS' IS NOT DISTINCT FROM 'MANAGED';
  s.destination := CASE WHEN s.managed THEN before.destination ELSE concat_ws('@', a ->> 'DEST', a ->> 'DESTQMGR') END;
  IF before.name IS NULL THEN
    settings := dbq_store.open_filter(s.filter, true, false);
  ELSIF (before.filter, before.managed) <> (s.filter, s.managed) OR before.predicate IS DISTINCT FROM its_predicate
        OR before.temporary_id IS NOT NULL THEN
    PERFORM dbq_store.fail(${subscription_exists},
                           format('subscription %s is to %L, and its topic, SELECTOR and DESTCLAS cannot change', given, left(before.filter, 100)),
                           'Delete it first.');
  END IF;
  IF s.managed THEN
    IF s.destination IS NULL THEN
      s.destination := dbq_store.make_managed_queue(settings ->> 'MDURMDL', a ->> 'SUBUSER', NULL);
    END IF;
  -- A channel that has yet to connect may know the way, as when a dump is restored.
  ELSIF (dbq_store.base_queue(s.destination)).id IS NULL AND EXISTS (
          SELECT FROM dbq_store.sender_state c JOIN dbq_store.sending_channel o ON o.name = c.channel
          WHERE c.partner IS NULL AND (o.kind = 'CLUSSDR' OR a ? 'DESTQMGR')) THEN
    NULL;
  ELSIF NOT dbq_store.is_group(s.destination) THEN
    PERFORM dbq_store.fail(${wrong_kind}, format('%s cannot take publications', s.destination)) FROM dbq_store.resolve_or_fail(s.destination) q
    WHERE dbq_store.is_command_queue(q) OR q.gateway IS NOT NULL OR q.retired OR q.transmits AND q.header IS NULL;
  END IF;
  INSERT INTO dbq_store.subscription (name, filter, stem, pattern, destination, managed, subscriber, needle, selector, predicate)
  SELECT given, s.filter, stem, pattern, s.destination, s.managed, a ->> 'SUBUSER', dbq_store.choose_needle(s.filter, stem),
         a ->> 'SELECTOR', its_predicate
  FROM dbq_store.parse_filter(s.filter)
  ON CONFLICT (name) DO UPDATE SET destination = excluded.destination, subscriber = excluded.subscriber;
END $$;

-- Returns how many messages its managed queue held.
CREATE OR REPLACE FUNCTION dbq_store.delete_subscription(given text, purge boolean) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  its_queue text;
  maker text;
  purged bigint := 0;
BEGIN
  DELETE FROM dbq_store.subscription WHERE name = given AND temporary_id IS NULL
  RETURNING CASE WHEN managed THEN destination END, coalesce(subscriber, session_user::text) INTO its_queue, maker;
  IF EXISTS (SELECT FROM dbq_store.queue WHERE name = its_queue AND NOT retired) THEN
    IF purge THEN
      purged := dbq_store.clear_queue(its_queue);
    END IF;
    PERFORM dbq_store.delete_queue(its_queue);
    UPDATE dbq_store.queue SET creator = maker WHERE name = its_queue;
  END IF;
  DELETE FROM dbq_store.object WHERE (family, name) IN (('SUB', given), ('QUEUE', its_queue));
  RETURN purged;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.demand_subscriber(who text, filter text, given text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  stem text := (dbq_store.parse_filter(filter)).stem;
BEGIN
  PERFORM dbq_store.demand_topic(who, false, stem, 'sub');
  IF EXISTS (SELECT FROM dbq_store.subscription WHERE name = given AND subscriber IS DISTINCT FROM who) THEN
    PERFORM dbq_store.demand_topic(who, false, stem, 'resume');
  END IF;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.check_subscription_name(given text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF given !~ '^[^[:cntrl:]]*[^[:cntrl:]* ]$' OR octet_length(given) > 256 THEN
    PERFORM dbq_store.fail(${bad_argument}, 'a subscription''s name has 1 to 256 bytes, no control character, and no star or blank at its end');
  END IF;
END $$;

-- A container id may hold a colon, so two clients' names can come to the same. A global name may stand for any, except to replace it.
CREATE OR REPLACE FUNCTION dbq_store.check_same_client(s dbq_store.subscription, client text, replaces boolean) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.fail(${subscription_exists}, format('subscription %s is another client id''s; choose another name', s.name))
  WHERE s.client <> client AND (client <> '' OR replaces)
$$;

-- Whether the subscription is what the client asks for. One that could not replace it need not repeat its selector.
CREATE OR REPLACE FUNCTION dbq_store.meets(s dbq_store.subscription, terms dbq_store.subscribing_terms) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN s.filter = terms.filter AND ((s.predicate, s.deaf_to) IS NOT DISTINCT FROM (terms.predicate, terms.deaf_to)
                                    OR terms.predicate IS NULL AND terms.deaf_to IS NULL AND NOT terms.replaces AND s.temporary_id IS NULL);

-- Makes or resumes a durable subscription, and returns its queue. `who` is the channel's user, if there is one.
CREATE OR REPLACE FUNCTION dbq_store.subscribe_durably(who text, terms dbq_store.subscribing_terms, given text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  s dbq_store.subscription;
BEGIN
  PERFORM dbq_store.check_topic_string(terms.filter);
  PERFORM dbq_store.check_subscription_name(given);
  -- MQSC could not spell these, so a dump would change them.
  IF terms.filter LIKE '% ' THEN
    PERFORM dbq_store.fail(${bad_topic}, 'the topic string of a durable subscription ends in a blank');
  ELSIF terms.selector ~ '[[:cntrl:]]' THEN
    PERFORM dbq_store.fail(${bad_argument}, 'the selector of a durable subscription has a control character in a text');
  END IF;
  PERFORM FROM dbq_store.manager
  WHERE NOT EXISTS (SELECT FROM dbq_store.subscription b WHERE name = given AND (dbq_store.meets(b, terms) OR NOT terms.replaces)) FOR UPDATE;
  SELECT * INTO s FROM dbq_store.subscription WHERE name = given;
  PERFORM dbq_store.check_same_client(s, terms.client, terms.replaces);
  IF terms.replaces AND s.subscriber = who AND s.managed AND s.temporary_id IS NULL AND NOT dbq_store.meets(s, terms) THEN
    -- One from a dump or from format 7 does not say whose it is, and may be another client id's.
    IF s.client IS NULL AND dbq_store.holds_any((dbq_store.find_queue(s.destination)).id) THEN
      PERFORM dbq_store.fail(${subscription_exists}, format(
        'subscription %s holds messages, and its client id is not known; resume it as it is, or end it, before you change it', given));
    END IF;
    PERFORM dbq_store.unsubscribe(who, given);
    s := NULL;
  END IF;
  IF s.name IS NULL AND NOT EXISTS (SELECT FROM dbq_store.object WHERE (family, name) = ('SUB', given)) THEN
    IF (SELECT count(*) FROM dbq_store.subscription WHERE subscriber = who AND temporary_id IS NULL) >= 1000 THEN
      PERFORM dbq_store.fail(${not_allowed}, format('%s has 1000 durable subscriptions', who), 'End some.');
    END IF;
    INSERT INTO dbq_store.object (family, name, kind, attributes) VALUES ('SUB', given, 'SUB', jsonb_strip_nulls(
      jsonb_build_object('TOPICSTR', terms.filter, 'DESTCLAS', 'MANAGED', 'SUBUSER', who, 'SELECTOR', terms.selector)));
    PERFORM dbq_store.store_subscription(given, terms.predicate);
    UPDATE dbq_store.subscription SET deaf_to = terms.deaf_to, client = terms.client WHERE name = given;
    PERFORM dbq_store.objects_changed(coalesce(who, session_user::text), NULL, format('subscribe %s to %s', given, terms.filter), NULL);
  ELSIF dbq_store.meets(s, terms) IS NOT TRUE OR s.temporary_id IS NOT NULL THEN
    PERFORM dbq_store.fail(${subscription_exists}, format('subscription %s exists, and is not to that topic string with that selector', given));
  ELSIF NOT s.managed THEN
    PERFORM dbq_store.fail(${subscription_exists}, format('subscription %s has DEST(%s); receive from that queue', given, s.destination));
  ELSIF s.client IS NULL AND s.subscriber = who AND terms.client <> '' THEN
    UPDATE dbq_store.subscription SET client = terms.client WHERE name = given;
  END IF;
  RETURN (SELECT destination FROM dbq_store.subscription WHERE name = given);
END $$;

-- What a client that names only a durable subscription is told of it. Its maker may always find it, so as to end it.
CREATE OR REPLACE FUNCTION dbq_store.find_subscription(who text, given text, client text, OUT filter text, OUT selector text)
LANGUAGE plpgsql AS $$
DECLARE
  s dbq_store.subscription;
BEGIN
  SELECT * INTO s FROM dbq_store.subscription WHERE name = given AND temporary_id IS NULL;
  IF NOT FOUND THEN
    PERFORM dbq_store.fail(${unknown_name}, format('the link has no source, and there is no durable subscription %s', left(given, 256)));
  ELSIF s.subscriber IS DISTINCT FROM who THEN
    PERFORM dbq_store.demand_subscriber(who, s.filter, given);
  END IF;
  PERFORM dbq_store.check_same_client(s, client, false);
  filter := s.filter;
  selector := s.selector;
END $$;

-- `who` is for the audit log.
CREATE OR REPLACE FUNCTION dbq_store.unsubscribe(who text, given text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  purged bigint;
BEGIN
  PERFORM FROM dbq_store.manager FOR UPDATE;
  IF NOT EXISTS (SELECT FROM dbq_store.subscription WHERE name = given AND temporary_id IS NULL) THEN
    PERFORM dbq_store.fail(${unknown_name}, format('there is no durable subscription %s', given));
  END IF;
  purged := dbq_store.delete_subscription(given, true);
  PERFORM dbq_store.objects_changed(who, NULL, format('unsubscribe %s, discarding %s', given, purged), NULL);
END $$;

-- A channel's user may end only a subscription that it made.
CREATE OR REPLACE FUNCTION dbq_store.unsubscribe_user(who text, given text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM dbq_store.manager FOR UPDATE;
  IF EXISTS (SELECT FROM dbq_store.subscription WHERE name = given AND temporary_id IS NULL AND (subscriber = who) IS NOT TRUE) THEN
    PERFORM dbq_store.fail(${not_authorized}, format('%s did not make subscription %s, so it stays', who, given));
  END IF;
  PERFORM dbq_store.unsubscribe(who, given);
END $$;

-- Multicast publishers send copies only while a queue needs them, so they must hear of one that comes or goes.
CREATE OR REPLACE FUNCTION dbq_store.tell_publishers(s dbq_store.subscription) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.tell_gateways() WHERE NOT s.multicast AND EXISTS (
    SELECT FROM dbq_store.topic WHERE attributes ?| '{MCAST,COMMINFO}' AND attributes ->> 'MCAST' = 'ENABLED'
      AND (dbq_store.is_within(s.stem, path) OR s.pattern IS NOT NULL AND dbq_store.is_within(path, s.stem)))
$$;

-- Makes a subscription that ends with its queue, and returns that. With no gateway, this session holds it. With a name, it may be shared.
CREATE OR REPLACE FUNCTION dbq_store.subscribe(
  who text, terms dbq_store.subscribing_terms, gateway integer, multicast boolean, given text DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  settings jsonb := dbq_store.open_filter(terms.filter, false, multicast);
  made text;
  s dbq_store.subscription;
BEGIN
  PERFORM dbq_store.check_predicate(terms.predicate);
  IF gateway IS NULL THEN
    gateway := dbq_store.become_holder();
  END IF;
  made := dbq_store.make_managed_queue(settings ->> 'MNDURMDL', who, gateway);
  INSERT INTO dbq_store.subscription (name, filter, stem, pattern, destination, managed, subscriber, temporary_id, multicast, needle,
                                      selector, predicate, deaf_to, client)
  SELECT coalesce(given, made), terms.filter, stem, pattern, made, true, who, (dbq_store.find_queue(made)).id, subscribe.multicast,
         dbq_store.choose_needle(terms.filter, stem), terms.selector, terms.predicate, terms.deaf_to, terms.client
  FROM dbq_store.parse_filter(terms.filter) RETURNING * INTO s;
  PERFORM dbq_store.tell_publishers(s);
  RETURN made;
END $$;

-- Makes or joins a subscription that lasts while it has a link. Its queue is temporary, so only one gateway can read it.
CREATE OR REPLACE FUNCTION dbq_store.share_subscription(who text, terms dbq_store.subscribing_terms, gateway integer, given text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  s dbq_store.subscription;
  holder integer;
BEGIN
  PERFORM dbq_store.check_subscription_name(given);
  PERFORM pg_advisory_xact_lock(dbq_store.sharing_lock(), hashtext(given));
  SELECT * INTO s FROM dbq_store.subscription WHERE name = given FOR UPDATE;
  holder := (SELECT q.gateway FROM dbq_store.queue q WHERE q.id = s.temporary_id);
  IF holder NOT IN (SELECT dbq_store.temporary_holders()) THEN
    PERFORM dbq_store.drop_temporary_queue(s.temporary_id);
    s := NULL;
  END IF;
  PERFORM dbq_store.check_same_client(s, terms.client, true);
  IF s.name IS NULL THEN
    RETURN dbq_store.subscribe(who, terms, gateway, false, given);
  ELSIF s.temporary_id IS NULL OR NOT dbq_store.meets(s, terms) THEN
    PERFORM dbq_store.fail(${subscription_exists}, format('subscription %s exists, and is not to that topic string with that selector', given));
  ELSIF holder <> gateway THEN
    PERFORM dbq_store.fail(${in_use}, format('subscription %s is not durable, and its receivers are at another monitor', given));
  END IF;
  UPDATE dbq_store.subscription SET sharers = sharers + 1 WHERE name = given;
  RETURN s.destination;
END $$;

-- Any kind, for a channel's user. One that is neither durable nor shared has no name.
CREATE OR REPLACE FUNCTION dbq_store.subscribe_user(
  who text, terms dbq_store.subscribing_terms, given text, durable boolean, gateway integer, multicast boolean) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  its_queue text;
BEGIN
  PERFORM dbq_store.demand_subscriber(who, terms.filter, NULL);
  IF given IS NULL THEN
    RETURN dbq_store.subscribe(who, terms, gateway, multicast);
  ELSIF durable THEN
    its_queue := dbq_store.subscribe_durably(who, terms, given);
  ELSE
    its_queue := dbq_store.share_subscription(who, terms, gateway, given);
  END IF;
  -- Only now is it certain whose it is.
  PERFORM dbq_store.demand_subscriber(who, terms.filter, given);
  RETURN its_queue;
END $$;

-- For a client that could multicast. `comminfo` is NULL if it is not to. `queued` asks a publisher for copies, and
-- `has_others` tells a subscriber that there may be publishers which do not multicast.
CREATE OR REPLACE FUNCTION dbq_store.multicast_terms(
  who text, topic text, publishes boolean, OUT comminfo text, OUT queued boolean, OUT has_others boolean)
LANGUAGE plpgsql AS $$
DECLARE
  settings jsonb;
BEGIN
  IF publishes THEN
    PERFORM dbq_store.demand_publisher(who, false, topic, NULL);
    settings := dbq_store.open_topic(topic, true);
  ELSE
    PERFORM dbq_store.demand_subscriber(who, topic, NULL);
    settings := dbq_store.open_filter(topic, false, true);
  END IF;
  IF settings ->> 'MCAST' = 'DISABLED' THEN
    RETURN;
  ELSIF length(topic) > 255 THEN
    PERFORM dbq_store.fail(${bad_topic}, 'a topic string for multicast is longer than 255 characters');
  END IF;
  comminfo := settings ->> 'COMMINFO';
  has_others := NOT publishes AND settings ->> 'MCAST' = 'ENABLED';
  queued := publishes AND settings ->> 'MCAST' = 'ENABLED'
            AND EXISTS (SELECT FROM dbq_store.subscriptions_to('/' || topic) WHERE NOT multicast);
END $$;
