-- What the commands that only look call, whichever role runs them. A view could not take their limits to an index.

CREATE OR REPLACE FUNCTION dbq.stored_format_as(caller dbq_store.caller) RETURNS integer
STABLE LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (SELECT format_version FROM dbq_store.manager);

-- Raises unless the caller may look at the target, or with none at some queue. Returns the resource managers that are the
-- homes of any of those queues.
CREATE OR REPLACE FUNCTION dbq.open_target_as(caller dbq_store.caller, target text, is_group boolean, wanted text) RETURNS SETOF text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  queues text[];
BEGIN
  IF target IS NULL THEN
    queues := dbq_store.own_queues(caller::text, wanted);
  ELSE
    PERFORM dbq_store.demand_look(caller::text, true, target, is_group, wanted);
    queues := CASE WHEN is_group THEN dbq_store.queue_names_of_group((dbq_store.find_group(target)).name)
                   ELSE ARRAY[(dbq_store.resolve_or_fail(target)).name] END;
  END IF;
  RETURN QUERY SELECT DISTINCT forward_to FROM dbq_store.queue WHERE name = ANY (queues) AND forward_to IS NOT NULL AND NOT retired;
END $$;

-- Unlike dbq.queues, it also shows a system queue that is idle.
CREATE OR REPLACE FUNCTION dbq.queues_as(caller dbq_store.caller, target text, is_group boolean) RETURNS SETOF dbq_store.queue_state
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
BEGIN
  IF NOT dbq_store.is_owner(caller) THEN
    PERFORM dbq_store.demand_look(caller::text, true, target, is_group, 'dsp');
  END IF;
  RETURN QUERY SELECT * FROM dbq_store.queue_state s WHERE (is_group AND s."group" = target OR NOT is_group AND s.queue = target)
    AND (dbq_store.is_owner(caller) OR dbq_store.sees(caller::text, true, s.queue, s."group"));
END $$;

-- An alias stands for its queue. NULL for no target.
CREATE OR REPLACE FUNCTION dbq_store.queue_names_of(target text, is_group boolean) RETURNS text[] LANGUAGE sql
RETURN CASE WHEN is_group THEN dbq_store.queue_names_of_group(target) WHEN target IS NOT NULL THEN ARRAY[
  coalesce((SELECT name FROM dbq_store.queue WHERE name = target), (dbq_store.base_queue(target)).name, target)] END;

-- The queues of a target that the caller may browse, or with a NULL target all those.
CREATE OR REPLACE FUNCTION dbq_store.browsed_queues(caller name, target text, is_group boolean) RETURNS SETOF dbq_store.queue
STABLE LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
  names text[] := dbq_store.narrowed(caller, dbq_store.queue_names_of(target, is_group), 'browse');
BEGIN
  RETURN QUERY SELECT * FROM dbq_store.queue WHERE names IS NULL OR name = ANY (names);
END $$;

-- In a select list this gives its rows one at a time, however many there are. The margin is for messages that have expired.
CREATE OR REPLACE FUNCTION dbq.browse_as(caller dbq_store.caller, queue text, most bigint) RETURNS TABLE (message dbq.message, header jsonb)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  SELECT dbq_store.demand_look(caller::text COLLATE "default", true, queue, false, 'browse') WHERE NOT dbq_store.is_owner(caller);
  SELECT dbq_store.as_message(m, q.name), m.header FROM dbq_store.resolve_local_or_fail(queue) q, dbq_store.in_order(q, most + 10000) m
  WHERE (m.expires_at > now()) IS NOT FALSE LIMIT most;
$$;

CREATE OR REPLACE FUNCTION dbq.held_keys_as(caller dbq_store.caller, target text, is_group boolean, only_key text, most bigint)
RETURNS SETOF dbq_store.held_key_state LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  SELECT q.name, q.group_name, h.* FROM dbq_store.browsed_queues(caller, target, is_group) q, dbq_store.keys_held_on(q.id, only_key, most) h
  WHERE q.ordering IS NOT NULL
$$;

CREATE OR REPLACE FUNCTION dbq.waiting_keys_as(caller dbq_store.caller, target text, is_group boolean, most bigint)
RETURNS TABLE (queue text, "group" text, key text, runs_at timestamptz, messages bigint, head_seq bigint, head_id bigint, rollbacks integer,
               last_error text)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  SELECT q.name, q.group_name, w.* FROM dbq_store.browsed_queues(caller, target, is_group) q, dbq_store.keys_waiting_on(q.id, most) w
  WHERE q.ordering IS NOT NULL
$$;

-- The soonest `most`, for which it takes at most that many of each queue by the index.
CREATE OR REPLACE FUNCTION dbq.delayed_as(
  caller dbq_store.caller, target text, is_group boolean, among text[], of_job text, wanted_id bigint, wanted_dedup text, most bigint)
