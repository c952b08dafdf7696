-- One service calls another by name, in its own transaction.

-- The statement that calls a SQL service. Its $1 is the body, and its $2 the message.
CREATE OR REPLACE FUNCTION dbq_store.statement_to_call(function_name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  f record;
  argument text;
  result text;
BEGIN
  SELECT * INTO f FROM dbq_store.service_functions(function_name) WHERE takes IS NOT NULL AND stranger IS NULL LIMIT 1;
  IF NOT FOUND THEN
    PERFORM dbq_store.fail(${unknown_name}, format('there is no function %s that can be a service', function_name));
  END IF;
  argument := 'pg_catalog.convert_from($1, ''UTF8'') COLLATE pg_catalog."default"';
  argument := (ARRAY[argument, '$1', format('(%s)::pg_catalog.jsonb', argument), '$2'])[f.takes];
  result := format(CASE WHEN f.takes_batch THEN '%s(ARRAY[%s])' ELSE '%s(%s)' END, f.qualified, argument);
  IF NOT f.replies THEN
    RETURN 'SELECT NULL::pg_catalog.bytea FROM ' || result;
  END IF;
  result := format(CASE WHEN f.takes_batch THEN '(%s)[1]' ELSE '%s' END, result);
  RETURN format(CASE WHEN f.replies_bytes THEN 'SELECT %s' ELSE 'SELECT pg_catalog.convert_to((%s)::pg_catalog.text, ''UTF8'')' END, result);
END $$;

-- A role learns only of the services whose functions it may run.
CREATE OR REPLACE FUNCTION dbq.find_callee_as(caller dbq_store.caller, service text, depth integer) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  functions text[] := ARRAY(SELECT DISTINCT s.settings ->> 'sql' FROM dbq_store.service s WHERE s.name = service COLLATE "default");
BEGIN
  IF NOT dbq_store.is_owner(caller) AND NOT EXISTS (
       SELECT FROM dbq_store.service_functions(functions[1]) f WHERE has_function_privilege(caller, f.id, 'EXECUTE')) THEN
    PERFORM dbq_store.fail(${not_authorized}, format('there is no SQL service %s whose function %s may run', left(service, 100), caller));
  ELSIF functions = '{}' THEN
    PERFORM dbq_store.fail(${unknown_name}, format('service %s does not exist', coalesce(left(service, 100), 'NULL')),
                           'Define it, in a group or under services, and run tpmon apply.');
  ELSIF cardinality(functions) > 1 THEN
    PERFORM dbq_store.fail(${wrong_kind}, format('several definitions have a service %s, with different code', service));
  ELSIF functions[1] IS NULL THEN
    PERFORM dbq_store.fail(${wrong_kind}, format('service %s is not a SQL function, so SQL cannot call it', service),
                           'Call it from C, C++ or COBOL, or put to its queue.');
  ELSIF depth > ${deepest_call} THEN
    PERFORM dbq_store.fail(${not_allowed}, format('calls are nested more than ${deepest_call} deep, at service %s', service));
  END IF;
  RETURN dbq_store.statement_to_call(functions[1]);
END $$;

-- The callee needs the caller's role and search path, so every name here is qualified.
CREATE OR REPLACE FUNCTION dbq.call(service text, body bytea, message dbq.message DEFAULT NULL) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE
  outer_depth pg_catalog.text := pg_catalog.concat('0', pg_catalog.current_setting('dbq.call_depth', true));
  depth integer := outer_depth::integer OPERATOR(pg_catalog.+) 1;
  statement pg_catalog.text := dbq.find_callee_as(current_user COLLATE pg_catalog."default", service, depth);
  reply pg_catalog.bytea;
BEGIN
  IF body IS NULL THEN
    RAISE EXCEPTION USING ERRCODE = ${bad_argument}, MESSAGE = 'a message body is NULL';
  END IF;
  message.body := body;
  message.properties := coalesce(message.properties, '{}');
  PERFORM pg_catalog.set_config('dbq.call_depth', depth::pg_catalog.text, true);
  EXECUTE statement INTO reply USING body, message;
  PERFORM pg_catalog.set_config('dbq.call_depth', outer_depth::integer::pg_catalog.text, true);
  RETURN reply;
END $$;

CREATE OR REPLACE FUNCTION dbq.call(service text, body text, message dbq.message DEFAULT NULL) RETURNS text LANGUAGE sql
RETURN convert_from(dbq.call(service, convert_to(body, 'UTF8'), message), 'UTF8');

CREATE OR REPLACE FUNCTION dbq.call(service text, body jsonb, message dbq.message DEFAULT NULL) RETURNS text LANGUAGE sql
RETURN dbq.call(service, body::text, message);
