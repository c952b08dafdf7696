-- Putting to a group: which of its queues a message goes to.

-- Part of the stored format: a key must go to the same queue in every release.
CREATE OR REPLACE FUNCTION dbq_store.member_for_key(members integer[], key text) RETURNS integer STABLE LANGUAGE sql
RETURN members[1 + ('x' || encode(substr(sha256(convert_to(key, 'UTF8')), 1, 4), 'hex'))::bit(32)::bigint
                   % cardinality(members)];

-- A cluster queue's messages go in turn to the instances in `ways`. One with a key goes to that key's instance among them all,
-- reachable or not, so that it keeps its order. Only the keys of an instance with PUT(DISABLED) move.
CREATE OR REPLACE FUNCTION dbq_store.cluster_way(ways integer[], instances integer[], takers integer[], key text) RETURNS integer LANGUAGE sql
RETURN CASE WHEN key IS NULL OR takers IS NULL THEN ways[1 + nextval('dbq_store.cluster_turn') % cardinality(ways)]
            WHEN dbq_store.member_for_key(instances, key) = ANY (takers) THEN dbq_store.member_for_key(instances, key)
            ELSE dbq_store.member_for_key(takers, key) END;

-- The group, with its membership held fixed until the transaction ends.
CREATE OR REPLACE FUNCTION dbq_store.hold_group(queue_group text) RETURNS dbq_store.queue_group LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared(dbq_store.group_lock(), hashtext(queue_group));
  IF dbq_store.keeps_snapshot() THEN
    -- Raises 40001 if the members have changed since the snapshot. A row that nothing has touched needs no lock.
    PERFORM FROM dbq_store.queue_group WHERE name = hold_group.queue_group AND xmax <> 0 FOR SHARE;
  END IF;
  RETURN dbq_store.find_group(queue_group);
END $$;

-- The one queue that takes this transaction's keyless puts: any member that has room and is not inhibited.
CREATE OR REPLACE FUNCTION dbq_store.member_without_key(g dbq_store.queue_group, incoming integer)
RETURNS dbq_store.queue LANGUAGE plpgsql AS $$
DECLARE
  memo text := 'dbq.keyless_' || g.id;
  chosen integer := nullif(current_setting(memo, true), '');
  start integer := pg_current_xact_id()::text::bigint % cardinality(g.members);
  q dbq_store.queue;
  best dbq_store.queue;
BEGIN
  IF chosen = ANY (g.members) THEN
    SELECT * INTO q FROM dbq_store.queue WHERE id = chosen;
    RETURN q;
  END IF;
  FOREACH chosen IN ARRAY g.members[start + 1:] || g.members[:start] LOOP
    SELECT * INTO q FROM dbq_store.queue WHERE id = chosen;
    IF dbq_store.obstacle(q, incoming, 0) IS NULL THEN
      best := q;
      EXIT WHEN q.stop_reason IS NULL;
    ELSIF best.id IS NULL THEN
      best := q;
    END IF;
  END LOOP;
  PERFORM set_config(memo, best.id::text, true);
  RETURN best;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.member_for(g dbq_store.queue_group, key text) RETURNS dbq_store.queue LANGUAGE plpgsql AS $$
BEGIN
  IF key IS NULL THEN
    RETURN dbq_store.member_without_key(g, 1);
  END IF;
  RETURN (SELECT q FROM dbq_store.queue q WHERE q.id = dbq_store.member_for_key(g.members, key));
END $$;

CREATE OR REPLACE FUNCTION dbq_store.is_group(given text) RETURNS boolean STABLE LANGUAGE sql
RETURN EXISTS (SELECT FROM dbq_store.queue_group WHERE name = given AND members <> '{}');

CREATE OR REPLACE FUNCTION dbq.put_group_as(
  caller dbq_store.caller, queue_group text, body anycompatible, key text, dedup text, delay interval, expiry interval,
  reply_to text, correlation_id text, properties jsonb, due timestamptz)
RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  now timestamptz := clock_timestamp();
  g dbq_store.queue_group;
BEGIN
  IF NOT dbq_store.is_owner(caller) THEN
    PERFORM dbq_store.demand_put(caller::text, true, queue_group, reply_to);
  END IF;
  IF NOT dbq_store.is_usual_body_type(pg_typeof(body)) THEN
    PERFORM dbq_store.check_body_type(pg_typeof(body));
  END IF;
  IF due IS NOT NULL THEN
    delay := dbq_store.delay_until(due, delay, now);
  END IF;
  g := dbq_store.hold_group(queue_group);
  RETURN dbq_store.put_one(dbq_store.member_for(g, key), g, dbq_store.new_content(
    dbq_store.bytes(body), now, now + expiry, key, dedup, correlation_id, reply_to, group_id => g.id,
    properties => dbq_store.with_trace_context(properties)), delay);
END $$;

CREATE OR REPLACE FUNCTION dbq.put_group(
  queue_group text, body anycompatible, key text DEFAULT NULL, dedup text DEFAULT NULL, delay interval DEFAULT NULL,
  expiry interval DEFAULT NULL, reply_to text DEFAULT NULL, correlation_id text DEFAULT NULL, properties jsonb DEFAULT NULL,
  due timestamptz DEFAULT NULL)
RETURNS bigint LANGUAGE sql AS $$
  SELECT dbq.put_group_as(current_user COLLATE pg_catalog."default", queue_group, body, key, dedup, delay, expiry, reply_to, correlation_id, properties, due)
$$;

-- One chunk of a file. Its arguments are those of new_batch(). A keyless file for a group must stay on the queue that took
-- its first chunk, so that queue is returned and comes back beside the group.
CREATE OR REPLACE FUNCTION dbq_store.put_chunk(
  INOUT queue text, queue_group text, delay interval, common dbq_store.content, bodies bytea[], keys text[], dedups text[],
  correlation_ids text[], envelopes bytea[], properties bytea[] DEFAULT NULL, labels bytea[] DEFAULT NULL,
  due timestamptz DEFAULT NULL, OUT accepted integer)
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  g dbq_store.queue_group;
  q dbq_store.queue;
BEGIN
  IF due IS NOT NULL THEN
    delay := dbq_store.delay_until(due, delay, common.put_at);
  END IF;
  IF queue_group IS NOT NULL THEN
    g := dbq_store.hold_group(queue_group);
    common.group_id := g.id;
  END IF;
  IF queue IS NOT NULL AND (queue_group IS NULL OR keys IS NULL) THEN
    q := dbq_store.resolve_or_fail(queue);
  ELSIF keys IS NULL THEN
    q := dbq_store.member_without_key(g, cardinality(bodies));
    queue := q.name;
  END IF;
  accepted := (dbq_store.put_batch(q, g, dbq_store.new_batch(common, bodies, keys, dedups, correlation_ids, envelopes, properties, labels),
                                   delay)).accepted;
  IF common.job_id IS NOT NULL THEN
    PERFORM dbq_store.advance_job(common.job_id, common.record, cardinality(bodies), accepted, queue);
  END IF;
END $$;
