-- Bringing the catalog in line with one reader's definitions. Nothing here deletes a queue or a message.

-- A wanted queue, with what MQSC decides about it. Raises if its name is not free.
CREATE OR REPLACE FUNCTION dbq_store.with_mqsc_limits(w dbq_store.queue, old dbq_store.queue) RETURNS dbq_store.queue
LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (SELECT FROM dbq_store.object WHERE family = 'QUEUE' AND name = w.name AND kind <> 'QLOCAL') THEN
    PERFORM dbq_store.fail(${not_allowed}, format('queue %s is already an alias, a model or a remote queue', w.name),
                           'Delete that with tpmon runmqsc, or name a local queue.');
  ELSIF old.transmits AND NOT old.retired THEN
    PERFORM dbq_store.fail(${not_allowed}, format('queue %s is a transmission queue', w.name), 'Name another queue.');
  ELSIF old.by_mqsc AND NOT old.retired THEN
    w.by_mqsc := true;
    w.capacity := old.capacity;
    w.longest := old.longest;
  END IF;
  w.transmits := false;
  RETURN w;
END $$;

-- NULL if the definitions change nothing.
CREATE OR REPLACE FUNCTION dbq_store.describe_change(old dbq_store.queue, w dbq_store.queue) RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE
  was jsonb := to_jsonb(old);
  defined jsonb := to_jsonb(w) - '{id,sequence,revision,service,stop_reason,stop_seq,stop_survives_start,inhibit_reason,creator}'::text[];
BEGIN
  IF old.group_name IS NULL AND w.by_mqsc THEN
    RETURN format('joins group %s; its MAXDEPTH stays MQSC''s', w.group_name);
  END IF;
  RETURN (SELECT string_agg(CASE key WHEN 'retired' THEN 'back in the definitions'
                                     ELSE format('%s %s -> %s', key, coalesce(was ->> key, 'none'), coalesce(value, 'none')) END, ', ')
          FROM jsonb_each_text(defined) WHERE was ->> key IS DISTINCT FROM value);
END $$;

-- Brings a queue in line with its owner's definitions. Returns what changed, or NULL.
CREATE OR REPLACE FUNCTION dbq_store.redefine_queue(old dbq_store.queue, w dbq_store.queue) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  change text;
BEGIN
  IF old.forward_to IS DISTINCT FROM w.forward_to THEN
    IF dbq_store.depth(old.id) > 0 THEN
      PERFORM dbq_store.fail(${not_allowed}, format('queue %s cannot move to another resource manager while it holds messages', w.name),
                             'Drain it first.');
    END IF;
    DELETE FROM dbq_store.forwarding WHERE queue_id = old.id;
  END IF;
  -- A reader that eedbqchgr chose stays, for as long as the same definitions own the queue.
  w.reader := CASE WHEN old.owner = w.owner AND w.movable THEN old.reader ELSE w.owner END;
  change := dbq_store.describe_change(old, w);
  IF dbq_store.holds_suspended(old, w) > 0 THEN
    change := format('%s; it is stopped, since %s of its keys are held', change, dbq_store.holds_suspended(old, w));
  END IF;
  UPDATE dbq_store.queue q
  SET (owner, retired, group_name, capacity, access, movable, reader_address, forward_to, rollback_retry_count,
       on_rollback_limit, fault_level, inhibit_on_fault, inhibit_by_command, dedup_window, reader, revision,
       by_mqsc, longest, transmits, history, history_bodies, ordering, max_held_keys) =
      (w.owner, false, w.group_name, w.capacity, w.access, w.movable, w.reader_address, w.forward_to,
       w.rollback_retry_count, w.on_rollback_limit, w.fault_level, w.inhibit_on_fault, w.inhibit_by_command,
       w.dedup_window, w.reader, w.revision, w.by_mqsc, w.longest, false, w.history, w.history_bodies, w.ordering, w.max_held_keys),
      service = CASE WHEN w.reader = old.reader THEN q.service
                     ELSE (SELECT a.service FROM dbq_store.assignment a WHERE (a.reader, a.queue_id) = (w.owner, q.id)) END
  WHERE id = old.id AND change IS NOT NULL;
  RETURN change;
