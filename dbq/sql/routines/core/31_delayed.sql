-- Delayed messages: how they are shown and cancelled.

CREATE OR REPLACE VIEW dbq_store.delayed_state AS
SELECT d.id, q.name AS queue, q.group_name AS "group", d.due_at, d.key, d.dedup, d.correlation_id, d.reply_to, d.sender, d.put_at,
       d.expires_at, d.job, d.record, d.body, coalesce(d.properties, '{}') AS properties
FROM dbq_store.delayed d JOIN dbq_store.queue q ON q.id = d.queue_id;

-- Removes those of the messages that are still delayed, as `cancelled` or `purged`, and tells whoever follows them. The row's
-- lock decides between this and a move to the queue. Returns how many there were.
CREATE OR REPLACE FUNCTION dbq_store.discard_delayed(ids bigint[], how text, note text DEFAULT NULL) RETURNS bigint LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  now timestamptz := clock_timestamp();
  records dbq_store.job_record[];
BEGIN
  ids := ARRAY(SELECT id FROM dbq_store.delayed WHERE id = ANY (ids) FOR UPDATE);
  IF ids = '{}' THEN
    RETURN 0;
  END IF;
  INSERT INTO dbq_store.history
  SELECT h.* FROM dbq_store.delayed d JOIN dbq_store.queue q ON q.id = d.queue_id, dbq_store.history_row(q, d, NULL, 0, how, note, now) h
  WHERE d.id = ANY (ids);
  PERFORM dbq_store.reply_with_error(d::dbq_store.content, 'failed', format('the request was %s before it was served', how), d.queue_id)
  FROM dbq_store.delayed d WHERE d.id = ANY (ids) AND d.call IS NOT NULL;
  PERFORM dbq_store.release_id(q, d) FROM dbq_store.delayed d JOIN dbq_store.queue q ON q.id = d.queue_id
  WHERE how = 'cancelled' AND d.id = ANY (ids) AND d.dedup IS NOT NULL;
  PERFORM dbq_store.count_delayed(queue_id, -count(*)) FROM dbq_store.delayed WHERE id = ANY (ids) GROUP BY queue_id;
  WITH gone AS (DELETE FROM dbq_store.delayed d WHERE id = ANY (ids) RETURNING dbq_store.job_record(d, NULL) AS r)
  SELECT array_agg(r) INTO records FROM gone WHERE (r).job_id IS NOT NULL;
  PERFORM dbq_store.tell_jobs(records, how);
  RETURN cardinality(ids);
END $$;

CREATE OR REPLACE FUNCTION dbq_store.cancel_by_command(id bigint, queue text, who text, why text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  cancelled bigint := dbq_store.discard_delayed(ARRAY[id], 'cancelled', dbq_store.by_whom(who, why));
BEGIN
  PERFORM dbq_store.add_to_audit(who, queue, 'cancel id ' || id, why) WHERE cancelled > 0;
  RETURN cancelled;
END $$;

-- The delayed messages of a queue or a group with that id or that dedup id. A channel's user has dedup ids of its own, which
-- count only for the role of its name.
CREATE OR REPLACE FUNCTION dbq_store.find_delayed(target text, wanted_dedup text, wanted_id bigint, role text)
RETURNS TABLE (id bigint, is_own boolean) LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  q dbq_store.queue := dbq_store.base_queue(target);
BEGIN
  IF num_nonnulls(wanted_dedup, wanted_id) <> 1 THEN
    PERFORM dbq_store.fail(${bad_argument}, 'a message is cancelled by either its dedup id or its id');
  ELSIF q.id IS NULL AND NOT dbq_store.is_group(target) THEN
    PERFORM dbq_store.resolve_or_fail(target);
  END IF;
  RETURN QUERY
  SELECT d.id, d.sender = role OR d.sender = session_user AND d.envelope IS NULL
  FROM (SELECT * FROM dbq_store.delayed WHERE dedup = wanted_dedup AND (envelope IS NULL OR sender = role)
        UNION ALL SELECT * FROM dbq_store.delayed by_id WHERE by_id.id = wanted_id OFFSET 0) d
  WHERE CASE WHEN q.header IS NOT NULL THEN d.header ->> 'to' = q.header ->> 'to'
             ELSE d.queue_id = q.id OR target = (SELECT t.group_name FROM dbq_store.queue t WHERE t.id = d.queue_id) END;
END $$;

-- Whoever may put may take back what its own login has put. Another's message needs the authority to get it.
CREATE OR REPLACE FUNCTION dbq.cancel_as(caller dbq_store.caller, queue_or_group text, dedup text, id bigint) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  role text := caller::text;
  target text := queue_or_group;
  guard record := dbq_store.guard_of(target);
  may_take_any boolean := dbq_store.is_owner(caller) OR dbq_store.may(role, true, guard.family, guard.name, 'get');
  ids bigint[];
  all_are_own boolean;
BEGIN
  IF may_take_any IS NOT TRUE THEN
    PERFORM dbq_store.demand(role, true, guard.family, guard.name, 'put');
  END IF;
  SELECT array_agg(d.id), bool_and(d.is_own) INTO ids, all_are_own
  FROM dbq_store.find_delayed(target, dedup, cancel_as.id, role) d;
  IF may_take_any IS NOT TRUE AND NOT all_are_own THEN
    PERFORM dbq_store.demand(role, true, guard.family, guard.name, 'get');
  END IF;
  RETURN dbq_store.discard_delayed(ids, 'cancelled', dbq_store.by_whom(role, NULL)) > 0;
END $$;

CREATE OR REPLACE FUNCTION dbq.cancel(queue_or_group text, dedup text DEFAULT NULL, id bigint DEFAULT NULL) RETURNS boolean
LANGUAGE sql AS $$
  SELECT dbq.cancel_as(current_user COLLATE pg_catalog."default", queue_or_group, dedup, id)
$$;
