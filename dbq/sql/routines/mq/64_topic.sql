-- The topic tree: what a topic inherits, and who may use it.

CREATE OR REPLACE VIEW dbq_store.topic AS
SELECT name, attributes, CASE name WHEN 'SYSTEM.BASE.TOPIC' THEN '' WHEN 'SYSTEM.DEFAULT.TOPIC' THEN NULL
                                   ELSE '/' || (attributes ->> 'TOPICSTR') END AS path
FROM dbq_store.object WHERE family = 'TOPIC';

CREATE OR REPLACE FUNCTION dbq_store.check_topic_string(topic text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  problem text := CASE
    WHEN coalesce(topic, '') = '' THEN 'the topic string is empty'
    WHEN octet_length(topic) > 10240 THEN 'a topic string is longer than 10240 bytes'
    WHEN topic ~ E'[\\x01-\\x1f\\x7f]' THEN 'a topic string holds a control character'
    WHEN cardinality(string_to_array(topic, '/')) > 100 THEN 'a topic string has more than 100 levels' END;
BEGIN
  IF problem IS NOT NULL THEN
    PERFORM dbq_store.fail(${bad_topic}, problem);
  END IF;
END $$;

-- The root's path, and each below it down to this one.
CREATE OR REPLACE FUNCTION dbq_store.paths_down_to(path text) RETURNS text[] IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE
  levels text[] := string_to_array(path, '/');
  paths text[] := '{""}';
BEGIN
  FOR n IN 2 .. cardinality(levels) LOOP
    paths := paths || array_to_string(levels[:n], '/');
  END LOOP;
  RETURN paths;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.is_within(path text, top text) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN starts_with(path || '/', top || '/');

-- A wildcard is a whole level.
CREATE OR REPLACE FUNCTION dbq_store.parse_filter(filter text, OUT stem text, OUT pattern text) LANGUAGE plpgsql AS $$
DECLARE
  path text := '/' || filter;
BEGIN
  PERFORM dbq_store.check_topic_string(filter);
  stem := regexp_replace(path, '/[+#](/.*)?$', '');
  SELECT '^' || string_agg(CASE level WHEN '+' THEN '/[^/]*' WHEN '#' THEN '(?:/.*)?'
                                      ELSE '/' || regexp_replace(level, E'([][\\\\^$.|?*+(){}])', E'\\\\\\1', 'g') END, '') || '$'
  INTO pattern FROM unnest(string_to_array(substr(path, length(stem) + 2), '/')) level;
END $$;

-- For a path that is within the stem.
CREATE OR REPLACE FUNCTION dbq_store.fits(path text, stem text, pattern text) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN CASE WHEN pattern IS NULL THEN path = stem ELSE substr(path, length(stem) + 1) ~ pattern END;

-- ASPARENT is never stored. `objects` names the topic objects from the nearest up to the root.
CREATE OR REPLACE FUNCTION dbq_store.topic_settings(path text) RETURNS jsonb STABLE LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  settings jsonb := '{"PUB": "ENABLED", "SUB": "ENABLED", "DURSUB": "YES", "USEDLQ": "YES", "MCAST": "DISABLED",
                      "COMMINFO": "SYSTEM.DEFAULT.COMMINFO.MULTICAST", "MDURMDL": "SYSTEM.DURABLE.MODEL.QUEUE",
                      "MNDURMDL": "SYSTEM.NDURABLE.MODEL.QUEUE"}';
  objects text[] := '{}';
  t record;
BEGIN
  FOR t IN SELECT found.* FROM unnest(dbq_store.paths_down_to(path)) above,
                               LATERAL (SELECT o.name, o.attributes FROM dbq_store.topic o WHERE o.path = above OFFSET 0) found LOOP
    settings := settings || t.attributes;
    objects := t.name || objects;
  END LOOP;
  RETURN settings || jsonb_build_object('objects', objects);
END $$;

