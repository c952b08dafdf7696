-- Dedup ids. Database roles share their ids, and each channel user has its own, which it shares with the role of its name.

-- The role that the session acts as, whichever function's owner it is running as.
CREATE OR REPLACE FUNCTION dbq_store.acting_role() RETURNS text STABLE LANGUAGE sql
RETURN coalesce(nullif(current_setting('role'), 'none'), session_user::text COLLATE "default");

-- Returns the ids that nobody had. They are claimed in sorted order, so that two batches that share some cannot deadlock.
CREATE OR REPLACE FUNCTION dbq_store.insert_ids(scope integer, sender text, role_sender text, dedups text[], kept interval)
RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  inserted text[];
BEGIN
  WITH claimed AS (
    INSERT INTO dbq_store.dedup AS d (scope, dedup, expires_at, sender, role_sender)
    SELECT $1, id, clock_timestamp() + kept, $2, $3
    FROM (SELECT DISTINCT id COLLATE "C" FROM unnest(dedups) id WHERE id IS NOT NULL ORDER BY 1) ids
    ON CONFLICT DO NOTHING RETURNING d.dedup)
  SELECT array_agg(dedup) INTO inserted FROM claimed;
  RETURN coalesce(inserted, '{}');
END $$;

-- The rows that stand in the way of an id: the roles' or the channel user's, and that of the other with the same name.
CREATE OR REPLACE FUNCTION dbq_store.holders_of_id(scope integer, id text, sender text, role_sender text) RETURNS SETOF tid
STABLE LANGUAGE sql AS $$
  SELECT d.ctid FROM dbq_store.dedup d WHERE (d.scope, d.dedup, d.sender) = ($1, $2, $3)
  UNION ALL
  SELECT d.ctid FROM dbq_store.dedup d WHERE (d.scope, d.dedup, coalesce(d.role_sender, d.sender)) = ($1, $2, coalesce($4, $3)) OFFSET 0
$$;

-- The places of the messages that are not duplicates: those with no id, and the first with each new one. `suffix` narrows
-- the scope. The role counts only if there is no channel user.
CREATE OR REPLACE FUNCTION dbq_store.claim_ids(
  its_scope integer, suffix text, channel_user text, role text, dedups text[], kept interval)
RETURNS int8multirange LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  shared text := concat(channel_user, suffix);
  own text := CASE WHEN channel_user IS NULL THEN concat(role, suffix) END;
  now timestamptz := clock_timestamp();
  claimed text[];
  taken tid[];
  places bigint[];
BEGIN
  claimed := dbq_store.insert_ids(its_scope, shared, own, dedups, kept);
  IF cardinality(claimed) = cardinality(array_remove(dedups, NULL)) THEN
    RETURN '{(,)}';
  END IF;
  taken := ARRAY(SELECT holder FROM unnest(dedups) id, dbq_store.holders_of_id(its_scope, id, shared, own) holder);
  -- An id may have outlived its window and not been forgotten yet.
  DELETE FROM dbq_store.dedup WHERE ctid = ANY (taken) AND expires_at <= now;
  -- The first put may be visible before a standby has it. This writes to the log, so that the commit waits for the standby.
  PERFORM FROM dbq_store.dedup WHERE ctid = ANY (taken) LIMIT 1 FOR KEY SHARE;
  claimed := claimed || dbq_store.insert_ids(its_scope, shared, own, dedups, kept);
  WITH given AS (SELECT * FROM unnest(dedups) WITH ORDINALITY each(dedup, place)),
  -- Grouped rather than joined: the planner cannot know these sizes, and a nested loop would be quadratic.
  fresh AS (
    SELECT min(place) AS place FROM (SELECT dedup COLLATE "C", place FROM given WHERE dedup IS NOT NULL
                                     UNION ALL SELECT unnest(claimed), NULL) both_sides
    GROUP BY dedup HAVING bool_or(place IS NULL)
    UNION ALL SELECT place FROM given WHERE dedup IS NULL)
  SELECT array_agg(place) INTO places FROM fresh;
  RETURN dbq_store.to_ranges(places);
END $$;

-- Were two databases to judge such a group's ids, each could accept one for a queue of its own.
CREATE OR REPLACE FUNCTION dbq_store.check_judges_ids(g dbq_store.queue_group) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF (SELECT of_resource_manager FROM dbq_store.manager)
     AND (SELECT count(DISTINCT coalesce(forward_to, '')) FROM dbq_store.queue WHERE id = ANY (g.members)) > 1 THEN
    PERFORM dbq_store.fail(${in_use}, format('group %s has queues in several databases, so only the queue manager''s can check its dedup ids', g.name),
                           'Put in that database, or put to one of the group''s queues by its name.');
  END IF;
END $$;

-- Remote queues share transmission queues, so there an id holds for its destination.
CREATE OR REPLACE FUNCTION dbq_store.scope_of_ids(q dbq_store.queue, g dbq_store.queue_group) RETURNS integer IMMUTABLE LANGUAGE sql
RETURN CASE WHEN q.transmits THEN 0 ELSE coalesce(-g.id, q.id) END;

-- For a put to a queue, or through a group.
CREATE OR REPLACE FUNCTION dbq_store.claim_for_queue(
  q dbq_store.queue, g dbq_store.queue_group, channel_user text, role text, dedups text[]) RETURNS int8multirange
