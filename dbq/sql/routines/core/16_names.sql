-- Which local queue a name leads to: through aliases, remote queues and clusters. QUEUE@QMGR names a queue manager too.

-- The topic string of a reply-to that names a topic, or NULL.
CREATE OR REPLACE FUNCTION dbq_store.topic_in(address text) RETURNS text IMMUTABLE LANGUAGE sql
RETURN CASE WHEN starts_with(address, 'topic://') THEN substr(address, 9) END;

-- Whether the object is another name for something. A remote queue with no RNAME is one for a queue manager, and an alias
-- may only come first.
CREATE OR REPLACE FUNCTION dbq_store.leads_on(o dbq_store.object, names_manager boolean, is_first boolean) RETURNS boolean
IMMUTABLE LANGUAGE sql RETURN CASE
  WHEN o.kind = 'QALIAS' THEN is_first AND NOT names_manager
  WHEN o.kind = 'QREMOTE' THEN names_manager <> (o.attributes ? 'RNAME')
  ELSE false END;

-- Where aliases and remote queues lead. `manager` is NULL for this one, and `passed` names the objects on the way.
-- `last_object` is the one that has the name at the end, if any.
CREATE OR REPLACE FUNCTION dbq_store.follow_names(
  given text, OUT queue text, OUT manager text, OUT xmitq text, OUT passed text[], OUT last_object dbq_store.object,
  OUT inhibit_reason text, OUT stop_reason text) LANGUAGE plpgsql AS $$
DECLARE
  o dbq_store.object;
BEGIN
  queue := split_part(given, '@', 1);
  manager := substring(given FROM '@(.*)');
  passed := '{}';
  WHILE xmitq IS NULL LOOP
    manager := nullif(manager, dbq_store.manager_name());
    SELECT * INTO o FROM dbq_store.object WHERE family = 'QUEUE' AND name = coalesce(manager, queue);
    EXIT WHEN o.name = ANY (passed) OR NOT dbq_store.leads_on(o, manager IS NOT NULL, passed = '{}');
    passed := passed || o.name;
    IF o.attributes ->> 'PUT' = 'DISABLED' THEN
      inhibit_reason := format('%s %s has PUT(DISABLED)', CASE o.kind WHEN 'QALIAS' THEN 'its alias' ELSE 'remote queue' END, o.name);
    END IF;
    IF o.attributes ->> 'GET' = 'DISABLED' THEN
      stop_reason := format('its alias %s has GET(DISABLED)', o.name);
    END IF;
    IF o.kind = 'QALIAS' THEN
      queue := o.attributes ->> 'TARGET';
    ELSE
      queue := coalesce(o.attributes ->> 'RNAME', queue);
      manager := coalesce(o.attributes ->> 'RQMNAME', '');
      xmitq := o.attributes ->> 'XMITQ';
    END IF;
  END LOOP;
  last_object := o;
END $$;

-- The transmission queue to one of a cluster queue's instances, or NULLs if the cluster has none.
CREATE OR REPLACE FUNCTION dbq_store.way_to_cluster_queue(wanted text) RETURNS dbq_store.queue LANGUAGE plpgsql AS $$
DECLARE
  ways integer[] := dbq_store.cluster_ways(wanted);
  chosen integer := ways[1 + floor(random() * cardinality(ways))::integer];
  q dbq_store.queue;
BEGIN
  SELECT * INTO q FROM dbq_store.queue
  WHERE id = coalesce(chosen, (SELECT min(queue_id) FROM dbq_store.cluster_instance WHERE name = wanted));
  IF FOUND THEN
    q.header := jsonb_build_object('to', wanted, 'spread', true);
    IF ways IS NULL THEN
      q.inhibit_reason := format('every instance of %s has PUT(DISABLED)', wanted);
    END IF;
  END IF;
  RETURN q;
END $$;

-- The queue of a name that leads to no other. `o` is the object of that name.
CREATE OR REPLACE FUNCTION dbq_store.resolve_here(wanted text, o dbq_store.object, named_directly boolean)
RETURNS dbq_store.queue LANGUAGE plpgsql AS $$
DECLARE
  finds_retired boolean := coalesce(o.kind = 'QLOCAL', named_directly);
  q dbq_store.queue;
  way dbq_store.queue;
BEGIN
  SELECT * INTO q FROM dbq_store.queue WHERE name = wanted AND (NOT retired OR finds_retired);
  IF q.retired IS NOT FALSE AND o.name IS NULL THEN
    way := dbq_store.way_to_cluster_queue(wanted);
  END IF;
  RETURN CASE WHEN way.id IS NULL THEN q ELSE way END;
END $$;

-- Why that found nothing. `alias` is the name that was given, if it was one for `wanted`.
CREATE OR REPLACE FUNCTION dbq_store.explain_no_queue(
  wanted text, o dbq_store.object, alias text, OUT code text, OUT problem text, OUT hint text) STABLE LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (SELECT FROM dbq_store.object WHERE (family, name, kind) = ('QUEUE', alias, 'QALIAS')) THEN
    code := ${unknown_target};
    problem := format('alias %s has TARGET(%s), which is not a local, remote or cluster queue', alias, wanted);
    hint := 'Define that queue, or alter the alias.';
  ELSIF o.kind = 'QMODEL' THEN
    code := ${wrong_kind};
    problem := format('%s is a model queue, which holds no messages', wanted);
    hint := 'A channel''s client attaches to it to make a queue of its own.';
  ELSIF o.kind = 'QREMOTE' AND NOT o.attributes ? 'RNAME' THEN
    code := ${wrong_kind};
    problem := format('%s has no RNAME, so it stands for a queue manager', wanted);
    hint := format('Name a queue there, as QUEUE@%s.', wanted);
  ELSE
    code := ${unknown_name};
    problem := format('queue %s does not exist', left(wanted, 100));
  END IF;
