-- The interface's functions again, for a key, a dedup id or a correlation id that is an integer or a uuid.
--
-- PostgreSQL casts neither to text by itself, and a literal can only be taken as text, so each mix needs a function. Where
-- two fit a call, the one whose first argument is text wins over the one whose first is dbq.target.
DO $$
DECLARE
  source text;
BEGIN
  FOREACH source IN ARRAY '{smallint,integer,bigint,numeric,uuid}'::text[] LOOP
    EXECUTE format('CREATE OR REPLACE FUNCTION dbq.to_identifier(%s) RETURNS dbq.identifier IMMUTABLE STRICT LANGUAGE sql '
                   'RETURN ROW($1::text)::dbq.identifier', source);
    IF NOT EXISTS (SELECT FROM pg_cast WHERE (castsource, casttarget) = (source::regtype, 'dbq.identifier'::regtype)) THEN
      EXECUTE format('CREATE CAST (%1$s AS dbq.identifier) WITH FUNCTION dbq.to_identifier(%1$s) AS IMPLICIT', source);
    END IF;
  END LOOP;
END $$;

-- The first that this makes is, with its other options left out:
--   dbq.put(queue text, body anycompatible, key dbq.identifier) AS SELECT dbq.put(queue::text, body, key => (key).text)
DO $$
DECLARE
  f record;
  form record;
  options text[];
  declared text;
  passed text;
BEGIN
  FOR f IN SELECT * FROM (VALUES
    ('put', 'queue', 'bigint', '{key,dedup,delay,expiry,reply_to,correlation_id,properties,due}'::text[]),
    ('put_group', 'queue_group', 'bigint', '{key,dedup,delay,expiry,reply_to,correlation_id,properties,due}'),
    ('publish', 'topic', 'integer', '{key,dedup,expiry,reply_to,correlation_id,properties}')) functions(name, target, result, options)
  LOOP
    -- `needed` options have no default, which keeps a function out of the calls that leave them out.
    FOR form IN SELECT * FROM (VALUES
      ('text', 1, '{key}'::text[], true),
      ('text', 2, '{dedup}', true),
      ('text', 2, '{key,dedup}', true),
      ('dbq.target', 0, '{dedup}', true),
      ('dbq.target', 0, '{correlation_id}', true),
      ('dbq.target', 1, '{key,correlation_id}', true),
      ('dbq.target', 2, '{dedup,correlation_id}', true),
      ('dbq.target', 2, '{dedup,correlation_id}', false),
      ('dbq.target', 2, '{key,dedup,correlation_id}', true)) forms(target_type, needed, typed, has_key)
    LOOP
      options := CASE WHEN form.has_key THEN f.options ELSE form.typed || array_remove(f.options[3:], 'correlation_id') END;
      SELECT string_agg(concat(option, CASE WHEN option = ANY (form.typed) THEN ' dbq.identifier'
                                            WHEN option IN ('delay', 'expiry') THEN ' interval'
                                            WHEN option = 'properties' THEN ' jsonb' WHEN option = 'due' THEN ' timestamptz' ELSE ' text' END,
                               CASE WHEN place > form.needed THEN ' DEFAULT NULL' END), ', ' ORDER BY place),
             string_agg(format(CASE WHEN option = ANY (form.typed) THEN '%1$s => (%1$s).text' ELSE '%1$s => %1$s' END, option), ', ')
      INTO declared, passed FROM unnest(options) WITH ORDINALITY each(option, place);
      EXECUTE format('CREATE OR REPLACE FUNCTION dbq.%1$s(%2$s %3$s, body anycompatible, %4$s) RETURNS %5$s LANGUAGE sql '
                     'AS $body$ SELECT dbq.%1$s(%2$s::text, body, %6$s) $body$',
                     f.name, f.target, form.target_type, declared, f.result, passed);
    END LOOP;
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION dbq.get(
  queue dbq.target, n integer DEFAULT 1, correlation_id dbq.identifier DEFAULT NULL, wait interval DEFAULT NULL)
RETURNS SETOF dbq.message LANGUAGE sql AS $$
  SELECT * FROM dbq.get_as(current_user COLLATE pg_catalog."default", queue, n, (correlation_id).text, wait)
$$;

CREATE OR REPLACE FUNCTION dbq.cancel(queue_or_group dbq.target, dedup dbq.identifier) RETURNS boolean LANGUAGE sql AS $$
  SELECT dbq.cancel_as(current_user COLLATE pg_catalog."default", queue_or_group, (dedup).text, NULL)
$$;
