-- The files that are deployed with the definitions: setup scripts, and the services' functions that they make.

-- A start must not undo a newer deployment. Files are older if that one replaced them, or if they were written before it
-- was. Those in the place that it came from have been put back on purpose.
CREATE OR REPLACE FUNCTION dbq_store.check_not_superseded(me text, its_digest text, its_place text, written timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  newest dbq_store.deployment := (SELECT d FROM dbq_store.deployment d WHERE reader = me ORDER BY applied_at DESC LIMIT 1);
BEGIN
  IF newest.digest <> its_digest AND newest.place <> its_place
     AND (written < newest.written_at OR EXISTS (SELECT FROM dbq_store.deployment WHERE (reader, digest) = (me, its_digest))) THEN
    PERFORM dbq_store.fail(
      ${superseded}, format('these definitions are older than those applied from %s at %s', newest.place, date_trunc('second', newest.applied_at)));
  END IF;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.record_deployment(me text, its_digest text, its_place text, written timestamptz) RETURNS void
LANGUAGE sql AS $$
  INSERT INTO dbq_store.deployment SELECT me, its_digest, its_place, written, clock_timestamp()
  WHERE its_digest IS DISTINCT FROM (SELECT digest FROM dbq_store.deployment WHERE reader = me ORDER BY applied_at DESC LIMIT 1)
  ON CONFLICT (reader, digest) DO UPDATE SET (place, written_at, applied_at) = (excluded.place, excluded.written_at, excluded.applied_at)
$$;

-- Has the monitors look their services' functions up again, and prepare their statements afresh.
CREATE OR REPLACE FUNCTION dbq_store.touch_served_queues() RETURNS void LANGUAGE sql AS $$
  UPDATE dbq_store.queue SET revision = (SELECT revision FROM dbq_store.manager) WHERE service IS NOT NULL
$$;

CREATE OR REPLACE FUNCTION dbq_store.creates_function(script text, name text) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN EXISTS (
  SELECT FROM regexp_matches(script, E'create\\s+(?:or\\s+replace\\s+)?function\\s+(?:[^\\s(.]+\\.)?"?([^\\s(".]+)"?\\s*\\(', 'gi') made
  WHERE lower(made[1]) = lower(substring(name FROM '([^."]+)"?$')));

-- A setup script sees the search path that its role has by default, and leaves neither that nor its role behind.
CREATE OR REPLACE FUNCTION dbq_store.run_script(script text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  SET LOCAL search_path TO DEFAULT;
  SET LOCAL standard_conforming_strings TO DEFAULT;
  EXECUTE script;
  RESET role;
  SET LOCAL standard_conforming_strings = on;
  SET LOCAL search_path = pg_catalog, pg_temp;
END $$;

-- Where a service's own statements look for a name.
CREATE OR REPLACE FUNCTION dbq_store.default_schemas() RETURNS name[] LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  SET LOCAL search_path TO DEFAULT;
  RETURN pg_catalog.current_schemas(true);
END $$;

-- The functions of a name, those that can be a service first. `takes` counts text, bytea, jsonb and dbq.message
-- from 1, and is NULL for a function that cannot. `stranger` names its owner if any role could have put it there.
CREATE OR REPLACE FUNCTION dbq_store.service_functions(name text)
RETURNS TABLE (qualified text, takes integer, takes_batch boolean, replies boolean, replies_bytes boolean, signature text,
               stranger name, id oid, may_be_inlined boolean)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  SELECT DISTINCT ON (7, 2, 3, p.proargtypes::text) format('%I.%I', n.nspname, p.proname),
         CASE WHEN p.prokind = 'f' AND NOT p.proretset AND p.pronargs >= 1 AND p.pronargs - p.pronargdefaults <= 1
                   AND (argument.typelem = 0 OR result.typelem <> 0 OR result.oid = 'void'::regtype)
              THEN array_position('{text,bytea,jsonb,dbq.message}'::regtype[],
                                  coalesce(nullif(argument.typelem, 0), argument.oid)::regtype) END,
         argument.typelem <> 0, result.oid <> 'void'::regtype,
         'bytea'::regtype = CASE WHEN argument.typelem = 0 THEN result.oid ELSE result.typelem END,
         format('%s(%s)', name, oidvectortypes(p.proargtypes)),
         CASE WHEN has_schema_privilege('public', n.oid, 'CREATE') AND NOT dbq_store.is_trusted(p.proowner)
              THEN pg_get_userbyid(p.proowner) END, p.oid,
         p.prolang = (SELECT oid FROM pg_language WHERE lanname = 'sql')
  FROM parse_ident(name) part, dbq_store.default_schemas() path, pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
  JOIN pg_type result ON result.oid = p.prorettype LEFT JOIN pg_type argument ON argument.oid = p.proargtypes[0]
  WHERE p.proname = part[cardinality(part)]
    AND CASE cardinality(part) WHEN 1 THEN n.nspname = ANY (path) WHEN 2 THEN n.nspname = part[1] END
  ORDER BY 7 NULLS FIRST, 2, 3, p.proargtypes::text, array_position(path, n.nspname)
$$;

-- It changes when a function of that qualified name is made, dropped, altered or granted, and is NULL while the role cannot
-- call the service's.
CREATE OR REPLACE FUNCTION dbq_store.callable_version(name text, role text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN (
    SELECT string_agg(concat_ws(':', p.oid, p.xmin, n.xmin), ',' ORDER BY p.oid)
    FROM parse_ident(name) part, pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
    WHERE (n.nspname::text, p.proname::text) = (part[1], part[2])
    HAVING dbq_store.has_every_routine() AND bool_or(
      p.oid = (SELECT id FROM dbq_store.service_functions(name) LIMIT 1)
      AND (role IS NULL OR has_function_privilege(role, p.oid, 'EXECUTE') AND has_schema_privilege(role, n.oid, 'USAGE'))));
END $$;

-- The functions that a reader's services name for its queues here, and that do not exist.
CREATE OR REPLACE FUNCTION dbq_store.missing_functions(me text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  wanted text;
BEGIN
  FOR wanted IN SELECT DISTINCT settings ->> 'sql' FROM dbq_store.service s WHERE s.reader = me AND settings ? 'sql'
                  AND EXISTS (SELECT FROM dbq_store.queue q WHERE (q.group_name, q.service) = (s.group_name, s.name)) LOOP
    BEGIN
      CONTINUE WHEN EXISTS (SELECT FROM dbq_store.service_functions(wanted));
      RETURN NEXT wanted;
    EXCEPTION WHEN invalid_parameter_value THEN
      -- It is no name at all, which the check of the functions reports.
    END;
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.services_with_processes(me text) RETURNS SETOF text STABLE LANGUAGE sql AS $$
  SELECT DISTINCT s.name FROM dbq_store.service s JOIN dbq_store.queue q ON (q.reader, q.group_name, q.service) = (me, s.group_name, s.name)
  WHERE s.reader = me AND s.settings ?| '{command,processes}' AND EXISTS (SELECT FROM dbq_store.running_monitor WHERE name = me)
  ORDER BY 1
$$;

-- Has the running monitors start the service's processes anew.
CREATE OR REPLACE FUNCTION dbq_store.replace_processes(me text, service_name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  new_revision bigint := dbq_store.next_revision();
BEGIN
  UPDATE dbq_store.service SET generation = new_revision WHERE (reader, name) = (me, service_name);
  UPDATE dbq_store.queue SET revision = new_revision WHERE (reader, service) = (me, service_name);
END $$;
