-- Changes to a queue's state. Each returns whether anything changed, and records it if so.

CREATE OR REPLACE FUNCTION dbq_store.next_revision() RETURNS bigint LANGUAGE sql AS $$
  SELECT dbq_store.notify('dbq_catalog', '');
  UPDATE dbq_store.manager SET revision = greatest(revision, dbq_store.announced()) + 1 RETURNING revision;
$$;

-- Called after the change has committed, so that a snapshot without it is certainly out of date.
CREATE OR REPLACE FUNCTION dbq_store.announce() RETURNS void LANGUAGE sql AS $$
  SELECT setval('dbq_store.announced_revision', revision) FROM (SELECT revision FROM dbq_store.manager FOR UPDATE) m
$$;

CREATE OR REPLACE FUNCTION dbq_store.add_to_audit(who text, queue text, action text, why text) RETURNS void
LANGUAGE sql AS $$
  INSERT INTO dbq_store.audit (who, queue, action, why) VALUES (who, queue, action, why)
$$;

-- The queue as it is once every earlier change to the catalog has ended.
CREATE OR REPLACE FUNCTION dbq_store.queue_to_change(queue text) RETURNS dbq_store.queue LANGUAGE sql AS $$
  SELECT FROM dbq_store.manager FOR UPDATE;
  SELECT dbq_store.find_queue(queue);
$$;

CREATE OR REPLACE FUNCTION dbq_store.reader_is_running(reader text) RETURNS boolean LANGUAGE sql
RETURN EXISTS (SELECT FROM dbq_store.running_monitor WHERE name = reader);

CREATE OR REPLACE FUNCTION dbq_store.stop_queue(queue text, reason text, by_command boolean, who text, why text)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.queue_to_change(queue);
  survives boolean := by_command AND NOT dbq_store.reader_is_running(q.reader);
BEGIN
  IF q.stop_reason IS NOT NULL THEN
    UPDATE dbq_store.queue SET stop_survives_start = true WHERE id = q.id AND survives;
    RETURN false;
  END IF;
  UPDATE dbq_store.queue SET stop_reason = reason, stop_survives_start = survives,
                             revision = dbq_store.next_revision() WHERE id = q.id;
  -- What a dispatcher knows of its keys will not hold after a skip.
  DELETE FROM dbq_store.dispatcher WHERE queue_id = q.id;
  PERFORM dbq_store.add_to_audit(who, queue, 'stop', coalesce(why, reason));
  RETURN true;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.start_queue(queue text, who text, why text) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  q dbq_store.queue := dbq_store.queue_to_change(queue);
BEGIN
  IF q.stop_reason IS NULL THEN
    RETURN false;
  END IF;
  UPDATE dbq_store.queue SET stop_reason = NULL, stop_seq = NULL, stop_survives_start = false, revision = dbq_store.next_revision()
  WHERE id = q.id;
  IF q.ordering IS NULL THEN
    -- A late commit may have come in ahead of the message that failed, so look a little past the head.
    PERFORM dbq_store.clear_rollbacks(q.id, seq)
    FROM (SELECT m.seq, m.last_error FROM dbq_store.occupied(q.id) numbers, dbq_store.waiting(q.id, numbers) m LIMIT 1000) front
    WHERE last_error IS NOT NULL;
  ELSE
    PERFORM dbq_store.clear_rollbacks(q.id, q.stop_seq);
  END IF;
  IF NOT dbq_store.heeds_holds(q) THEN
    PERFORM dbq_store.add_to_audit(who, queue, 'end the hold of key ' || h.key, why) FROM dbq_store.held_key h WHERE h.queue_id = q.id;
    DELETE FROM dbq_store.held_key h WHERE h.queue_id = q.id;
  END IF;
  PERFORM dbq_store.add_to_audit(who, queue, 'start', why);
  RETURN true;
END $$;

