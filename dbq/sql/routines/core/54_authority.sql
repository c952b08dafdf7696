-- Who may do what to which object. The same records govern channel users and database roles.

CREATE OR REPLACE FUNCTION dbq_store.tell_gateways() RETURNS void LANGUAGE sql AS $$
  UPDATE dbq_store.manager SET object_revision = object_revision + 1;
  SELECT dbq_store.notify('dbq_objects', '');
$$;

CREATE OR REPLACE FUNCTION dbq_store.objects_changed(who text, queue text, action text, why text) RETURNS void
LANGUAGE sql AS $$
  SELECT dbq_store.tell_gateways();
  SELECT dbq_store.add_to_audit(who, queue, action, why);
$$;

CREATE OR REPLACE FUNCTION dbq_store.cluster_id() RETURNS bigint STABLE LANGUAGE sql
RETURN (SELECT system_identifier FROM pg_control_system());

-- A record or a user counts only for the role that had its name when an administrator wrote it. Otherwise whoever may
-- create roles could take the name of a channel's user, or of a role that has been dropped. NULL if there is no such role.
CREATE OR REPLACE FUNCTION dbq_store.mark_of_role(name text) RETURNS bigint[] STABLE LANGUAGE sql
RETURN (SELECT ARRAY[oid::bigint, dbq_store.cluster_id()] FROM pg_roles WHERE rolname::text = name);

-- In another cluster, as after a restore, the roles are others too and only the name can count.
CREATE OR REPLACE FUNCTION dbq_store.is_marked_role(mark bigint[], name text) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN
  IF mark IS NULL THEN
    RETURN false;
  ELSIF mark[1] = to_regrole(quote_ident(name))::oid::bigint THEN
    RETURN true;
  END IF;
  RETURN mark[2] <> dbq_store.cluster_id();
END $$;

-- Ties the records that came from another cluster to this one's roles.
CREATE OR REPLACE FUNCTION dbq_store.adopt_roles() RETURNS void LANGUAGE sql AS $$
  UPDATE dbq_store.authority SET role_mark = coalesce(dbq_store.mark_of_role(entity), role_mark)
  WHERE role_mark[2] <> (SELECT dbq_store.cluster_id());
  UPDATE dbq_store.account SET role_mark = coalesce(dbq_store.mark_of_role(name), role_mark)
  WHERE role_mark[2] <> (SELECT dbq_store.cluster_id());
$$;

-- The next three describe a generic profile, in which '#' stands for '**'. This is its leading qualifiers with no wildcard.
CREATE OR REPLACE FUNCTION dbq_store.profile_prefix(profile text) RETURNS text IMMUTABLE STRICT LANGUAGE sql
RETURN coalesce(substring(profile FROM '^([^*?#]*)[.]'), '');

