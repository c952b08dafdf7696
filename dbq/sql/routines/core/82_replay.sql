-- Dead letters on their way back.

-- The queue that a letter returns to. One that came through a group goes where the group would now put its key.
CREATE OR REPLACE FUNCTION dbq_store.way_back(origin text, members integer[], key text) RETURNS text STABLE LANGUAGE sql AS $$
  SELECT CASE WHEN coalesce(members, '{}') = '{}' THEN origin
              WHEN key IS NULL AND (SELECT id FROM dbq_store.queue WHERE name = origin) = ANY (members) THEN origin
              ELSE (SELECT name FROM dbq_store.queue WHERE id = dbq_store.member_for_key(members, coalesce(key, ''))) END
$$;

-- What a letter comes back as. It no longer expires.
CREATE OR REPLACE FUNCTION dbq_store.revived(d dbq_store.dead_letter, new_body bytea, new_key text) RETURNS dbq_store.content
STABLE LANGUAGE plpgsql AS $$
BEGIN
  d.expires_at := NULL;
  d.ready_at := statement_timestamp();
  d.replays := d.replays + 1;
  d.other_attempts := d.rollbacks + coalesce(d.other_attempts, 0);
  d.header := d.header - '{spread,claim}'::text[];
  IF new_body IS NOT NULL OR new_key IS NOT NULL THEN
    d.body := coalesce(new_body, d.body);
    d.key := coalesce(new_key, d.key);
    -- An envelope may hold the old body or key in AMQP's own form.
    d.envelope := substr(d.envelope, 1, 0);
    d.labels := NULL;
  END IF;
  RETURN d::dbq_store.content;
END $$;