END $$;

-- The transmission queue for a queue of another queue manager, or why there is none.
CREATE OR REPLACE FUNCTION dbq_store.resolve_elsewhere(
  wanted text, manager text, xmitq text, OUT q dbq_store.queue, OUT code text, OUT problem text, OUT hint text)
LANGUAGE plpgsql AS $$
BEGIN
  IF NOT dbq_store.is_object_name(wanted) THEN
    code := ${bad_argument};
    problem := format('%L is not the name of a queue', left(wanted, 100));
  ELSIF xmitq IS NULL OR NOT dbq_store.is_object_name(manager) THEN
    code := ${no_route};
    problem := format('queue manager %L is not known here', left(manager, 100));
    hint := 'Define a transmission queue of that name, or give a remote queue its RQMNAME and XMITQ.';
  ELSE
    SELECT * INTO q FROM dbq_store.queue WHERE name = xmitq AND transmits AND NOT retired;
    IF FOUND THEN
      q.header := jsonb_build_object('to', wanted || '@' || manager);
    ELSE
      code := ${no_transmission_queue};
      problem := format('%s, the way to queue manager %s, is not a transmission queue', xmitq, manager);
      hint := format('Run DEFINE QLOCAL(%s) USAGE(XMITQ).', xmitq);
    END IF;
  END IF;
END $$;

-- `q` shows the PUT and GET of the objects on the way as its own. `family` and `guard` are the object on which
-- authority counts: the first one named. If the name leads nowhere, `code` and `problem` say why.
CREATE OR REPLACE FUNCTION dbq_store.resolve(
  given text, OUT q dbq_store.queue, OUT family text, OUT guard text, OUT code text, OUT problem text, OUT hint text)
LANGUAGE plpgsql AS $$
DECLARE
  way record := dbq_store.follow_names(given);
  by_cluster boolean;
  remote record;
BEGIN
  IF way.manager IS NULL THEN
    q := dbq_store.resolve_here(way.queue, way.last_object, way.passed = '{}');
    by_cluster := q.header IS NOT NULL;
    SELECT * INTO code, problem, hint
    FROM dbq_store.explain_no_queue(way.queue, way.last_object, CASE WHEN way.passed = ARRAY[given] THEN given END)
    WHERE q.id IS NULL;
  ELSE
    IF way.xmitq IS NULL THEN
      SELECT * INTO way.xmitq, by_cluster FROM dbq_store.route(way.manager);
    END IF;
    remote := dbq_store.resolve_elsewhere(way.queue, way.manager, way.xmitq);
    q := remote.q;
    SELECT remote.code, remote.problem, remote.hint INTO code, problem, hint;
  END IF;
  q.inhibit_reason := coalesce(way.inhibit_reason, q.inhibit_reason);
  q.stop_reason := coalesce(way.stop_reason, q.stop_reason);

  family := 'QUEUE';
  IF way.passed <> '{}' OR by_cluster IS NOT TRUE THEN
    guard := coalesce(way.passed[1], way.xmitq, way.manager, way.queue);
  ELSIF (SELECT cluster_access FROM dbq_store.manager) = 'XmitQ' THEN
    guard := 'SYSTEM.CLUSTER.TRANSMIT.QUEUE';
  ELSIF way.manager IS NULL THEN
    guard := way.queue;
  ELSE
    family := 'RQMNAME';
    guard := way.manager;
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
CREATE OR REPLACE FUNCTION dbq_store.resolve_or_fail(given text) RETURNS dbq_store.queue LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue;
  r record;
BEGIN
  SELECT * INTO q FROM dbq_store.queue WHERE name = given AND NOT retired;
  IF FOUND THEN
    RETURN q;
  END IF;
  r := dbq_store.resolve(given);
  IF r.code = ${unknown_name} AND r.guard IS NOT DISTINCT FROM given THEN
    PERFORM dbq_store.fail_unknown('queue', given);
  ELSIF r.code IS NOT NULL THEN
    PERFORM dbq_store.fail(r.code, r.problem, r.hint);
  END IF;
  RETURN r.q;
END $$;

-- The same for a get or a browse. What is left on a retired queue comes first, whatever its name has come to mean.
CREATE OR REPLACE FUNCTION dbq_store.resolve_local_or_fail(given text) RETURNS dbq_store.queue LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue;
BEGIN
  SELECT * INTO q FROM dbq_store.queue WHERE name = given;
  IF NOT q.retired THEN
    RETURN q;
  ELSIF q.retired AND dbq_store.holds_any(q.id) THEN
    RETURN q;
  END IF;
  q := dbq_store.resolve_or_fail(given);
  IF q.header IS NOT NULL THEN
    PERFORM dbq_store.fail(${wrong_kind}, format('%s is on another queue manager, so it can only be put to', given));
  END IF;
  RETURN q;
END $$;
