-- Which queues a user or a role may look at. +dsp shows a queue's state and its counts, and +browse its messages.

CREATE OR REPLACE FUNCTION dbq_store.sees(who text, is_role boolean, queue text, queue_group text) RETURNS boolean
STABLE LANGUAGE sql RETURN EXISTS (
  SELECT FROM unnest(ARRAY[queue, queue_group]) name, unnest('{dsp,inq}'::text[]) wanted
  WHERE name IS NOT NULL AND dbq_store.may(who, is_role, 'QUEUE', name, wanted));

-- A record for the group counts for its queue, unless the same user or group has one that singles the queue out.
CREATE OR REPLACE FUNCTION dbq_store.may_look(who text, is_role boolean, queue text, queue_group text, wanted text) RETURNS boolean
STABLE LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  IF wanted = 'dsp' THEN
    RETURN dbq_store.sees(who, is_role, queue, queue_group);
  ELSIF dbq_store.may(who, is_role, 'QUEUE', queue, wanted) THEN
    RETURN true;
  END IF;
  RETURN EXISTS (
    SELECT FROM dbq_store.records_for(who, is_role, 'QUEUE', queue_group) of_group WHERE wanted = ANY (of_group.rights) AND NOT EXISTS (
      SELECT FROM dbq_store.best_record('QUEUE', queue, of_group.entity, of_group.is_group) own WHERE (queue_group ~ own.pattern) IS NOT TRUE));
END $$;

-- It judges only the queues that a record with that authority could cover, since a judgement costs far more than a match.
CREATE OR REPLACE FUNCTION dbq_store.queues_open_to(who text, is_role boolean, wanted text) RETURNS text[] STABLE LANGUAGE plpgsql
SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  entities text[] := dbq_store.groups_of(who, is_role) || dbq_store.roles_of(who, is_role) || who;
  names text[];
  patterns text[];
BEGIN
  IF dbq_store.is_administrator(who, is_role) THEN
    RETURN ARRAY(SELECT name FROM dbq_store.queue);
  END IF;
  SELECT array_agg(profile), array_agg(pattern) FILTER (WHERE pattern IS NOT NULL) INTO names, patterns FROM dbq_store.authority
  WHERE family = 'QUEUE' AND entity = ANY (entities) AND rights && CASE wanted WHEN 'dsp' THEN '{dsp,inq}' ELSE ARRAY[wanted] END;
  RETURN ARRAY(
    SELECT name FROM (
      SELECT name, group_name FROM dbq_store.queue
      WHERE name = ANY (names) OR group_name = ANY (names) OR name ~ ANY (patterns) OR group_name ~ ANY (patterns) OR creator = who AND NOT is_role
      OFFSET 0) q
    WHERE dbq_store.may_look(who, is_role, name, group_name, wanted));
END $$;

-- Raises unless the target is open to them: a queue, each queue of a group, or another name that has been granted.
CREATE OR REPLACE FUNCTION dbq_store.demand_look(who text, is_role boolean, target text, is_group boolean, wanted text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  known bigint;
  closed text[];
BEGIN
  SELECT count(*), array_agg(q.name ORDER BY q.name) FILTER (WHERE NOT dbq_store.may_look(who, is_role, q.name, q.group_name, wanted))
  INTO known, closed FROM dbq_store.queues_of(target, is_group) q
  -- A retired queue's name may have come to lead elsewhere.
  WHERE NOT q.retired OR NOT EXISTS (SELECT FROM dbq_store.object o WHERE (o.family, o.name) = ('QUEUE', q.name) AND o.kind <> 'QLOCAL');
  IF known = 0 OR known = cardinality(closed) THEN
    PERFORM dbq_store.demand(who, is_role, 'QUEUE', target, wanted);
  END IF;
  PERFORM dbq_store.demand(who, is_role, 'QUEUE', name, wanted) FROM unnest(closed) name;
END $$;

-- The queues that a role may look at. It is refused if there is none, so that an empty answer does not pass for a true one.
CREATE OR REPLACE FUNCTION dbq_store.own_queues(role text, wanted text) RETURNS text[] STABLE LANGUAGE plpgsql AS $$
DECLARE
  queues text[] := dbq_store.queues_open_to(role, true, wanted);
BEGIN
  IF queues = '{}' THEN
    PERFORM dbq_store.fail(${not_authorized}, format('%s is not authorized: it lacks +%s on every queue', role, wanted),
                           format('An administrator grants it with: tpmon setmqaut -t queue -n QUEUE -p %s +%s', role, wanted));
  END IF;
  RETURN queues;
END $$;

-- Those of `chosen` that the caller may look at; it raises if that is none. NULL chooses every queue, and stays NULL for the administrator.
CREATE OR REPLACE FUNCTION dbq_store.narrowed(caller name, chosen text[], wanted text) RETURNS text[] STABLE LANGUAGE plpgsql AS $$
DECLARE
  own text[];
BEGIN
  IF dbq_store.is_owner(caller) THEN
    RETURN chosen;
  END IF;
  own := dbq_store.own_queues(caller::text COLLATE "default", wanted);
  IF NOT own && chosen AND chosen <> '{}' THEN
    PERFORM dbq_store.demand(caller::text COLLATE "default", true, 'QUEUE', chosen[1], wanted);
  END IF;
  RETURN ARRAY(SELECT unnest(own) INTERSECT SELECT unnest(coalesce(chosen, own)));
END $$;

-- The queues that a job's records went to, from its resolved target's flag and name. NULL if there are none.
-- It runs as its owner, as do the next three, for the views.
CREATE OR REPLACE FUNCTION dbq_store.queues_of_job(target text) RETURNS text[] STABLE LANGUAGE sql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN CASE WHEN starts_with(target, '-d ') THEN nullif(dbq_store.queue_names_of_group(substr(target, 4)), '{}')
            ELSE (SELECT ARRAY[name] FROM dbq_store.queue WHERE name = substr(target, 4)) END;

-- A NULL queue asks whether the caller may see them all.
CREATE OR REPLACE FUNCTION dbq_store.caller_sees(caller name, queue text, queue_group text) RETURNS boolean
STABLE LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN CASE WHEN queue IS NULL THEN dbq_store.is_owner(caller)
              ELSE dbq_store.sees(caller::text, true, queue, queue_group) END;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.caller_browses(caller name, queue text) RETURNS boolean
STABLE LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN dbq_store.may_look(caller::text COLLATE "default", true, queue, (SELECT group_name FROM dbq_store.queue WHERE name = $2), 'browse');
END $$;

-- A role that has been granted SELECT on the view sees every row, and any other those of its own queues.
CREATE OR REPLACE FUNCTION dbq_store.sight(caller name, view text, wanted text, OUT sees_all boolean, OUT queues text[])
STABLE LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  sees_all := dbq_store.is_owner(caller) OR pg_has_role(caller, 'pg_read_all_data', 'USAGE') OR EXISTS (
    SELECT FROM pg_class c, aclexplode(c.relacl) a WHERE c.oid = view::regclass AND a.privilege_type = 'SELECT'
      AND CASE WHEN a.grantee <> 0 THEN pg_has_role(caller, a.grantee, 'USAGE') END);
  IF NOT sees_all THEN
    queues := dbq_store.own_queues(caller::text COLLATE "default", wanted);
  END IF;
END $$;
