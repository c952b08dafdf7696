-- Which local queue a name leads to: through aliases, remote queues and clusters. QUEUE@QMGR names a queue manager too.

CREATE OR REPLACE FUNCTION dbq_store.manager_name() RETURNS text STABLE LANGUAGE sql
RETURN (SELECT name FROM dbq_store.manager);

CREATE OR REPLACE FUNCTION dbq_store.manager_attribute(keyword text) RETURNS text STABLE LANGUAGE sql
RETURN (SELECT attributes ->> keyword FROM dbq_store.object WHERE family = 'QMGR');

CREATE OR REPLACE FUNCTION dbq_store.is_object_name(name text) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN name ~ '^[A-Za-z0-9._/%-]{1,48}$';

-- Each sending channel with its transmission queue. A cluster sender has one of its own, so that a member that is down
-- holds up no other.
CREATE OR REPLACE VIEW dbq_store.sending_channel AS
SELECT name, kind, generation, coalesce(started, kind = 'CLUSSDR') AS started, NOT coalesce(started, true) AS stopped,
       CASE kind WHEN 'CLUSSDR' THEN 'SYSTEM.CLUSTER.TRANSMIT.' || name ELSE attributes ->> 'XMITQ' END AS queue
FROM dbq_store.object WHERE family = 'CHANNEL' AND kind IN ('SDR', 'CLUSSDR') AND NOT built_in;

CREATE OR REPLACE VIEW dbq_store.cluster_instance AS
SELECT c.name, c.cluster, c.takes_puts, s.partner, s.channel, q.id AS queue_id,
       s.status = 'RUNNING' AND o.started AND q.inhibit_reason IS NULL AND q.stop_reason IS NULL AS reachable
FROM dbq_store.cluster_queue c JOIN dbq_store.sender s ON s.id = c.sender_id
JOIN dbq_store.sending_channel o ON o.name = s.channel AND o.kind = 'CLUSSDR'
JOIN dbq_store.queue q ON q.name = o.queue AND NOT q.retired;

-- The transmission queues to spread a cluster queue's puts over. With no instance reachable, puts wait for them all.
CREATE OR REPLACE FUNCTION dbq_store.cluster_ways(queue text) RETURNS integer[] STABLE LANGUAGE sql
RETURN (SELECT array_agg(queue_id ORDER BY queue_id) FROM dbq_store.cluster_instance WHERE name = queue AND takes_puts
        GROUP BY reachable ORDER BY reachable DESC LIMIT 1);

-- The transmission queue for a queue manager: the one of its name, that of a channel known to reach it, or DEFXMITQ.
CREATE OR REPLACE FUNCTION dbq_store.route(manager text, OUT queue text, OUT by_cluster boolean) STABLE LANGUAGE sql AS $$
  SELECT queue, by_cluster FROM (
    SELECT name, false, 0 FROM dbq_store.queue WHERE name = manager AND transmits AND NOT retired
    UNION ALL
    SELECT o.queue, o.kind = 'CLUSSDR', 1 FROM dbq_store.sender s JOIN dbq_store.sending_channel o ON o.name = s.channel
    WHERE s.partner = manager
    UNION ALL
    SELECT name, false, 2 FROM dbq_store.manager_attribute('DEFXMITQ') name WHERE name IS NOT NULL
  ) ways(queue, by_cluster, rank) ORDER BY rank, by_cluster DESC, queue LIMIT 1
$$;

-- `q` shows the PUT and GET of the objects on the way as its own. `family` and `guard` are the object on which
-- authority counts: the first one named. If the name leads nowhere, `code` and `problem` say why.
CREATE OR REPLACE FUNCTION dbq_store.resolve(
  given text, OUT q dbq_store.queue, OUT family text, OUT guard text, OUT code text, OUT problem text, OUT hint text)
LANGUAGE plpgsql AS $$
DECLARE
  wanted text := split_part(given, '@', 1);
  manager text := substring(given FROM '@(.*)');
  xmitq text;
  by_cluster boolean := false;
  ways integer[];
  o dbq_store.object;
  passed text[] := '{}';
  inhibited text;
  stopped text;