-- A NULL reason allows writing again.
CREATE OR REPLACE FUNCTION dbq_store.inhibit_queue(queue text, reason text, by_command boolean, who text, why text)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.queue_to_change(queue);
BEGIN
  -- An inhibit left over from other definitions can always be lifted.
  IF by_command AND NOT q.inhibit_by_command AND (reason IS NOT NULL OR q.inhibit_reason IS NULL) THEN
    PERFORM dbq_store.fail(${not_allowed}, format('queue %s is defined with dbq_inhibit_use=N', queue),
                           'In its reader''s definitions set inhibit_command: true, or dbq_inhibit_use=Y in TP1/EE text, and run tpmon apply.');
  END IF;
  IF NOT (by_command OR q.inhibit_on_fault) OR (reason IS NULL) = (q.inhibit_reason IS NULL) THEN
    RETURN false;
  END IF;
  UPDATE dbq_store.queue SET inhibit_reason = reason, revision = dbq_store.next_revision() WHERE id = q.id;
  PERFORM dbq_store.add_to_audit(who, queue, CASE WHEN reason IS NULL THEN 'allow' ELSE 'inhibit' END, coalesce(why, reason));
  RETURN true;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.change_reader(queue text, reader text, force boolean, who text, why text)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.queue_to_change(queue);
  assigned text := (SELECT a.service FROM dbq_store.assignment a
                    WHERE a.reader = change_reader.reader AND a.queue_id = q.id);
BEGIN
  IF q.reader = reader THEN
    RETURN false;
  ELSIF NOT q.movable THEN
    PERFORM dbq_store.fail(${not_allowed}, format('the reader of queue %s cannot move: its group is -k 0', queue),
                           'Define the group with -k 1 and run tpmon apply.');
  ELSIF NOT force AND q.access = 'uap' AND assigned IS NULL THEN
    PERFORM dbq_store.fail(${needs_force}, format('%s has no service for queue %s', reader, queue),
                           format('Apply definitions named %s that give it one.', reader));
  ELSIF NOT force AND q.stop_reason IS NULL AND dbq_store.reader_is_running(q.reader) THEN
    PERFORM dbq_store.fail(${needs_force}, format('%s is running and reading queue %s', q.reader, queue),
                           format('Run eedbqstop -q %s first.', queue));
  END IF;
  UPDATE dbq_store.queue SET reader = change_reader.reader, service = assigned, revision = dbq_store.next_revision()
  WHERE id = q.id;
  PERFORM dbq_store.add_to_audit(who, queue, format('reader %s -> %s', coalesce(q.reader, 'none'), reader), why);
  RETURN true;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.connect_service(queue text, service text, who text, why text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.queue_to_change(queue);
  s dbq_store.service := (SELECT s FROM dbq_store.service s
                          WHERE (s.reader, s.group_name, s.name) = (q.reader, q.group_name, service));
BEGIN
  IF q.service = service THEN
    RETURN false;
  ELSIF s.name IS NULL THEN
    PERFORM dbq_store.fail(${not_allowed}, format('group %s has no service %s', q.group_name, service),
                           'Define it for the queue''s reader and run tpmon apply.');
  ELSIF q.service IS NOT NULL THEN
    PERFORM dbq_store.fail(${not_allowed}, format('queue %s is connected to service %s', queue, q.service),
                           format('Run eedbqrels -q %s -v %s first.', queue, q.service));
  ELSIF (SELECT count(*) FROM dbq_store.queue o WHERE (o.reader, o.group_name, o.service) = (s.reader, s.group_name, s.name))
        >= (s.settings ->> 'max_queues')::integer THEN
    PERFORM dbq_store.fail(${not_allowed}, format('service %s already has the %s queues that its -n allows', service,
                                           s.settings ->> 'max_queues'), 'Release one with eedbqrels, or raise -n.');
  END IF;
  UPDATE dbq_store.queue SET service = s.name, revision = dbq_store.next_revision() WHERE id = q.id;
  PERFORM dbq_store.add_to_audit(who, queue, 'connect ' || service, why);
  RETURN true;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.release_service(queue text, service text, who text, why text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.queue_to_change(queue);
BEGIN
  IF q.service IS NULL THEN
    RETURN false;
  ELSIF q.service <> service THEN
    PERFORM dbq_store.fail(${not_allowed}, format('queue %s is connected to service %s, not %s', queue, q.service, service));
  END IF;
  UPDATE dbq_store.queue SET service = NULL, revision = dbq_store.next_revision() WHERE id = q.id;
  PERFORM dbq_store.add_to_audit(who, queue, 'release ' || service, why);
  RETURN true;
END $$;