CREATE OR REPLACE FUNCTION dbq_store.profile_pattern(profile text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE
  pattern text := replace(profile, '.', '[.]');
BEGIN
  pattern := replace(pattern, '*', '[^.]*');
  pattern := replace(pattern, '?', '.');
  -- '**' is any number of qualifiers, so with none it takes one of its dots with it.
  pattern := replace(pattern, '[.]#', '([.].*)?');
  pattern := replace(pattern, '#[.]', '(.*[.])?');
  pattern := replace(pattern, '#', '.*');
  RETURN '^' || pattern || '$';
END $$;

-- Of two profiles that match a name, the one with the greater rank counts. From the left, each part becomes a letter:
--   f  a literal character     e  the end     d  a final '.**'     c  '?'     b  '*'     a  any other '**'
CREATE OR REPLACE FUNCTION dbq_store.profile_rank(profile text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE
  stem text := regexp_replace(profile, '[.]#$', '');
  rank text := regexp_replace(stem, '[^?*#]', 'f', 'g');
BEGIN
  rank := translate(rank, '?*#', 'cba');
  RETURN rank || CASE WHEN stem = profile THEN 'e' ELSE 'de' END;
END $$;

-- Adds rights to a record and then removes some, making the record if need be.
CREATE OR REPLACE FUNCTION dbq_store.set_authority(
  family text, entity text, is_group boolean, profile text, added text[], removed text[]) RETURNS void
LANGUAGE sql AS $$
  INSERT INTO dbq_store.authority (family, entity, is_group, profile, rights, prefix, pattern, rank)
  SELECT family, entity, is_group, profile, '{}', dbq_store.profile_prefix(generic),
         dbq_store.profile_pattern(generic), dbq_store.profile_rank(generic)
  FROM (SELECT CASE WHEN profile ~ '[*?]' THEN replace(profile, '**', '#') END) given(generic) ON CONFLICT DO NOTHING;
  -- A new role does not inherit the rights of a dropped one.
  UPDATE dbq_store.authority a SET rights = '{}'
  WHERE (a.family, a.entity, a.is_group, a.profile) = ($1, $2, $3, $4) AND dbq_store.mark_of_role($2) <> a.role_mark
    AND NOT dbq_store.is_marked_role(a.role_mark, $2);
  UPDATE dbq_store.authority a
  SET rights = ARRAY(SELECT unnest(a.rights || added) EXCEPT SELECT unnest(removed) ORDER BY 1), role_mark = dbq_store.mark_of_role($2)
  WHERE (a.family, a.entity, a.is_group, a.profile) = ($1, $2, $3, $4);
$$;

-- Those that tpmon keeps, as opposed to a role's roles. No role is in mqm.
CREATE OR REPLACE FUNCTION dbq_store.groups_of(who text, is_role boolean) RETURNS text[] STABLE LANGUAGE plpgsql AS $$
DECLARE
  groups text[] := coalesce((SELECT a.groups FROM dbq_store.account a
                             WHERE a.name = who AND (NOT is_role OR dbq_store.is_marked_role(a.role_mark, who))), '{}');
BEGIN
  RETURN CASE WHEN is_role THEN array_remove(groups, 'mqm') || '{public}' WHEN who = 'mqm' THEN groups || '{mqm}' ELSE groups END;
END $$;

-- A role, and those that it belongs to. A channel's user has none, whatever its name.
CREATE OR REPLACE FUNCTION dbq_store.roles_of(who text, is_role boolean) RETURNS text[] STABLE LANGUAGE plpgsql AS $$
BEGIN
  IF NOT is_role THEN
    RETURN '{}';
  END IF;
  RETURN ARRAY(
    WITH RECURSIVE belongs (role) AS (
      SELECT to_regrole(quote_ident(who))::oid
      UNION SELECT m.roleid FROM pg_catalog.pg_auth_members m JOIN belongs ON m.member = belongs.role)
    SELECT pg_get_userbyid(role)::text COLLATE "default" FROM belongs WHERE role IS NOT NULL);
END $$;

CREATE OR REPLACE FUNCTION dbq_store.is_administrator(who text, is_role boolean) RETURNS boolean
STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN 'mqm' = ANY (dbq_store.groups_of(who, is_role))
    OR (is_role AND coalesce(pg_has_role(to_regrole(quote_ident(who)), dbq_store.owner(), 'USAGE'), false));
END $$;

-- For A.B, these are '', A and A.B.
CREATE OR REPLACE FUNCTION dbq_store.prefixes_of(name text) RETURNS text[] IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE
  qualifiers text[] := string_to_array(left(name, 100), '.');
  prefixes text[] := '{""}';
BEGIN
  FOR n IN 1 .. coalesce(cardinality(qualifiers), 0) LOOP
    prefixes := prefixes || array_to_string(qualifiers[:n], '.');
  END LOOP;
  RETURN prefixes;
END $$;

-- The record that counts for one user or group: the object's own, or else the most specific generic one.
CREATE OR REPLACE FUNCTION dbq_store.best_record(family text, name text, entity text, is_group boolean)
RETURNS SETOF dbq_store.authority STABLE LANGUAGE sql AS $$
  (SELECT * FROM dbq_store.authority a WHERE (a.family, a.entity, a.is_group, a.profile) = ($1, $3, $4, $2))
  UNION ALL
  (SELECT * FROM dbq_store.authority a WHERE (a.family, a.entity, a.is_group) = ($1, $3, $4) AND a.pattern IS NOT NULL
     AND a.prefix = ANY (dbq_store.prefixes_of($2)) AND $2 ~ a.pattern AND $2 <> '@class'
   ORDER BY a.rank DESC, a.profile)
  LIMIT 1
$$;

CREATE OR REPLACE FUNCTION dbq_store.records_for(who text, is_role boolean, family text, name text)
RETURNS SETOF dbq_store.authority STABLE LANGUAGE sql AS $$
  SELECT best.*
  FROM (SELECT who, false, is_role
        UNION ALL SELECT unnest(dbq_store.groups_of(who, is_role)), true, false
        UNION ALL SELECT unnest(dbq_store.roles_of(who, is_role)), true, true) e(entity, is_group, names_role),
       dbq_store.best_record(family, name, e.entity, e.is_group) best
  WHERE NOT e.names_role OR dbq_store.is_marked_role(best.role_mark, e.entity)
$$;

CREATE OR REPLACE FUNCTION dbq_store.may(who text, is_role boolean, family text, name text, wanted text) RETURNS boolean
STABLE LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  IF who IS NULL THEN
    RETURN false;
  ELSIF EXISTS (SELECT FROM dbq_store.records_for(who, is_role, family, name) r WHERE wanted = ANY (r.rights)) THEN
    RETURN true;
  END IF;
  RETURN dbq_store.is_administrator(who, is_role)
    OR (wanted = 'crt' AND name <> '@class' AND dbq_store.may(who, is_role, family, '@class', wanted))
    OR (family = 'QUEUE' AND NOT is_role AND wanted <> 'crt' AND EXISTS (
          SELECT FROM dbq_store.queue q WHERE q.name = may.name AND q.creator = who AND NOT q.retired));
END $$;

CREATE OR REPLACE FUNCTION dbq_store.describe_object(family text, name text) RETURNS text IMMUTABLE LANGUAGE sql
RETURN CASE family WHEN 'QMGR' THEN 'the queue manager' ELSE lower(family) || ' ' || left(name, 100) END;

-- Why may() said no, for the administrator: the names and the records that it compared.
CREATE OR REPLACE FUNCTION dbq_store.explain_refusal(who text, is_role boolean, family text, name text) RETURNS text
STABLE LANGUAGE sql AS $$
  SELECT format('user %L, in groups {%s}: %s', who,
                array_to_string(dbq_store.groups_of(who, is_role) || dbq_store.roles_of(who, is_role), ', '), coalesce(
    (SELECT string_agg(format('PROFILE(%s) %s(%s) gives only {%s}', profile,
                              CASE WHEN is_group THEN 'GROUP' ELSE 'PRINCIPAL' END, entity, array_to_string(rights, ', ')), '; ')
     FROM dbq_store.records_for(who, is_role, $3, $4)),
    'no authority record matches' || coalesce((
      SELECT format('; one for %L differs in case, and MQSC makes an unquoted name upper case', min(a.entity))
      FROM unnest(dbq_store.groups_of(who, is_role) || who) given,
           dbq_store.best_record($3, $4, upper(given), given <> who) a HAVING count(*) > 0), '')))
$$;

CREATE OR REPLACE FUNCTION dbq_store.demand(who text, is_role boolean, family text, name text, wanted text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF dbq_store.may(who, is_role, family, name, wanted) IS NOT TRUE THEN
    PERFORM dbq_store.fail(
      ${not_authorized}, format('%s is not authorized: it lacks +%s on %s', who, wanted, dbq_store.describe_object(family, name)),
      format('An administrator grants it with: tpmon setmqaut -t %s%s -p %s +%s', lower(family),
             CASE WHEN family <> 'QMGR' THEN ' -n ' || left(name, 100) END, who, wanted));
  END IF;
END $$;

-- The object on which a put by this name needs authority.
CREATE OR REPLACE FUNCTION dbq_store.guard_of(target text, OUT family text, OUT name text) LANGUAGE plpgsql AS $$
BEGIN
  family := 'QUEUE';
  name := target;
  IF NOT EXISTS (SELECT FROM dbq_store.queue q WHERE q.name = target AND NOT q.retired
                 UNION ALL SELECT FROM dbq_store.queue_group g WHERE g.name = target AND g.members <> '{}') THEN
    SELECT r.family, r.guard INTO family, name FROM dbq_store.resolve(target) r;
  END IF;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.may_put(who text, target text) RETURNS boolean LANGUAGE sql
RETURN (SELECT dbq_store.may(who, false, family, name, 'put') FROM dbq_store.guard_of(target));

-- A service's reply is put with the monitor's authority, so a writer may only ask for one where it could put itself.
CREATE OR REPLACE FUNCTION dbq_store.demand_reply(who text, is_role boolean, reply_to text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  guard record := dbq_store.guard_of(reply_to);
BEGIN
  IF dbq_store.topic_in(reply_to) IS NOT NULL THEN
    PERFORM dbq_store.demand_publisher(who, is_role, dbq_store.topic_in(reply_to), NULL);
  ELSIF dbq_store.may(who, is_role, guard.family, guard.name, 'put') IS NOT TRUE THEN
    PERFORM dbq_store.resolve_or_fail(reply_to) WHERE NOT is_role;
    PERFORM dbq_store.fail(${not_authorized}, format('%s is not authorized: it lacks +put on the reply-to queue %s', who, reply_to),
                           format('An administrator grants it with: tpmon setmqaut -t %s -n %s -p %s +put',
                                  lower(guard.family), guard.name, who));
  END IF;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.demand_put(who text, is_role boolean, target text, reply_to text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  guard record := dbq_store.guard_of(target);
BEGIN
  PERFORM dbq_store.demand(who, is_role, guard.family, guard.name, 'put');
  -- A command runs with its sender's authority, and the sender is the session's own role.
  IF is_role AND who <> session_user AND dbq_store.is_command_queue(dbq_store.base_queue(target)) THEN
    PERFORM dbq_store.fail(${not_authorized}, format('%s cannot send a command from a session of %s', who, session_user));
  END IF;
  IF reply_to IS NOT NULL THEN
    PERFORM dbq_store.demand_reply(who, is_role, reply_to);
  END IF;
END $$;

-- The queue of this very name, if the user's own record for it allows a put. That is the commonest grant, and takes one statement.
CREATE OR REPLACE FUNCTION dbq_store.queue_if_granted(who text, is_role boolean, target text) RETURNS SETOF dbq_store.queue
STABLE LANGUAGE sql AS $$
  SELECT * FROM dbq_store.queue t WHERE t.name = target AND NOT t.retired AND target <> ${command_queue} AND EXISTS (
    SELECT FROM dbq_store.authority a WHERE (a.family, a.entity, a.is_group, a.profile) = ('QUEUE', who, false, target)
      AND 'put' = ANY (a.rights) AND (NOT is_role OR a.role_mark[1] = to_regrole(quote_ident(who))::oid::bigint))
$$;

-- The queue that a role's put by this name goes on, if that is allowed.
CREATE OR REPLACE FUNCTION dbq_store.resolve_for_put(role text, target text, reply_to text) RETURNS dbq_store.queue
LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue;
BEGIN
  IF reply_to IS NULL THEN
    SELECT * INTO q FROM dbq_store.queue_if_granted(role, true, target);
    IF FOUND THEN
      RETURN q;
    END IF;
  END IF;
  PERFORM dbq_store.demand_put(role, true, target, reply_to);
  RETURN dbq_store.resolve_or_fail(target);
END $$;