BEGIN
  family := 'QUEUE';
  LOOP
    IF manager = dbq_store.manager_name() AND xmitq IS NULL THEN
      manager := NULL;
    END IF;
    EXIT WHEN xmitq IS NOT NULL;
    SELECT * INTO o FROM dbq_store.object b WHERE b.family = 'QUEUE' AND b.name = coalesce(manager, wanted);
    -- A remote queue with no RNAME is another name for a queue manager.
    EXIT WHEN NOT coalesce(o.name <> ALL (passed) AND CASE WHEN manager IS NULL
      THEN o.kind = 'QALIAS' AND passed = '{}' OR o.kind = 'QREMOTE' AND o.attributes ? 'RNAME'
      ELSE o.kind = 'QREMOTE' AND NOT o.attributes ? 'RNAME' END, false);
    passed := passed || o.name;
    IF o.attributes ->> 'PUT' = 'DISABLED' THEN
      inhibited := format('%s %s has PUT(DISABLED)', CASE o.kind WHEN 'QALIAS' THEN 'its alias' ELSE 'remote queue' END, o.name);
    END IF;
    IF o.attributes ->> 'GET' = 'DISABLED' THEN
      stopped := format('its alias %s has GET(DISABLED)', o.name);
    END IF;
    wanted := CASE o.kind WHEN 'QALIAS' THEN o.attributes ->> 'TARGET' ELSE coalesce(o.attributes ->> 'RNAME', wanted) END;
    manager := CASE o.kind WHEN 'QREMOTE' THEN coalesce(o.attributes ->> 'RQMNAME', '') END;
    xmitq := o.attributes ->> 'XMITQ';
  END LOOP;

  IF manager IS NULL THEN
    SELECT * INTO q FROM dbq_store.queue WHERE name = wanted AND (NOT retired OR passed = '{}' AND o.name IS NULL OR o.kind = 'QLOCAL');
    IF q.retired IS NOT FALSE AND o.name IS NULL AND EXISTS (SELECT FROM dbq_store.cluster_instance WHERE name = wanted) THEN
      by_cluster := true;
      ways := dbq_store.cluster_ways(wanted);
      SELECT * INTO q FROM dbq_store.queue WHERE id = (
        SELECT coalesce(ways[1 + floor(random() * cardinality(ways))], min(queue_id)) FROM dbq_store.cluster_instance WHERE name = wanted);
      q.header := jsonb_build_object('to', wanted, 'spread', true);
      inhibited := coalesce(inhibited, CASE WHEN ways IS NULL THEN format('every instance of %s has PUT(DISABLED)', wanted) END);
    ELSIF q.id IS NOT NULL THEN
      NULL;
    ELSIF cardinality(passed) = 1 AND position('@' IN given) = 0 AND EXISTS (
            SELECT FROM dbq_store.object b WHERE (b.family, b.name, b.kind) = ('QUEUE', passed[1], 'QALIAS')) THEN
      SELECT 'TP010', format('alias %s has TARGET(%s), which is not a local, remote or cluster queue', given, wanted),
             'Define that queue, or alter the alias.' INTO code, problem, hint;
    ELSIF o.kind = 'QMODEL' THEN
      SELECT 'TP011', format('%s is a model queue, which holds no messages', wanted),
             'A channel''s client attaches to it to make a queue of its own.' INTO code, problem, hint;
    ELSIF o.kind = 'QREMOTE' AND NOT o.attributes ? 'RNAME' THEN
      SELECT 'TP011', format('%s has no RNAME, so it stands for a queue manager', wanted),
             format('Name a queue there, as QUEUE@%s.', wanted) INTO code, problem, hint;
    ELSE
      SELECT 'TP001', format('queue %s does not exist', left(wanted, 100)) INTO code, problem;
    END IF;
  ELSE
    IF xmitq IS NULL THEN
      SELECT * INTO xmitq, by_cluster FROM dbq_store.route(manager);
    END IF;
    IF NOT dbq_store.is_object_name(wanted) THEN
      SELECT 'TP007', format('%L is not the name of a queue', left(wanted, 100)) INTO code, problem;
    ELSIF xmitq IS NULL OR NOT dbq_store.is_object_name(manager) THEN
      SELECT 'TP013', format('queue manager %L is not known here', left(manager, 100)),
             'Define a transmission queue of that name, or give a remote queue its RQMNAME and XMITQ.' INTO code, problem, hint;
    ELSE
      SELECT * INTO q FROM dbq_store.queue WHERE name = xmitq AND transmits AND NOT retired;
      IF FOUND THEN
        q.header := jsonb_build_object('to', wanted || '@' || manager);
      ELSE
        SELECT 'TP014', format('%s, the way to queue manager %s, is not a transmission queue', xmitq, manager),
               format('Run DEFINE QLOCAL(%s) USAGE(XMITQ).', xmitq) INTO code, problem, hint;
      END IF;
    END IF;
  END IF;
  q.inhibit_reason := coalesce(inhibited, q.inhibit_reason);
  q.stop_reason := coalesce(stopped, q.stop_reason);

  IF passed <> '{}' OR by_cluster IS NOT TRUE THEN
    guard := coalesce(passed[1], xmitq, manager, wanted);
  ELSIF (SELECT cluster_access FROM dbq_store.manager) = 'XmitQ' THEN
    guard := 'SYSTEM.CLUSTER.TRANSMIT.QUEUE';
  ELSE
    guard := coalesce(manager, wanted);
    family := CASE WHEN manager IS NULL THEN 'QUEUE' ELSE 'RQMNAME' END;
  END IF;
END $$;

-- The queue that a put by this name goes on, or NULLs.
CREATE OR REPLACE FUNCTION dbq_store.base_queue(given text) RETURNS dbq_store.queue LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue;
BEGIN
  SELECT * INTO q FROM dbq_store.queue WHERE name = given AND NOT retired;
  RETURN CASE WHEN FOUND OR given IS NULL THEN q ELSE (dbq_store.resolve(given)).q END;
END $$;

-- The same, raising if there is none.
CREATE OR REPLACE FUNCTION dbq_store.reach(given text) RETURNS dbq_store.queue LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue;
  r record;
BEGIN
  SELECT * INTO q FROM dbq_store.queue WHERE name = given AND NOT retired;
  IF FOUND THEN
    RETURN q;
  END IF;
  r := dbq_store.resolve(given);
  IF r.code = 'TP001' AND r.guard IS NOT DISTINCT FROM given THEN
    PERFORM dbq_store.fail_unknown('queue', given);
  ELSIF r.code IS NOT NULL THEN
    PERFORM dbq_store.fail(r.code, r.problem, r.hint);
  END IF;
  RETURN r.q;
END $$;

-- The same for a get or a browse. What is left on a retired queue comes first, whatever its name has come to mean.
CREATE OR REPLACE FUNCTION dbq_store.reach_local(given text) RETURNS dbq_store.queue LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue;
BEGIN
  SELECT * INTO q FROM dbq_store.queue WHERE name = given;
  IF NOT q.retired THEN
    RETURN q;
  ELSIF q.retired AND dbq_store.holds_any(q.id) THEN
    RETURN q;
  END IF;
  q := dbq_store.reach(given);
  IF q.header IS NOT NULL THEN
    PERFORM dbq_store.fail('TP011', format('%s is on another queue manager, so it can only be put to', given));
  END IF;
  RETURN q;
END $$;
