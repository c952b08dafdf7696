-- No queue at all: each session reads on from where it was, and remembers its place in a setting.

CREATE TABLE work (queue integer, id bigint GENERATED ALWAYS AS IDENTITY, body text NOT NULL, PRIMARY KEY (queue, id));

CREATE FUNCTION take(wanted integer, most integer) RETURNS SETOF text LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  place bigint := coalesce(current_setting('bench.place', true)::bigint, (SELECT min(id) FROM work WHERE queue = wanted));
BEGIN
  PERFORM set_config('bench.place', (place + most)::text, false);
  RETURN QUERY SELECT body FROM work WHERE queue = wanted AND id >= place AND id < place + most ORDER BY id;
END $$;
