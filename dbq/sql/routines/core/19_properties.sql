-- A message's properties, and the trace context that passes from a request to what it causes.

-- Whether every language can read the number back as it is: as a 64-bit integer or as a double.
CREATE OR REPLACE FUNCTION dbq_store.is_portable(number numeric) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
SET extra_float_digits = 1 AS $$
BEGIN
  IF number = trunc(number) AND number BETWEEN -9223372036854775808 AND 18446744073709551615 THEN
    RETURN true;
  ELSIF abs(number) NOT BETWEEN 5e-324 AND 1.7976931348623157e308 THEN
    RETURN false;
  END IF;
  RETURN number::float8::text::numeric = number;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.check_properties(properties jsonb, longest integer DEFAULT ${longest_properties}) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  bytes integer := octet_length(convert_to(properties::text, 'UTF8'));
  wrong record;
BEGIN
  IF jsonb_typeof(properties) <> 'object' THEN
    PERFORM dbq_store.fail(${bad_argument}, format('properties must be a JSON object, and this is of type %s', jsonb_typeof(properties)));
  ELSIF bytes > longest THEN
    PERFORM dbq_store.fail(${bad_argument}, format('the properties take %s bytes as JSON: the limit is %s', bytes, longest));
  ELSIF properties ? 'dedup' THEN
    PERFORM dbq_store.fail(${bad_argument}, 'no property may be named dedup, since a channel carries the dedup id under that name');
  END IF;
  SELECT left(key, 100) AS name, jsonb_typeof(value) AS kind INTO wrong FROM jsonb_each(properties)
  WHERE CASE jsonb_typeof(value) WHEN 'number' THEN NOT dbq_store.is_portable(value::numeric)
                                 ELSE jsonb_typeof(value) NOT IN ('string', 'boolean') END LIMIT 1;
  IF wrong.kind = 'number' THEN
    PERFORM dbq_store.fail(${bad_argument}, format('property %s has more digits than a 64-bit integer or a double', wrong.name),
                           'Give it as a string.');
  ELSIF FOUND THEN
    PERFORM dbq_store.fail(${bad_argument}, format('property %s is of type %s, and must be a string, a number or a boolean', wrong.name, wrong.kind));
  END IF;
END $$;

-- For what a channel or another database brings, as JSON in UTF-8. A character that this database's encoding lacks becomes
-- \x and hex.
CREATE OR REPLACE FUNCTION dbq_store.properties_from(utf8 bytea) RETURNS jsonb STABLE STRICT LANGUAGE plpgsql AS $$
BEGIN
  IF getdatabaseencoding() = 'UTF8' THEN
    RETURN convert_from(utf8, 'UTF8')::jsonb;
  END IF;
  -- Each piece is a run of ASCII, or one other character.
  RETURN dbq_store.storable(ARRAY(
    SELECT decode(piece[1], 'hex') FROM regexp_matches(encode(utf8, 'hex'), '(?:[0-7].)+|[cd].{3}|e.{5}|f.{7}', 'g') piece), E'\\\\x')::jsonb;
END $$;

-- The properties that pass on, or NULL. The bound keeps a sender from making a service's puts too long.
CREATE OR REPLACE FUNCTION dbq_store.trace_context(properties jsonb) RETURNS jsonb STABLE LANGUAGE sql
RETURN CASE WHEN length(properties ->> 'traceparent') <= 1024 THEN jsonb_strip_nulls(jsonb_build_object(
  'traceparent', properties ->> 'traceparent',
  'tracestate', CASE WHEN length(properties ->> 'tracestate') <= 1024 THEN properties ->> 'tracestate' END)) END;

CREATE OR REPLACE FUNCTION dbq_store.inherit(given jsonb, context jsonb) RETURNS jsonb IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  IF context IS NULL OR jsonb_typeof(given) <> 'object' OR given ? 'traceparent' THEN
    RETURN nullif(given, '{}');
  END IF;
  RETURN context || coalesce(given, '{}');
END $$;

-- What a put in this transaction gets. Inlined, so that one with no properties and no context pays for no call.
CREATE OR REPLACE FUNCTION dbq_store.with_trace_context(given jsonb) RETURNS jsonb STABLE LANGUAGE sql
RETURN CASE WHEN given IS NOT NULL OR current_setting('dbq.trace_context', true) <> ''
            THEN dbq_store.inherit(given, nullif(current_setting('dbq.trace_context', true), '')::jsonb) END;

CREATE OR REPLACE FUNCTION dbq.continue_trace(properties jsonb) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM set_config('dbq.trace_context', coalesce(dbq_store.trace_context(properties)::text, ''), true);
END $$;
