-- Who may use what. All of it is granted and revoked here, since a database's default privileges may be anything.

-- Gives an object to the owner, and takes from every other role all but the privileges that it may keep.
CREATE OR REPLACE FUNCTION dbq_store.make_private(kind text, object text, its_owner oid, acl aclitem[], kept text[] DEFAULT '{}')
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  rightful oid := dbq_store.owner();
  extra record;
BEGIN
  FOR extra IN
    SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role, string_agg(privilege_type, ', ') AS privileges
    FROM aclexplode(acl) WHERE grantee NOT IN (its_owner, rightful) AND privilege_type <> ALL (kept) GROUP BY grantee
  LOOP
    EXECUTE format('REVOKE %s ON %s %s FROM %s CASCADE', extra.privileges, kind, object, extra.role);
  END LOOP;
  IF kind <> 'SCHEMA' AND its_owner <> rightful THEN
    EXECUTE format('ALTER %s %s OWNER TO %s', kind, object, rightful::regrole);
  END IF;
END $$;

-- PostgreSQL checks the functions in a view against the role that reads the view.
CREATE OR REPLACE FUNCTION dbq_store.is_for_every_role(f pg_proc) RETURNS boolean STABLE LANGUAGE sql
RETURN f.pronamespace = 'dbq'::regnamespace
    OR f.proname = ANY ('{caller_browses,caller_sees,delayed_on,doubt_at_home,instances,job_counts,keys_held_on,loading_jobs,long_holders,
                         queue_contents,queues_of_job,remedy_for_stop,reply_of,running_readers,sight,transmission_obstacle,why_refused}');

-- A schema that an administrator made cannot be changed from here, so what is wrong with it is left for them to mend.
CREATE OR REPLACE FUNCTION dbq_store.check_schemas() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  s record;
BEGIN
  FOR s IN
    SELECT nspname, nspowner::regrole, coalesce(array_agg(privilege_type) FILTER (WHERE privilege_type IS NOT NULL), '{}') AS granted
    FROM pg_namespace LEFT JOIN aclexplode(nspacl) ON grantee NOT IN (nspowner, dbq_store.owner())
    WHERE nspname IN ('dbq', 'dbq_store') GROUP BY 1, 2 ORDER BY 1
  LOOP
    CONTINUE WHEN CASE s.nspname WHEN 'dbq' THEN s.granted <> '{}' AND s.granted <@ '{USAGE}' ELSE s.granted = '{}' END;
    PERFORM dbq_store.fail(
      ${not_authorized}, format('schema %s belongs to %s, so tpmon cannot set who may use it', s.nspname, s.nspowner),
      format('Have that role run: ALTER SCHEMA dbq OWNER TO %1$s; ALTER SCHEMA dbq_store OWNER TO %1$s', dbq_store.owner()::regrole));
  END LOOP;
END $$;

-- It changes only what is wrong. An administrator's grants of SELECT on the views stay, but a new schema has none.
CREATE OR REPLACE FUNCTION dbq_store.set_privileges(is_new boolean) RETURNS void LANGUAGE plpgsql
SET client_min_messages = error AS $$
DECLARE
  its_owner oid := dbq_store.owner();
  view pg_class;
  f pg_proc;
  type_name text;
BEGIN
  PERFORM dbq_store.make_private('SCHEMA', nspname, nspowner, nspacl, CASE nspname WHEN 'dbq' THEN '{USAGE}'::text[] ELSE '{}' END)
  FROM pg_namespace WHERE nspname IN ('dbq', 'dbq_store');
  IF NOT has_schema_privilege('public', 'dbq', 'USAGE') THEN
    GRANT USAGE ON SCHEMA dbq TO PUBLIC;
  END IF;
  PERFORM dbq_store.check_schemas();

  -- A table's own sequences change owners with it, so the tables come first.
  PERFORM dbq_store.make_private('TABLE', oid::regclass::text, relowner, relacl) FROM (
    SELECT * FROM pg_class WHERE relnamespace = 'dbq_store'::regnamespace AND relkind IN ('r', 'v', 'S')
      AND (relowner <> its_owner OR cardinality(relacl) > 1) ORDER BY relkind = 'S') wrong;
  FOR view IN SELECT * FROM pg_class WHERE relnamespace = 'dbq'::regnamespace AND oid = ANY ((SELECT views FROM dbq_store.manager)::regclass[]) LOOP
    PERFORM dbq_store.make_private('TABLE', view.oid::regclass::text, view.relowner, view.relacl,
                                   CASE WHEN is_new THEN '{}'::text[] ELSE '{SELECT}' END);
    IF NOT has_table_privilege('public', view.oid, 'SELECT') THEN
      EXECUTE format('GRANT SELECT ON %s TO PUBLIC', view.oid::regclass);
    END IF;
  END LOOP;
  FOR type_name IN SELECT t FROM unnest('{dbq.message,dbq.identifier,dbq.target}'::text[]) t
                   WHERE NOT has_type_privilege('public', t, 'USAGE') LOOP
    EXECUTE format('GRANT USAGE ON TYPE %s TO PUBLIC', type_name);
  END LOOP;
  PERFORM dbq_store.make_private('TYPE', oid::regtype::text, typowner, NULL) FROM pg_type
  WHERE oid = ANY ('{dbq.message,dbq.identifier,dbq.target,dbq_store.caller}'::regtype[])
     OR typnamespace = 'dbq_store'::regnamespace AND typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c');

  FOR f IN SELECT * FROM pg_proc p WHERE oid = ANY ((SELECT functions FROM dbq_store.manager)::regprocedure[])
             AND (proowner <> its_owner OR proacl IS NULL OR ARRAY(SELECT grantee FROM aclexplode(proacl) WHERE grantee <> its_owner)
                  <> CASE WHEN dbq_store.is_for_every_role(p) THEN '{0}'::oid[] ELSE '{}' END) LOOP
    PERFORM dbq_store.make_private('FUNCTION', f.oid::regprocedure::text, f.proowner, coalesce(f.proacl, acldefault('f', f.proowner)),
                                   CASE WHEN dbq_store.is_for_every_role(f) THEN '{EXECUTE}'::text[] ELSE '{}' END);
    IF dbq_store.is_for_every_role(f) AND NOT has_function_privilege('public', f.oid, 'EXECUTE') THEN
      EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', f.oid::regprocedure);
    END IF;
  END LOOP;
END $$;