LANGUAGE plpgsql AS $$
BEGIN
  IF g.id IS NOT NULL THEN
    PERFORM dbq_store.check_judges_ids(g);
  END IF;
  IF q.id IS NULL THEN
    SELECT * INTO q FROM dbq_store.queue WHERE id = g.members[1];
  END IF;
  RETURN dbq_store.claim_ids(dbq_store.scope_of_ids(q, g), ' to ' || (q.header ->> 'to'), channel_user, role, dedups, q.dedup_window);
END $$;

-- The same for one id, on a queue of this database. False if a row is in its way, which claim_for_queue() must then judge.
CREATE OR REPLACE FUNCTION dbq_store.claim_unused_id(q dbq_store.queue, g dbq_store.queue_group, channel_user text, id text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  its_scope integer := dbq_store.scope_of_ids(q, g);
  role text := CASE WHEN channel_user IS NULL THEN dbq_store.acting_role() END;
BEGIN
  IF g.id IS NOT NULL THEN
    PERFORM dbq_store.check_judges_ids(g);
  END IF;
  INSERT INTO dbq_store.dedup (scope, dedup, expires_at, sender, role_sender)
  VALUES (its_scope, id, clock_timestamp() + q.dedup_window, coalesce(channel_user, ''), role) ON CONFLICT DO NOTHING;
  RETURN FOUND;
END $$;

-- For messages that are cancelled before they have run, so that their ids can be put again. An id that has outlived its
-- window and been claimed anew is another message's.
CREATE OR REPLACE FUNCTION dbq_store.release_id(q dbq_store.queue, m anyelement) RETURNS void LANGUAGE sql SET enable_seqscan = off AS $$
  DELETE FROM dbq_store.dedup d
  WHERE (d.scope, d.dedup) = (CASE WHEN q.transmits THEN 0 ELSE coalesce(-m.group_id, q.id) END, m.dedup)
    AND d.sender = concat(CASE WHEN m.envelope IS NOT NULL THEN m.sender END, ' to ' || (m.header ->> 'to'))
    AND d.expires_at < m.put_at + 2 * q.dedup_window
$$;

-- At a forwarder's source, before the messages leave. `sent` counts all that the queue has forwarded, with these.
CREATE OR REPLACE FUNCTION dbq_store.note_ids_forwarded(queue_id integer, seqs bigint[], sent bigint) RETURNS void
LANGUAGE sql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  UPDATE dbq_store.dedup d SET forwarded_from = $1, forwarded_by = sent FROM dbq_store.numbered($1, seqs) m
  WHERE (d.scope, d.dedup, d.sender) = (coalesce(-m.group_id, $1), m.dedup, coalesce(m.header #>> '{claim,user}', ''))
    AND d.expires_at > now()
$$;

-- The home has lost all but the first `kept` messages that the queue sent, so a repeat of the others is no duplicate.
CREATE OR REPLACE FUNCTION dbq_store.forget_lost_ids(queue_id integer, kept bigint) RETURNS void LANGUAGE sql AS $$
  DELETE FROM dbq_store.dedup WHERE forwarded_from = queue_id AND forwarded_by > kept
$$;

-- At a queue's home: whether a forwarded message is the first with its id. The window counts from its put, however long it
-- has been on its way.
CREATE OR REPLACE FUNCTION dbq_store.claim_on_arrival(q dbq_store.queue, m dbq_store.content, claim jsonb) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  its_scope integer := coalesce(-m.group_id, q.id);
  shared text := coalesce(claim ->> 'user', '');
  own text := CASE WHEN claim ->> 'user' IS NULL THEN claim ->> 'role' END;
  until timestamptz := m.put_at + q.dedup_window;
  taken tid[];
BEGIN
  INSERT INTO dbq_store.dedup (scope, dedup, expires_at, sender, role_sender) VALUES (its_scope, m.dedup, until, shared, own)
  ON CONFLICT DO NOTHING;
  IF FOUND THEN
    RETURN true;
  END IF;
  taken := ARRAY(SELECT ctid FROM dbq_store.dedup
                 WHERE ctid = ANY (ARRAY(SELECT * FROM dbq_store.holders_of_id(its_scope, m.dedup, shared, own))) FOR UPDATE);
  IF EXISTS (SELECT FROM dbq_store.dedup WHERE ctid = ANY (taken) AND expires_at > m.put_at AND expires_at < until + q.dedup_window) THEN
    RETURN false;
  END IF;
  UPDATE dbq_store.dedup SET expires_at = greatest(expires_at, until) WHERE ctid = ANY (taken);
  RETURN true;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.claim_for_topic(topic text, channel_user text, dedups text[]) RETURNS int8multirange
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  suffix text := ' on ' || encode(sha256(convert_to(topic, 'UTF8')), 'hex');
BEGIN
  -- Format 7 kept a topic's MD5, which no migration can turn back. A server in FIPS mode has no MD5, and none of these.
  IF EXISTS (SELECT FROM dbq_store.dedup WHERE scope = 0 AND dedup = ANY (dedups) AND sender ~ ' on [0-9a-f]{32}$') THEN
    UPDATE dbq_store.dedup SET sender = concat(channel_user, suffix)
    WHERE scope = 0 AND dedup = ANY (dedups) AND sender = concat(channel_user, ' on ', md5(topic));
  END IF;
  RETURN dbq_store.claim_ids(0, suffix, channel_user, dbq_store.acting_role(), dedups, '7 days');
END $$;