END $$;

-- A queue that joins a group takes on an inhibit, or an operator's stop, that all of the group's queues have. Otherwise a
-- new partition would let through what the group was closed to. Returns what it took on, or NULL.
CREATE OR REPLACE FUNCTION dbq_store.take_on_pause(queue text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  others record;
BEGIN
  SELECT CASE WHEN bool_and(o.inhibit_reason IS NOT NULL) THEN min(o.inhibit_reason) END AS inhibit,
         CASE WHEN bool_and(starts_with(coalesce(o.stop_reason, ''), 'by ')) THEN min(o.stop_reason) END AS stop,
         bool_and(o.stop_survives_start) AS survives
  INTO others FROM dbq_store.queue_group g JOIN dbq_store.queue o ON o.id = ANY (g.members)
  WHERE g.name = (SELECT group_name FROM dbq_store.queue WHERE name = $1);
  IF num_nonnulls(others.inhibit, others.stop) = 0 THEN
    RETURN NULL;
  END IF;
  UPDATE dbq_store.queue SET inhibit_reason = others.inhibit, stop_reason = others.stop, stop_survives_start = others.survives WHERE name = $1;
  RETURN concat_ws(' and ', CASE WHEN others.stop IS NOT NULL THEN 'stopped' END, CASE WHEN others.inhibit IS NOT NULL THEN 'inhibited' END);
END $$;

-- A wanted queue has an owner when these definitions read it, and none when they only refer to it. A change that is not
-- `made` is only reported.
CREATE OR REPLACE FUNCTION dbq_store.apply_queues(me text, wanted dbq_store.queue[], new_revision bigint, dry_run boolean)
RETURNS TABLE (queue text, change text, made boolean) LANGUAGE plpgsql AS $$
DECLARE
  w dbq_store.queue;
  old dbq_store.queue;
  paused text;
  last_id integer := dbq_store.last_queue_id();
BEGIN
  -- MQSC may have used some of those that were made beforehand.
  PERFORM dbq_store.make_sequences(ARRAY(SELECT name FROM unnest(wanted)), 500) WHERE NOT dry_run;
  FOREACH w IN ARRAY wanted LOOP
    SELECT * INTO old FROM dbq_store.queue WHERE name = w.name;
    w := dbq_store.with_mqsc_limits(w, old);
    w.revision := new_revision;
    queue := w.name;
    made := true;
    IF old.id IS NULL THEN
      last_id := last_id + 1;
      w.id := last_id;
      w.sequence := CASE WHEN dry_run THEN 'dbq_store.message_id' ELSE 'dbq_store.seq_' || w.id END::regclass;
      INSERT INTO dbq_store.queue SELECT w.*;
      INSERT INTO dbq_store.census VALUES (w.id, 1, 0, 0, 0, '{}', '{[1,9223372036854775807)}');
      paused := dbq_store.take_on_pause(w.name);
      change := concat('added', ', ' || paused || ' like the rest of its group');
    ELSIF w.owner IS NULL AND old.owner = me THEN
      UPDATE dbq_store.queue SET owner = NULL, retired = false, revision = new_revision, reader_address = w.reader_address,
                                 reader = CASE WHEN reader = me THEN w.reader ELSE reader END,
                                 service = CASE WHEN reader <> me THEN service END
      WHERE id = old.id;
      change := 'left to another reader';
    ELSIF w.owner IS NULL OR (w.forward_to IS NOT NULL AND old.owner <> me AND NOT old.retired) THEN
      CONTINUE;
    ELSIF old.owner <> me AND old.reader IS DISTINCT FROM me AND NOT old.retired THEN
      change := format('belongs to %s and is left as it is; eedbqchgr -g %s -q %s moves it', old.owner, me, w.name);
      made := false;
    ELSE
      change := dbq_store.redefine_queue(old, w);
      CONTINUE WHEN change IS NULL;
      IF old.retired THEN
        paused := dbq_store.take_on_pause(w.name);
        change := concat(change, ', ' || paused || ' like the rest of its group');
      END IF;
      PERFORM dbq_store.begin_history(old.id) WHERE old.history IS NULL AND w.history IS NOT NULL AND NOT dry_run;
    END IF;
    RETURN NEXT;
  END LOOP;
END $$;

-- For the queues that these definitions no longer have.
CREATE OR REPLACE FUNCTION dbq_store.give_up_queues(me text, wanted dbq_store.queue[], new_revision bigint)
RETURNS TABLE (queue text, change text) LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
  UPDATE dbq_store.queue q
  SET owner = NULL, reader = NULL, service = NULL, group_name = NULL, access = 'user', revision = new_revision,
      inhibit_on_fault = false, inhibit_by_command = true, history = NULL, history_bodies = NULL, ordering = NULL, max_held_keys = NULL
  WHERE q.owner = me AND q.reader = me AND q.by_mqsc AND q.forward_to IS NULL
    AND q.name IN (SELECT name FROM dbq_store.queue EXCEPT SELECT name FROM unnest(wanted))
  RETURNING q.name, 'left to MQSC';
  RETURN QUERY
  UPDATE dbq_store.queue q SET retired = true, service = NULL, revision = new_revision
  WHERE q.owner = me AND q.reader = me AND NOT q.retired
    AND q.name IN (SELECT name FROM dbq_store.queue EXCEPT SELECT name FROM unnest(wanted))
  RETURNING q.name, format('retired, keeping its %s messages', dbq_store.depth(q.id) + (
    SELECT count(*) FROM dbq_store.delayed d WHERE d.queue_id = q.id AND d.group_id IS NULL));
END $$;

-- Gives a group's delayed messages to the queues that their keys now choose; with `since`, only those that other transactions
-- that new have put. It waits for any that is joining its old queue just now, which the caller then finds there.
CREATE OR REPLACE FUNCTION dbq_store.reroute_delayed(its_group integer, members integer[], since xid) RETURNS void
LANGUAGE plpgsql SET jit = off SET enable_seqscan = on AS $$
DECLARE
  own xid := pg_current_xact_id()::xid;
BEGIN
  WITH astray AS MATERIALIZED (
    SELECT id, queue_id FROM dbq_store.delayed
    WHERE group_id = its_group AND CASE WHEN members = '{}' OR age(xmin) > age(since) OR xmin = own THEN false
                                        WHEN key IS NULL THEN queue_id <> ALL (members)
                                        ELSE queue_id <> dbq_store.member_for_key(members, key) END FOR UPDATE),
  moved AS (
    UPDATE dbq_store.delayed SET queue_id = dbq_store.member_for_key(members, coalesce(key, ''))
    WHERE id = ANY (ARRAY(SELECT id FROM astray)) RETURNING queue_id)
  INSERT INTO dbq_store.tally
  SELECT 'delayed', queue_id::text, -count(*) FROM astray GROUP BY 2 UNION ALL SELECT 'delayed', queue_id::text, count(*) FROM moved GROUP BY 2;
END $$;

-- A group that has queues and gets others keeps its puts waiting until the commit, so that is done last, with `reshuffle`.
CREATE OR REPLACE FUNCTION dbq_store.apply_groups(reshuffle boolean) RETURNS void LANGUAGE plpgsql
SET jit = off SET enable_seqscan = off AS $$
DECLARE
  g record;
  oldest_writer xid;
  last_known integer := (SELECT max(id) FROM dbq_store.queue_group);
BEGIN
  INSERT INTO dbq_store.queue_group (name)
  SELECT group_name FROM dbq_store.queue WHERE group_name IS NOT NULL EXCEPT SELECT name FROM dbq_store.queue_group;
  FOR g IN
    SELECT id, name, old.members AS old_members, coalesce(new.members, '{}') AS members
    FROM dbq_store.queue_group old LEFT JOIN (
      SELECT group_name AS name, array_agg(id ORDER BY name COLLATE "C") AS members
      FROM dbq_store.queue WHERE NOT retired GROUP BY 1) new USING (name)
    WHERE old.members <> coalesce(new.members, '{}')
  LOOP
    IF cardinality(g.members) > 0 AND EXISTS (
         SELECT FROM dbq_store.queue WHERE name = g.name AND group_name IS NULL AND NOT retired
         UNION ALL SELECT FROM dbq_store.object WHERE family = 'QUEUE' AND name = g.name AND kind <> 'QLOCAL') THEN
      PERFORM dbq_store.fail(${not_allowed}, format('group %s has the name of one of MQSC''s queues', g.name),
                             'A channel''s address and an authority would mean both. Rename the group.');
    END IF;
    CONTINUE WHEN reshuffle <> (g.old_members <> '{}' AND g.members <> '{}');
    oldest_writer := pg_snapshot_xmin(pg_current_snapshot())::xid;
    -- A new group has no messages.
    PERFORM dbq_store.reroute_delayed(g.id, g.members, NULL) WHERE g.id <= last_known;
    IF reshuffle THEN
      -- Waits for the group's open puts. Later ones wait behind it, so the caller sets a short lock_timeout.
      PERFORM pg_advisory_xact_lock(dbq_store.group_lock(), hashtext(g.name));
      PERFORM dbq_store.reroute_delayed(g.id, g.members, oldest_writer);
    END IF;
    IF reshuffle AND EXISTS (SELECT FROM unnest(g.old_members) member, LATERAL (
         SELECT FROM dbq_store.message WHERE queue_id IN (member, -member) AND key IS NOT NULL LIMIT 1) keyed) THEN
      PERFORM dbq_store.fail(${not_allowed}, format('the queues of group %s cannot change while it holds keyed messages', g.name),
                             format('A key would move to another queue and lose its order. Run tpmon drain -d %s first. If held keys keep it from draining, '
                                    'give the group and its queues new names, and then run tpmon move.', g.name));
    END IF;
    PERFORM dbq_store.extend_holds(g.old_members, g.members) WHERE reshuffle;
    UPDATE dbq_store.queue_group SET members = g.members WHERE id = g.id;
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.apply_services(me text, services jsonb, assignments jsonb, new_revision bigint)
RETURNS TABLE (queue text, change text) LANGUAGE plpgsql AS $$
DECLARE
  c record;
BEGIN
  FOR c IN
    SELECT group_name, name, old.settings AS was, new.settings, old.pace
    FROM (SELECT * FROM dbq_store.service WHERE reader = me) old
    FULL JOIN jsonb_populate_recordset(NULL::dbq_store.service, services) new USING (group_name, name)
    WHERE old.settings IS DISTINCT FROM new.settings ORDER BY 1, 2
  LOOP
    IF c.settings ->> 'rate' IS DISTINCT FROM c.was ->> 'rate' THEN
      c.pace := CASE WHEN c.settings ? 'rate' THEN dbq_store.spare_pace() END;
    END IF;
    DELETE FROM dbq_store.service WHERE (reader, group_name, name) = (me, c.group_name, c.name);
    INSERT INTO dbq_store.service SELECT me, c.group_name, c.name, c.settings, c.pace, new_revision WHERE c.settings IS NOT NULL;
    UPDATE dbq_store.queue SET revision = new_revision, service = CASE WHEN c.settings IS NOT NULL THEN service END
    WHERE (reader, group_name, service) = (me, c.group_name, c.name);
    queue := NULL;
    change := format('service %s%s: %s', c.name, ' of group ' || nullif(c.group_name, ''),
                     CASE WHEN c.was IS NULL THEN 'added' WHEN c.settings IS NULL THEN 'removed' ELSE 'changed' END);
    RETURN NEXT;
  END LOOP;

  -- Only a change to the definitions undoes an eedbqcnct or eedbqrels.
  FOR c IN
    SELECT queue_id, old.service AS was, new.service, new.priority
    FROM (SELECT * FROM dbq_store.assignment WHERE reader = me) old
    FULL JOIN (SELECT (SELECT id FROM dbq_store.queue q WHERE q.name = a.queue) AS queue_id, a.service, a.priority
               FROM jsonb_to_recordset(assignments) a(queue text, service text, priority integer)) new USING (queue_id)
    WHERE (old.service, old.priority) IS DISTINCT FROM (new.service, new.priority) ORDER BY 1
  LOOP
    DELETE FROM dbq_store.assignment WHERE (reader, queue_id) = (me, c.queue_id);
    INSERT INTO dbq_store.assignment SELECT me, c.queue_id, c.service, c.priority WHERE c.service IS NOT NULL;
    UPDATE dbq_store.queue q
    SET revision = new_revision, service = CASE WHEN c.was IS DISTINCT FROM c.service THEN c.service ELSE q.service END
    WHERE q.id = c.queue_id AND q.reader = me AND NOT q.retired RETURNING q.name INTO queue;
    IF FOUND AND c.was IS NOT NULL AND c.was IS DISTINCT FROM c.service THEN
      change := format('service %s -> %s', c.was, coalesce(c.service, 'none'));
      RETURN NEXT;
    END IF;
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.apply(wanted jsonb, dry_run boolean, who text, why text)
RETURNS TABLE (queue text, change text) LANGUAGE plpgsql SET jit = off SET enable_seqscan = off AS $$
DECLARE
  me text := wanted ->> 'name';
  new_revision bigint := dbq_store.next_revision();
  queues dbq_store.queue[] := ARRAY(SELECT w FROM jsonb_populate_recordset(NULL::dbq_store.queue, wanted -> 'queues') w);
  made boolean;
BEGIN
  UPDATE dbq_store.manager m SET name = coalesce(m.name, me), definitions = m.definitions || me
  WHERE me <> ALL (m.definitions);
  UPDATE dbq_store.manager m SET of_resource_manager = NOT of_resource_manager WHERE m.name = me AND of_resource_manager <> (wanted ->> 'of_resource_manager')::boolean;
  -- The definitions that named the queue manager have its qm.ini. Others may only state the setting.
  UPDATE dbq_store.manager m SET cluster_access = stated FROM coalesce(wanted ->> 'cluster_access', 'XmitQ') stated
  WHERE (m.name = me OR wanted ->> 'cluster_access' IS NOT NULL) AND m.cluster_access <> stated
  RETURNING 'ClusterQueueAccessControl=' || stated INTO change;
  IF FOUND THEN
    PERFORM dbq_store.add_to_audit(who, NULL, 'apply: ' || change, why);
    RETURN NEXT;
  END IF;
  INSERT INTO dbq_store.resource_manager SELECT * FROM jsonb_each_text(wanted -> 'resource_managers')
  ON CONFLICT (name) DO UPDATE SET database = excluded.database;
  FOR queue, change, made IN
    SELECT * FROM dbq_store.apply_queues(me, queues, new_revision, dry_run)
    UNION ALL SELECT *, true FROM dbq_store.give_up_queues(me, queues, new_revision)
    UNION ALL SELECT *, true FROM dbq_store.apply_services(me, wanted -> 'services', wanted -> 'assignments', new_revision)
    UNION ALL SELECT NULL, *, true FROM dbq_store.apply_schedules(me, wanted -> 'schedules')
  LOOP
    IF made THEN
      PERFORM dbq_store.add_to_audit(who, queue, 'apply: ' || change, why);
    END IF;
    RETURN NEXT;
  END LOOP;
  PERFORM dbq_store.apply_groups(false);
  PERFORM dbq_store.adopt_roles();
END $$;