-- Puts the letters on the tail of the queue, in the order given.
CREATE OR REPLACE FUNCTION dbq_store.revive(q dbq_store.queue, ids bigint[], new_body bytea, new_key text, who text, why text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  sizes integer[] := ARRAY(SELECT (SELECT dbq_store.size_of(body, envelope, properties) FROM dbq_store.dead_letter WHERE id = chosen)
                           FROM unnest(ids) chosen);
  portion bigint[];
  messages dbq_store.content[];
BEGIN
  PERFORM dbq_store.admit(q, cardinality(ids), 0);
  PERFORM dbq_store.keep_original(d, d.queue, d.rollbacks + coalesce(d.other_attempts, 0), who, why) FROM dbq_store.dead_letter d
  WHERE num_nonnulls(new_body, new_key) > 0 AND d.id = ANY (ids);
  PERFORM dbq_store.record_dead_history(ids, 'replayed', why);
  PERFORM dbq_store.note_replays(ids);
  PERFORM dbq_store.count_dead(ids, -1);
  q.header := q.header - 'spread';
  FOR portion IN SELECT dbq_store.portions(ids, sizes) LOOP
    WITH gone AS (DELETE FROM dbq_store.dead_letter d WHERE id = ANY (portion) RETURNING d)
    SELECT array_agg(dbq_store.revived(d, new_body, new_key) ORDER BY (d).arrival) INTO messages FROM gone;
    PERFORM dbq_store.store(q, messages);
    PERFORM dbq_store.note_outcome(call, 'waiting') FROM unnest(messages) WHERE call IS NOT NULL;
  END LOOP;
END $$;

-- Replays as many of the letters as their queue takes, oldest first. The others are `held`, and `code` says why. A letter
-- that is too long holds only itself and the later ones with its key. `waits` counts those that a reader will make room for.
CREATE OR REPLACE FUNCTION dbq_store.replay_to(
  destination text, ids bigint[], keys text[], sizes integer[], new_body bytea, new_key text, who text, why text,
  OUT replayed integer, OUT held integer, OUT waits integer, OUT code text, OUT cause text, OUT remedy text) LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.base_queue(destination);
  longest integer := (SELECT max(size) FROM unnest(sizes) size);
  possible bigint[] := '{}';
BEGIN
  -- One that was skipped on a transmission queue has its own destination.
  q.header := coalesce(q.header, CASE WHEN q.transmits THEN jsonb '{}' END);
  code := dbq_store.obstacle(q, 0, 0);
  IF code IS NULL THEN
    possible := ARRAY(
      SELECT id FROM (
        SELECT id, place, size, key, max(size) OVER (PARTITION BY key ORDER BY place) AS longest_yet
        FROM unnest(ids, keys, sizes) WITH ORDINALITY each(id, key, size, place)) letters
      WHERE CASE WHEN key IS NULL THEN size ELSE longest_yet END <= least(q.longest, ${longest_body}) ORDER BY place);
  END IF;
  replayed := least(cardinality(possible), CASE WHEN q.capacity IS NOT NULL THEN greatest(0, q.capacity - dbq_store.depth(q.id)) END);
  held := cardinality(ids) - replayed;
  waits := CASE WHEN q.stop_reason IS NULL AND (q.service IS NOT NULL OR q.forward_to IS NOT NULL)
                     AND dbq_store.reader_is_running(q.reader) THEN cardinality(possible) - replayed ELSE 0 END;
  code := coalesce(code, CASE WHEN replayed < cardinality(possible) THEN ${queue_full} WHEN held > 0 THEN ${too_long} END);
  IF q.id IS NULL THEN
    SELECT r.problem, r.hint INTO cause, remedy FROM dbq_store.resolve(destination) r;
  ELSE
    cause := dbq_store.describe_obstacle(code, q, longest);
    remedy := CASE code WHEN ${too_long} THEN 'Correct its body, or purge it.'
                        WHEN ${queue_full} THEN 'Run this again when it has drained.' ELSE dbq_store.remedy_for_obstacle(code, q) END;
  END IF;
  IF replayed > 0 THEN
    PERFORM dbq_store.revive(q, possible[:replayed], new_body, new_key, who, why);
  END IF;
END $$;

-- One round of a replay, with a row for each destination. It looks at the oldest `most` letters, and at none that came after
-- `newest`: a later round must leave those that have died again. The first round passes NULL for both.
CREATE OR REPLACE FUNCTION dbq_store.replay(
  filter dbq_store.dead_filter, new_body bytea, new_key text, newest bigint, most bigint, who text, why text)
RETURNS TABLE (last_arrival bigint, replayed integer, held integer, waits integer, code text, cause text, remedy text)
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
  way record;
BEGIN
  PERFORM dbq_store.check_options(false, octet_length(new_key), NULL, NULL, NULL);
  IF newest IS NULL THEN
    PERFORM dbq_store.gather_dead(filter);
  END IF;
  last_arrival := coalesce(newest, (SELECT max(arrival) FROM dbq_store.dead_letter));
  PERFORM pg_advisory_xact_lock_shared(dbq_store.group_lock(), hashtext(g.name)) FROM dbq_store.queue_group g
  WHERE g.id IN (SELECT group_id FROM (SELECT l.group_id FROM dbq_store.dead_letter l
                                       WHERE dbq_store.is_chosen(l, filter) ORDER BY arrival LIMIT most) oldest);
  FOR way IN
    SELECT dbq_store.way_back(d.queue, g.members, d.key) AS destination, array_agg(d.id ORDER BY arrival) AS ids,
           array_agg(d.key ORDER BY arrival) AS keys, array_agg(size ORDER BY arrival) AS sizes
    FROM (SELECT l.id, arrival, l.queue, group_id, coalesce(new_key, key) AS key, octet_length(coalesce(new_body, body)) AS size
          FROM dbq_store.dead_letter l WHERE dbq_store.is_chosen(l, filter) AND arrival <= last_arrival
          ORDER BY arrival LIMIT most FOR UPDATE) d
    LEFT JOIN dbq_store.queue_group g ON g.id = d.group_id GROUP BY 1 ORDER BY 1
  LOOP
    SELECT * INTO replayed, held, waits, code, cause, remedy
    FROM dbq_store.replay_to(way.destination, way.ids, way.keys, way.sizes, new_body, new_key, who, why);
    IF replayed > 0 THEN
      PERFORM dbq_store.add_to_audit(who, way.destination, concat(
        'replay ', coalesce('id ' || filter.id, replayed::text), CASE WHEN new_body IS NOT NULL THEN ' with a new body' END,
        CASE WHEN new_key IS NOT NULL THEN ' under a new key' END), why);
    END IF;
    RETURN NEXT;
  END LOOP;
END $$;
