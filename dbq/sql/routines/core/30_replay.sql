-- Dead letters on their way back.

-- The queue that a letter returns to. One that came through a group goes where the group would now put its key.
CREATE OR REPLACE FUNCTION dbq_store.way_back(origin text, members integer[], key text) RETURNS text STABLE LANGUAGE sql AS $$
  SELECT CASE WHEN coalesce(members, '{}') = '{}' THEN origin
              WHEN key IS NULL AND (SELECT id FROM dbq_store.queue WHERE name = origin) = ANY (members) THEN origin
              ELSE (SELECT name FROM dbq_store.queue WHERE id = dbq_store.member_for_key(members, coalesce(key, ''))) END
$$;

-- Puts the letters on the tail of the queue, oldest first.
CREATE OR REPLACE FUNCTION dbq_store.revive(q dbq_store.queue, ids bigint[], new_body bytea, new_key text, why text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM dbq_store.admit(q, cardinality(ids), 0);
  PERFORM dbq_store.chronicle_dead(ids, 'replayed', why);
  WITH revived AS (DELETE FROM dbq_store.dead_letter d WHERE d.id = ANY (ids) RETURNING d.*)
  INSERT INTO dbq_store.message (queue_id, group_id, seq, id, put_at, job_id, record, replays, other_attempts, sender, job, key,
                                 dedup, correlation_id, reply_to, body, envelope, header)
  SELECT q.id, r.group_id, nextval(q.sequence), r.id, r.put_at, r.job_id, r.record, r.replays + 1,
         r.rollbacks + coalesce(r.other_attempts, 0), r.sender, r.job, coalesce(new_key, r.key), r.dedup, r.correlation_id,
         r.reply_to, coalesce(new_body, r.body),
         -- An envelope may hold the old body or key in AMQP's own form.
         CASE WHEN new_body IS NULL AND new_key IS NULL THEN r.envelope ELSE substr(r.envelope, 1, 0) END,
         coalesce(r.header || q.header, r.header, q.header) - '{spread,claim}'::text[]
  FROM (SELECT * FROM revived ORDER BY arrival) r;
END $$;

-- Replays as many of the letters as their queue takes, oldest first. The others are `held`, and `code` says why. A letter
-- that is too long holds only itself and the later ones with its key. `waits` counts those that a reader will make room for.
CREATE OR REPLACE FUNCTION dbq_store.replay_to(
  destination text, ids bigint[], keys text[], sizes integer[], new_body bytea, new_key text, why text,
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
      WHERE CASE WHEN key IS NULL THEN size ELSE longest_yet END <= least(q.longest, dbq_store.longest_body()) ORDER BY place);
  END IF;
  replayed := least(cardinality(possible), CASE WHEN q.capacity IS NOT NULL THEN greatest(0, q.capacity - dbq_store.depth(q.id)) END);
  held := cardinality(ids) - replayed;
  waits := CASE WHEN q.stop_reason IS NULL AND (q.service IS NOT NULL OR q.forward_to IS NOT NULL)
                     AND dbq_store.reader_is_running(q.reader) THEN cardinality(possible) - replayed ELSE 0 END;
  code := coalesce(code, CASE WHEN replayed < cardinality(possible) THEN 'TP002' WHEN held > 0 THEN 'TP004' END);
  IF q.id IS NULL THEN
    SELECT r.problem, r.hint INTO cause, remedy FROM dbq_store.resolve(destination) r;
  ELSE
    cause := dbq_store.describe_obstacle(code, q, longest);
    remedy := CASE code WHEN 'TP004' THEN 'Correct it with --id and --body, or purge it.'
                        WHEN 'TP002' THEN 'Run this again when it has drained.' ELSE dbq_store.remedy_for_obstacle(code, q) END;
  END IF;
  IF replayed > 0 THEN
    PERFORM dbq_store.revive(q, possible[:replayed], new_body, new_key, why);
  END IF;
END $$;

-- One round of a replay, with a row for each destination. It looks at the oldest `most` letters, and at none that came after
-- `newest`: a later round must leave those that have died again. The first round passes NULL for both.
CREATE OR REPLACE FUNCTION dbq_store.replay(
  queue text, job text, reason text, id bigint, new_body bytea, new_key text, newest bigint, most bigint, who text, why text)
RETURNS TABLE (last_arrival bigint, replayed integer, held integer, waits integer, code text, cause text, remedy text)
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
  way record;
BEGIN
  PERFORM dbq_store.check_options(false, octet_length(new_key), NULL, NULL, NULL);
  IF newest IS NULL THEN
    PERFORM dbq_store.gather_dead(queue, job, reason, id);
  END IF;
  last_arrival := coalesce(newest, (SELECT max(arrival) FROM dbq_store.dead_letter));
  PERFORM pg_advisory_xact_lock_shared(dbq_store.group_lock(), hashtext(g.name)) FROM dbq_store.queue_group g
  WHERE g.id IN (SELECT group_id FROM (SELECT l.group_id FROM dbq_store.dead_letter l
                                       WHERE dbq_store.is_chosen(l, $1, $2, $3, $4) ORDER BY arrival LIMIT most) oldest);
  FOR way IN
    SELECT dbq_store.way_back(d.queue, g.members, d.key) AS destination, array_agg(d.id ORDER BY arrival) AS ids,
           array_agg(d.key ORDER BY arrival) AS keys, array_agg(size ORDER BY arrival) AS sizes
    FROM (SELECT l.id, arrival, l.queue, group_id, coalesce(new_key, key) AS key, octet_length(coalesce(new_body, body)) AS size
          FROM dbq_store.dead_letter l WHERE dbq_store.is_chosen(l, $1, $2, $3, $4) AND arrival <= last_arrival
          ORDER BY arrival LIMIT most FOR UPDATE) d
    LEFT JOIN dbq_store.queue_group g ON g.id = d.group_id GROUP BY 1 ORDER BY 1
  LOOP
    SELECT * INTO replayed, held, waits, code, cause, remedy
    FROM dbq_store.replay_to(way.destination, way.ids, way.keys, way.sizes, new_body, new_key, why);
    IF replayed > 0 THEN
      PERFORM dbq_store.record(who, way.destination, concat(
        'replay ', coalesce('id ' || id, replayed::text), CASE WHEN new_body IS NOT NULL THEN ' with a new body' END,
        CASE WHEN new_key IS NOT NULL THEN ' under a new key' END), why);
    END IF;
    RETURN NEXT;
  END LOOP;
END $$;
