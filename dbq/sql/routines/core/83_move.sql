-- Moving what a retired queue has kept to a queue that is in use.
--
-- Throughout, `target` is the queue that takes it all, or is NULL if the keys choose among the queues of the group `g`.

CREATE OR REPLACE FUNCTION dbq_store.mover_way(target dbq_store.queue, g dbq_store.queue_group, key text) RETURNS integer STABLE LANGUAGE sql
RETURN coalesce(target.id, dbq_store.member_for_key(g.members, coalesce(key, '')));

-- The group that a moved message counts as put to.
CREATE OR REPLACE FUNCTION dbq_store.moved_group(target dbq_store.queue, g dbq_store.queue_group, was integer) RETURNS integer
IMMUTABLE LANGUAGE sql RETURN CASE WHEN target.id IS NULL OR was IS NOT NULL THEN g.id END;

CREATE OR REPLACE FUNCTION dbq_store.as_moved(m dbq_store.message, group_id integer) RETURNS dbq_store.content IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  m.other_attempts := nullif(dbq_store.failed_attempts(m), 0);
  m.group_id := group_id;
  RETURN m::dbq_store.content;
END $$;

-- Raises if a message would come to stand behind a later one of its key.
CREATE OR REPLACE FUNCTION dbq_store.check_not_overtaken(sources integer[], takers integer[]) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
DECLARE
  its_key text;
BEGIN
  SELECT key INTO its_key
  FROM (SELECT unnest(sources), true UNION ALL SELECT unnest(takers), false) each(q, is_source),
       dbq_store.every_number(q) numbers, dbq_store.waiting_or_parked(q, numbers) m WHERE key IS NOT NULL
  GROUP BY key HAVING min(put_at) FILTER (WHERE is_source) < max(put_at) FILTER (WHERE NOT is_source) LIMIT 1;
  IF FOUND THEN
    PERFORM dbq_store.fail(${overtaken}, format('key %s has a later message waiting there, which would run before those that are moved', its_key));
  END IF;
END $$;

-- A key's later messages go where the group puts it, and must find its earlier ones there.
CREATE OR REPLACE FUNCTION dbq_store.check_keys_belong(source dbq_store.queue, target dbq_store.queue, g dbq_store.queue_group) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
  IF EXISTS (SELECT FROM (SELECT key, group_id FROM dbq_store.waiting_or_parked(source.id, dbq_store.every_number(source.id))
                          UNION ALL SELECT key, group_id FROM dbq_store.delayed WHERE queue_id = source.id) m
             WHERE group_id IS NOT NULL AND dbq_store.member_for_key(g.members, key) <> target.id) THEN
    PERFORM dbq_store.fail(${not_allowed}, format('queue %s is only one of group %s''s, and some of these keys belong on the others', target.name, g.name),
                           format('Nothing was moved. Run tpmon move with --to-group %s.', g.name));
  END IF;
END $$;

-- Where each held key is to be held: on the queue that takes its messages, and on the one that the group would put it on.
CREATE OR REPLACE FUNCTION dbq_store.moved_holds(source dbq_store.queue, target dbq_store.queue, g dbq_store.queue_group)
RETURNS TABLE (queue_id integer, key text, held_at timestamptz, held_by text, cause text) STABLE LANGUAGE sql AS $$
  SELECT DISTINCT way, h.key, h.held_at, h.held_by, h.cause
  FROM dbq_store.held_key h, LATERAL (SELECT CASE WHEN h.key !~ '^[(]message [0-9]+[)]$' THEN h.key END) named(real_key),
       unnest(ARRAY[dbq_store.mover_way(target, g, real_key), dbq_store.member_for_key(g.members, real_key)]) way
  WHERE h.queue_id = source.id AND way IS NOT NULL
$$;

-- A key that was held stays held.
CREATE OR REPLACE FUNCTION dbq_store.move_holds(source dbq_store.queue, target dbq_store.queue, g dbq_store.queue_group) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  taker dbq_store.queue;
BEGIN
  FOR taker IN SELECT * FROM dbq_store.queue WHERE id IN (SELECT queue_id FROM dbq_store.moved_holds(source, target, g)) ORDER BY id LOOP
    IF NOT dbq_store.heeds_holds(taker) THEN
      PERFORM dbq_store.fail(${not_allowed}, format('queue %s has held keys, and queue %s could not hold them', source.name, taker.name),
                             format('Give its group ordering: key and a service, or first run tpmon key release -q %s --all.', source.name));
    END IF;
    -- Its dispatcher starts afresh, and so learns of them.
    PERFORM pg_advisory_xact_lock(dbq_store.queue_lock(), taker.id);
    DELETE FROM dbq_store.dispatcher WHERE queue_id = taker.id;
    UPDATE dbq_store.queue SET revision = dbq_store.next_revision() WHERE id = taker.id;
  END LOOP;
  INSERT INTO dbq_store.held_key SELECT * FROM dbq_store.moved_holds(source, target, g) ON CONFLICT DO NOTHING;
  DELETE FROM dbq_store.held_key WHERE queue_id = source.id;