RETURNS SETOF dbq_store.delayed_state
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
BEGIN
  RETURN QUERY
  SELECT d.id, q.name, q.group_name, d.due_at, d.key, d.dedup, d.correlation_id, d.reply_to, d.sender, d.put_at, d.expires_at, d.job, d.record,
         d.body, coalesce(d.properties, '{}')
  FROM dbq_store.browsed_queues(caller, target, is_group) q, LATERAL (
    SELECT * FROM dbq_store.delayed WHERE queue_id = q.id AND (of_job IS NULL OR job = of_job) AND (wanted_id IS NULL OR id = wanted_id)
      AND (wanted_dedup IS NULL OR dedup = wanted_dedup) ORDER BY due_at, arrival LIMIT most) d
  WHERE among IS NULL OR q.name = ANY (among) ORDER BY d.due_at, d.id LIMIT most;
END $$;

-- The oldest `most`. Those of the table and those on a DEADQ are taken apart, so that the first come in the order of an index.
CREATE OR REPLACE FUNCTION dbq.dead_letters_as(
  caller dbq_store.caller, queues text[], queue_group text, of_job text, for_reason text, wanted_id bigint, words text, most bigint)
RETURNS SETOF dbq_store.any_dead_letter
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
  filter dbq_store.dead_filter := dbq_store.dead_letters_like(queues, queue_group, of_job, for_reason, wanted_id, words);
BEGIN
  filter.queues := dbq_store.narrowed(caller, filter.queues, 'browse');
  RETURN QUERY
  (SELECT * FROM dbq_store.any_dead_letter d WHERE held_on IS NULL AND dbq_store.is_chosen(d, filter) ORDER BY arrival LIMIT most)
  UNION ALL
  (SELECT * FROM dbq_store.any_dead_letter d WHERE held_on IS NOT NULL AND dbq_store.is_chosen(d, filter) ORDER BY arrival LIMIT most)
  LIMIT most;
END $$;

CREATE OR REPLACE FUNCTION dbq.dead_summary_as(
  caller dbq_store.caller, queues text[], queue_group text, of_job text, for_reason text, wanted_id bigint, words text)
RETURNS TABLE (queue text, reason text, count bigint, first_at timestamptz, last_at timestamptz)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  filter dbq_store.dead_filter := dbq_store.dead_letters_like(queues, queue_group, of_job, for_reason, wanted_id, words);
BEGIN
  filter.queues := dbq_store.narrowed(caller, filter.queues, 'browse');
  RETURN QUERY SELECT * FROM dbq_store.dead_summary(filter);
END $$;

-- What dbq_store.job_is_busy() says. It raises if there is such a job and the caller may not look at its target.
CREATE OR REPLACE FUNCTION dbq.job_is_busy_as(caller dbq_store.caller, job text, wanted text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  its_target text := (SELECT resolved_target FROM dbq_store.job WHERE name = job_is_busy_as.job);
BEGIN
  IF NOT dbq_store.is_owner(caller) THEN
    PERFORM dbq_store.demand_look(caller::text, true, name, false, wanted) FROM unnest(dbq_store.queues_of_job(its_target)) name;
    IF NOT FOUND THEN
      PERFORM dbq_store.own_queues(caller::text, wanted);
      RETURN NULL;
    END IF;
  END IF;
  RETURN dbq_store.job_is_busy(job);
END $$;

-- The latest `most` entries.
CREATE OR REPLACE FUNCTION dbq.history_as(
  caller dbq_store.caller, of_queue text, wanted_id bigint, wanted_dedup text, wanted_key text, of_job text, most bigint)
RETURNS TABLE (entry dbq_store.history_entry, reply bytea)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
  queues text[] := dbq_store.narrowed(caller, dbq_store.queue_names_of(of_queue, false), 'browse');
BEGIN
  RETURN QUERY
  SELECT ROW(h.*)::dbq_store.history_entry, dbq_store.reply_of(h.id, h.outcome) FROM (
    SELECT * FROM dbq_store.history_entry
    WHERE (wanted_id IS NULL OR id = wanted_id) AND (wanted_dedup IS NULL OR dedup = wanted_dedup) AND (wanted_key IS NULL OR key = wanted_key)
      AND (of_job IS NULL OR job = of_job) AND (queues IS NULL OR queue = ANY (queues))
    ORDER BY at DESC, id DESC LIMIT most) h;
END $$;

CREATE OR REPLACE FUNCTION dbq.keeps_history_as(caller dbq_store.caller, queue text) RETURNS boolean
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  SELECT EXISTS (SELECT FROM dbq_store.browsed_queues(caller, queue, false) WHERE history IS NOT NULL)
$$;

-- The periods that overlap the given one.
CREATE OR REPLACE FUNCTION dbq.figures_as(caller dbq_store.caller, target text, is_group boolean, since timestamptz, until timestamptz)
RETURNS SETOF dbq_store.figures
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
  queues text[] := dbq_store.narrowed(caller, dbq_store.queue_names_of(target, is_group), 'dsp');
BEGIN
  IF (SELECT of_resource_manager FROM dbq_store.manager) THEN
    PERFORM dbq_store.fail(${wrong_kind}, 'this is a resource manager''s database, and the figures are in the queue manager''s',
                           'Name that database. A role needs its +dsp there.');
  END IF;
  RETURN QUERY SELECT * FROM dbq_store.figures
  WHERE at > since - interval '15 min' AND at + span > since AND at < until AND (queues IS NULL OR queue = ANY (queues));
END $$;