-- A grant on any topic object above counts.
CREATE OR REPLACE FUNCTION dbq_store.demand_topic(who text, is_role boolean, path text, wanted text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  objects jsonb := dbq_store.topic_settings(path) -> 'objects';
BEGIN
  IF NOT EXISTS (SELECT FROM jsonb_array_elements_text(objects) name WHERE dbq_store.may(who, is_role, 'TOPIC', name, wanted)) THEN
    PERFORM dbq_store.demand(who, is_role, 'TOPIC', objects ->> 0, wanted);
  END IF;
END $$;

-- The word of a filter that the fewest subscriptions with its stem have for their needle.
CREATE OR REPLACE FUNCTION dbq_store.choose_needle(filter text, stem text) RETURNS text STABLE LANGUAGE sql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  SELECT coalesce((
    SELECT word FROM regexp_split_to_table(filter, '[/+#]') WITH ORDINALITY each(word, place) WHERE word <> ''
    ORDER BY (SELECT count(*) FROM (SELECT FROM dbq_store.subscription s
                                    WHERE hashtext(s.stem) = hashtext($2) AND hashtext(needle) = hashtext(word) LIMIT 20) some_of_them),
             place DESC LIMIT 1), '')
$$;

-- It looks only at those whose stem is above the path, and whose needle is one of the path's words.
CREATE OR REPLACE FUNCTION dbq_store.subscriptions_to(path text) RETURNS SETOF dbq_store.subscription STABLE LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  words integer[] := ARRAY(SELECT hashtext(regexp_split_to_table(path, '[/+#]')));
  -- No wildcard reaches a temporary topic, and the gateway lets only its maker name it.
  is_private boolean := path ~ '^/${temporary_topic_prefix}[0-9A-F]{32}$';
BEGIN
  RETURN QUERY SELECT s.* FROM unnest(dbq_store.paths_down_to(path)) above, LATERAL (
                 SELECT * FROM dbq_store.subscription WHERE hashtext(stem) = hashtext(above) AND hashtext(needle) = ANY (words) OFFSET 0) s
               WHERE s.stem = above AND dbq_store.fits(path, s.stem, s.pattern) AND (NOT is_private OR '/' || s.filter = path);
END $$;

-- After a change to a topic object.
CREATE OR REPLACE FUNCTION dbq_store.check_topics(changed text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM dbq_store.check_topic_string(attributes ->> 'TOPICSTR') FROM dbq_store.topic WHERE name = changed AND path <> '';
  PERFORM dbq_store.fail(${bad_argument}, format('topic %s has that topic string already', other.name))
  FROM dbq_store.topic own, LATERAL (SELECT name FROM dbq_store.topic WHERE path = own.path AND name <> changed OFFSET 0) other
  WHERE own.name = changed;
  PERFORM dbq_store.fail(${bad_argument}, format('topic %s would have COMMINFO(%s) below topic %s, which has COMMINFO(%s)',
                                         below.name, below.attributes ->> 'COMMINFO', above.name, theirs))
  FROM dbq_store.topic below, unnest(dbq_store.paths_down_to(below.path)) step,
       LATERAL (SELECT * FROM dbq_store.topic WHERE path = step OFFSET 0) above,
       jsonb_extract_path_text(dbq_store.topic_settings(above.path), 'COMMINFO') theirs
  WHERE below.attributes ?| '{MCAST,COMMINFO}' AND below.attributes ->> 'COMMINFO' <> theirs
    AND (above.attributes ? 'COMMINFO' OR above.attributes ->> 'MCAST' <> 'DISABLED');
  PERFORM dbq_store.fail(${multicast_only}, format('subscription %s would get nothing under MCAST(ONLY)', s.name), 'End it first.')
  FROM dbq_store.topic t JOIN dbq_store.subscription s ON dbq_store.is_within(s.stem, t.path)
  WHERE t.attributes ?| '{MCAST,COMMINFO}' AND t.attributes ->> 'MCAST' = 'ONLY' AND NOT s.multicast
    AND dbq_store.topic_settings(s.stem) ->> 'MCAST' = 'ONLY';
END $$;