END $$;

-- They were admitted when they were put, so an inhibit does not hold them back. Returns how many there were.
CREATE OR REPLACE FUNCTION dbq_store.move_waiting(source dbq_store.queue, target dbq_store.queue, g dbq_store.queue_group) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  numbers int8multirange := dbq_store.every_number(source.id);
  seqs bigint[];
  portion bigint[];
  share record;
  taker dbq_store.queue;
  moved bigint := 0;
BEGIN
  LOOP
    seqs := dbq_store.first_numbers(source.id, numbers, 10000);
    EXIT WHEN cardinality(seqs) = 0;
    FOR portion IN SELECT dbq_store.portions(seqs, ARRAY(
      SELECT dbq_store.size_of(body, envelope, properties) FROM dbq_store.numbered(source.id, seqs)))
    LOOP
      FOR share IN
        SELECT dbq_store.mover_way(target, g, m.key) AS way, array_agg(m.seq ORDER BY m.seq) AS seqs, max(octet_length(m.body)) AS longest,
               array_agg(dbq_store.as_moved(m, dbq_store.moved_group(target, g, m.group_id)) ORDER BY m.seq) AS messages
        FROM dbq_store.numbered(source.id, portion) m GROUP BY 1 ORDER BY 1
      LOOP
        SELECT * INTO taker FROM dbq_store.queue WHERE id = share.way;
        taker.inhibit_reason := NULL;
        IF dbq_store.obstacle(taker, cardinality(share.seqs), 0) = ${queue_full} THEN
          PERFORM dbq_store.fail(${queue_full}, format('queue %s has no room for them all: it may hold %s messages', taker.name, taker.capacity),
                                 'Nothing was moved. Let it drain, or raise its capacity for the move.');
        END IF;
        PERFORM dbq_store.admit(taker, 0, share.longest);
        PERFORM dbq_store.store(taker, share.messages);
        PERFORM dbq_store.record_history(source.id, share.seqs, 'moved to ' || taker.name);
      END LOOP;
    END LOOP;
    PERFORM dbq_store.remove(source.id, seqs);
    moved := moved + cardinality(seqs);
    numbers := numbers - int8multirange(int8range(0, seqs[cardinality(seqs)] + 1));
  END LOOP;
  RETURN moved;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.move_delayed(source dbq_store.queue, target dbq_store.queue, g dbq_store.queue_group) RETURNS bigint
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  share record;
  moved bigint := 0;
BEGIN
  FOR share IN
    WITH changed AS (
      UPDATE dbq_store.delayed SET queue_id = dbq_store.mover_way(target, g, key), group_id = dbq_store.moved_group(target, g, group_id)
      WHERE queue_id = source.id RETURNING queue_id)
    SELECT queue_id, count(*) FROM changed GROUP BY 1
  LOOP
    PERFORM dbq_store.count_delayed(share.queue_id, share.count);
    PERFORM dbq_store.wake_reader(share.queue_id);
    moved := moved + share.count;
  END LOOP;
  PERFORM dbq_store.count_delayed(source.id, -moved);
  RETURN moved;
END $$;

-- So that a replay takes them to the new queue.
CREATE OR REPLACE FUNCTION dbq_store.move_dead(source dbq_store.queue, target dbq_store.queue, g dbq_store.queue_group) RETURNS bigint
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  ids bigint[] := ARRAY(SELECT id FROM dbq_store.dead_letter WHERE queue = source.name FOR UPDATE);
BEGIN
  PERFORM dbq_store.count_dead(ids, -1);
  UPDATE dbq_store.dead_letter d
  SET queue = (SELECT name FROM dbq_store.queue WHERE id = dbq_store.mover_way(target, g, d.key)),
      group_id = dbq_store.moved_group(target, g, d.group_id)
  WHERE d.id = ANY (ids);
  PERFORM dbq_store.count_dead(ids, 1);
  RETURN cardinality(ids);
END $$;

-- So that a put which is repeated under the new name is still dropped. A group's ids go only once it has no queue left.
CREATE OR REPLACE FUNCTION dbq_store.move_dedup_ids(source dbq_store.queue, target dbq_store.queue, g dbq_store.queue_group) RETURNS void
LANGUAGE sql SET jit = off AS $$
  WITH moved AS (
    DELETE FROM dbq_store.dedup WHERE scope = source.id
      OR scope = (SELECT -id FROM dbq_store.queue_group WHERE name = source.group_name AND members = '{}') RETURNING *)
  INSERT INTO dbq_store.dedup (scope, dedup, expires_at, sender, role_sender, call, outcome)
  SELECT CASE WHEN scope > 0 THEN coalesce(target.id, -g.id) ELSE coalesce(-g.id, target.id) END, dedup, expires_at, sender, role_sender, call,
         outcome FROM moved ON CONFLICT DO NOTHING
