-- Which routines these files make. It comes last, when each of them has been written by this transaction.

-- Whether none has been dropped since.
CREATE OR REPLACE FUNCTION dbq_store.has_every_routine() RETURNS boolean STABLE LANGUAGE sql
RETURN NOT EXISTS (SELECT FROM dbq_store.manager, unnest(functions) f WHERE to_regprocedure(f) IS NULL)
   AND NOT EXISTS (SELECT FROM dbq_store.manager, unnest(views) v WHERE to_regclass(v) IS NULL);

-- Any other function of the private schema, or with one of the interface's names, is an earlier release's or a stranger's.
DO $$
DECLARE
  schemas oid[] := '{dbq,dbq_store}'::regnamespace[];
  own oid[] := ARRAY(SELECT oid FROM pg_proc WHERE pronamespace = ANY (schemas) AND xmin = pg_current_xact_id()::xid);
  others text := (
    SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc
    WHERE pronamespace = ANY (schemas) AND oid <> ALL (own)
      AND (pronamespace = 'dbq_store'::regnamespace OR proname IN (SELECT proname FROM pg_proc WHERE oid = ANY (own))));
BEGIN
  IF others IS NOT NULL THEN
    EXECUTE 'DROP ROUTINE ' || others;
  END IF;
  UPDATE dbq_store.manager
  SET functions = own::regprocedure[]::text[],
      views = ARRAY(SELECT ev_class::regclass::text FROM pg_rewrite WHERE xmin = pg_current_xact_id()::xid);
END $$;