$$;

-- A job that still has records here goes on under the new name, and is from now on shown to those who may see that.
CREATE OR REPLACE FUNCTION dbq_store.move_jobs(source dbq_store.queue, new_target text) RETURNS void LANGUAGE sql SET jit = off AS $$
  UPDATE dbq_store.job SET target = new_target, resolved_target = new_target, queue = NULL WHERE id IN (
    SELECT job_id FROM dbq_store.waiting_or_parked(source.id, dbq_store.every_number(source.id))
    UNION SELECT job_id FROM dbq_store.delayed WHERE queue_id = source.id UNION SELECT job_id FROM dbq_store.dead_letter WHERE queue = source.name)
$$;

-- Moves everything of a retired queue, or of each retired queue of a group, in the caller's transaction.
CREATE OR REPLACE FUNCTION dbq_store.move(
  origin text, from_group boolean, destination text, to_group boolean, behind boolean, who text, why text)
RETURNS TABLE (queue text, messages bigint, delayed bigint, dead_letters bigint) LANGUAGE plpgsql AS $$
DECLARE
  source dbq_store.queue;
  target dbq_store.queue;
  g dbq_store.queue_group;
  takers integer[];
  sources integer[];
BEGIN
  -- No apply can bring the one back, or retire the other, meanwhile.
  PERFORM FROM dbq_store.manager FOR UPDATE;
  IF to_group THEN
    g := dbq_store.hold_group(destination);
    takers := g.members;
    -- Its writers may name that queue as well as the group.
    SELECT * INTO target FROM dbq_store.queue WHERE ARRAY[id] = g.members;
  ELSE
    target := dbq_store.find_queue(destination);
    SELECT * INTO g FROM dbq_store.queue_group WHERE name = target.group_name;
    takers := ARRAY[target.id];
    PERFORM dbq_store.fail(${unknown_name}, dbq_store.describe_obstacle(${unknown_name}, target, 0)) WHERE target.retired;
  END IF;
  PERFORM dbq_store.fail(${wrong_kind}, format('queue %s cannot take them: it is not an ordinary queue of the same database', t.name))
  FROM dbq_store.queue t WHERE t.id = ANY (takers) AND (t.transmits OR t.forward_to IS NOT NULL OR dbq_store.is_command_queue(t));
  PERFORM dbq_store.find_queue(origin) WHERE NOT from_group;
  sources := ARRAY(SELECT q.id FROM dbq_store.queue q WHERE q.retired AND origin = CASE WHEN from_group THEN q.group_name ELSE q.name END);
  PERFORM dbq_store.check_not_overtaken(sources, takers) WHERE NOT behind;
  FOR source IN SELECT * FROM dbq_store.queue q WHERE q.id = ANY (sources) ORDER BY q.id LOOP
    IF source.transmits OR source.forward_to IS NOT NULL THEN
      PERFORM dbq_store.fail(${wrong_kind}, format('the messages of queue %s are on their way to another database', source.name),
                             'Define it again, so that they go on.');
    ELSIF NOT pg_try_advisory_xact_lock_shared(dbq_store.reservation_lock(), source.id) THEN
      PERFORM dbq_store.fail_reserved(source.name);
    END IF;
    PERFORM pg_advisory_xact_lock(dbq_store.queue_lock(), source.id);
    PERFORM pg_advisory_xact_lock(dbq_store.parking_lock(), source.id);
    PERFORM pg_advisory_xact_lock(dbq_store.promotion_lock(), source.id);
    PERFORM dbq_store.check_keys_belong(source, target, g) WHERE target.id IS NOT NULL AND cardinality(g.members) > 1;
    PERFORM dbq_store.move_jobs(source, CASE WHEN to_group THEN '-d ' ELSE '-q ' END || destination);
    PERFORM dbq_store.move_holds(source, target, g);
    PERFORM dbq_store.move_dedup_ids(source, target, g);
    queue := source.name;
    messages := dbq_store.move_waiting(source, target, g);
    delayed := dbq_store.move_delayed(source, target, g);
    dead_letters := dbq_store.move_dead(source, target, g);
    PERFORM dbq_store.add_to_audit(who, queue, format('move %s, with %s delayed and %s dead, to %s', messages, delayed, dead_letters, destination), why);
    RETURN NEXT;
  END LOOP;
  IF NOT FOUND THEN
    PERFORM dbq_store.fail(${not_allowed}, format(CASE WHEN from_group THEN 'group %s has no retired queue' ELSE 'queue %s is not retired' END, origin),
                           'A queue is retired when it is taken out of the definitions and tpmon apply is run.');
  END IF;
END $$;
