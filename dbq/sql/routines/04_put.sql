-- Putting. Every way onto a queue looks for an obstacle, becomes a writer, and then draws its numbers.

-- The SQLSTATE with which the queue would refuse these messages, or NULL.
CREATE OR REPLACE FUNCTION dbq_store.obstacle(q dbq_store.queue, incoming integer, longest integer) RETURNS text
LANGUAGE sql RETURN CASE
  WHEN q.id IS NULL OR q.retired THEN 'TP001'
  WHEN q.transmits AND q.header IS NULL THEN 'TP011'
  WHEN longest > least(q.longest, dbq_store.longest_body()) THEN 'TP004'
  WHEN q.inhibit_reason IS NOT NULL THEN 'TP003'
  WHEN q.capacity IS NOT NULL AND incoming > 0 AND NOT dbq_store.has_room(q, incoming) THEN 'TP002' END;

CREATE OR REPLACE FUNCTION dbq_store.describe_obstacle(code text, q dbq_store.queue, longest integer) RETURNS text
STABLE LANGUAGE sql RETURN CASE code
  WHEN 'TP001' THEN CASE WHEN q.id IS NULL THEN 'the queue does not exist'
                         WHEN q.by_mqsc THEN format('queue %s has been deleted', q.name)
                         ELSE format('queue %s is no longer in the definitions', q.name) END
  WHEN 'TP002' THEN format('queue %s is full: it may hold %s messages', q.name, q.capacity)
  WHEN 'TP003' THEN format('queue %s is write-inhibited: %s', q.name, q.inhibit_reason)
  WHEN 'TP011' THEN format('%s is a transmission queue, and a message on it needs a destination', q.name)
  WHEN 'TP004' THEN format('a message of %s bytes is too long for queue %s: the limit is %s',
                           longest, q.name, least(q.longest, dbq_store.longest_body())) END;

-- A put that may not notify leaves word for the monitors' sweep.
CREATE OR REPLACE FUNCTION dbq_store.wake_reader(queue_id integer) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN CASE WHEN current_setting('dbq.notify', true) IS DISTINCT FROM 'off' AND dbq_store.notify('dbq_put', queue_id::text)
              THEN true ELSE nextval('dbq_store.silent_puts') > 0 END;
END $$;

-- Makes the transaction one that readers will wait for and hear of. It must precede nextval.
CREATE OR REPLACE FUNCTION dbq_store.become_writer(queue_id integer) RETURNS boolean LANGUAGE sql
-- The scan floor relies on a writer having its xid before it has a number.
RETURN pg_current_xact_id() IS NOT NULL
  -- Holding the sleep flag shared keeps the reader awake until this transaction ends.
  AND (pg_try_advisory_xact_lock_shared(dbq_store.sleep_lock(), dbq_store.sleep_slot(queue_id))
       OR dbq_store.wake_reader(queue_id));

CREATE OR REPLACE FUNCTION dbq_store.admit(q dbq_store.queue, incoming integer, longest integer) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  code text := dbq_store.obstacle(q, incoming, longest);
BEGIN
  IF code IS NOT NULL THEN
    PERFORM dbq_store.fail(code, dbq_store.describe_obstacle(code, q, longest), CASE code
      WHEN 'TP001' THEN CASE WHEN q.by_mqsc THEN 'Define it again.' ELSE 'Define it again and run tpmon apply.' END
      WHEN 'TP002' THEN format('Put again when it has drained; eedbqls -q %s shows whether it is moving.', q.name)
      WHEN 'TP003' THEN CASE WHEN q.inhibit_reason LIKE '% has PUT(DISABLED)' THEN 'Put again once that is PUT(ENABLED).'
                             ELSE format('Put again after eedbqinhibit -q %s -s off.', q.name) END
      WHEN 'TP011' THEN 'Put to a remote queue, or to QUEUE@QMGR.'
      WHEN 'TP004' THEN 'Store the data in a table and put its key.' END);
  END IF;
  IF q.inhibit_on_fault AND current_setting('dbq.report_puts', true) = 'on' THEN
    -- Should the write fail, nothing else would tell the monitor which queue a service was putting to.
    RAISE INFO USING ERRCODE = 'TP200', MESSAGE = q.name;
  END IF;
  RETURN dbq_store.snapshot_is_current() AND dbq_store.become_writer(q.id);
END $$;

-- The lengths are in bytes. Raises unless the options are sound.
CREATE OR REPLACE FUNCTION dbq_store.check_options(
  null_body boolean, key_length integer, dedup_length integer, correlation_id text, reply_to text,
  delay interval, expiry interval) RETURNS boolean LANGUAGE sql
RETURN CASE
  WHEN null_body THEN dbq_store.fail('TP007', 'a message body is NULL')
  WHEN greatest(key_length, dedup_length, octet_length(correlation_id)) > 1024
    THEN dbq_store.fail('TP007', 'a key, dedup id or correlation id is longer than 1024 bytes')
  WHEN delay < interval '0' THEN dbq_store.fail('TP007', 'the delay is negative')
  WHEN expiry <= coalesce(delay, interval '0')
    THEN dbq_store.fail('TP007', 'the message would expire before it could be read', 'Expiry counts from the put.')
  WHEN reply_to IS NOT NULL THEN (dbq_store.reach(reply_to)).id IS NOT NULL
  ELSE true END;

-- The places of the messages that are not duplicates. Ids are claimed in sorted order, so that two batches that share
-- some cannot deadlock.
CREATE OR REPLACE FUNCTION dbq_store.claim_ids(its_scope integer, its_sender text, dedups text[], now timestamptz, kept interval)
RETURNS int8multirange LANGUAGE plpgsql AS $$
DECLARE
  places bigint[];
BEGIN
  WITH given AS (SELECT * FROM unnest(dedups) WITH ORDINALITY each(dedup, place)),
  claimed AS (
    INSERT INTO dbq_store.dedup AS d
    SELECT DISTINCT its_scope, dedup COLLATE "C", now + kept, its_sender FROM given WHERE dedup IS NOT NULL ORDER BY 2
    ON CONFLICT (scope, dedup, sender) DO UPDATE SET expires_at = excluded.expires_at WHERE d.expires_at <= now
    RETURNING d.dedup),
  -- Grouped rather than joined: the planner cannot know these sizes, and a nested loop would be quadratic.
  fresh AS (
    SELECT min(place) AS place FROM (SELECT dedup COLLATE "C", place FROM given WHERE dedup IS NOT NULL
                                     UNION ALL SELECT dedup, NULL FROM claimed) both_sides
    GROUP BY dedup HAVING bool_or(place IS NULL)
    UNION ALL SELECT place FROM given WHERE dedup IS NULL)
  SELECT array_agg(place) INTO places FROM fresh;
  RETURN dbq_store.to_ranges(places);
END $$;

-- Sorts parallel arrays by the queue that each place is for, keeping their order.
CREATE OR REPLACE FUNCTION dbq_store.share_out(integer[], bytea[], text[], text[], bigint[], bytea[], text[], header jsonb)
RETURNS TABLE (q dbq_store.queue, bodies bytea[], keys text[], dedups text[], records bigint[], envelopes bytea[],
               correlation_ids text[]) STABLE LANGUAGE sql AS $$
  SELECT (SELECT jsonb_populate_record(t, jsonb_build_object('header', $8)) FROM dbq_store.queue t WHERE t.id = queue_id),
         array_agg(body ORDER BY place), array_agg(key ORDER BY place), array_agg(dedup ORDER BY place),
         array_agg(record ORDER BY place), array_agg(envelope ORDER BY place), array_agg(own_id ORDER BY place)
  FROM unnest($1, $2, $3, $4, $5, $6, $7) WITH ORDINALITY each(queue_id, body, key, dedup, record, envelope, own_id, place)
  GROUP BY queue_id ORDER BY queue_id
$$;

-- Puts the bodies on one queue, in order. Every other array, where given, runs parallel to them.
-- The sender, the envelopes and the correlation ids are a channel's.
CREATE OR REPLACE FUNCTION dbq_store.put_batch(
  q dbq_store.queue, dedup_scope integer, bodies bytea[], keys text[], dedups text[], delay interval, expiry interval,
  reply_to text, correlation_id text, job_id integer, job text, records bigint[],
  channel_user text DEFAULT NULL, envelopes bytea[] DEFAULT NULL, correlation_ids text[] DEFAULT NULL,
  OUT accepted integer, OUT last_seq bigint) LANGUAGE plpgsql
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  put_at timestamptz := clock_timestamp();
  longest integer;
  sound boolean;
  -- Remote queues share transmission queues, so an id is scoped to its destination.
  dedup_sender text := concat(channel_user, ' to ' || (q.header ->> 'to'));
  part record;
  ways integer[];
  fresh int8multirange;
BEGIN
  IF q.header ? 'spread' AND q.inhibit_reason IS NULL THEN
    ways := coalesce(dbq_store.cluster_ways(q.header ->> 'to'), ARRAY[q.id]);
    accepted := 0;
    FOR part IN
      SELECT * FROM dbq_store.share_out(ARRAY(
        SELECT dbq_store.cluster_way(ways, key) FROM unnest(bodies, keys) each(body, key)),
        bodies, keys, dedups, records, envelopes, correlation_ids, q.header - 'spread')
    LOOP
      SELECT put_batch.accepted + put.accepted, put.last_seq INTO accepted, last_seq
      FROM dbq_store.put_batch(part.q, 0, part.bodies, part.keys, part.dedups, delay, expiry, reply_to, correlation_id,
                               job_id, job, part.records, channel_user, part.envelopes, part.correlation_ids) put;
    END LOOP;
    RETURN;
  ELSIF q.transmits THEN
    dedup_scope := 0;
  END IF;

  SELECT max(octet_length(body)),
         dbq_store.check_options(bool_or(body IS NULL), max(octet_length(key)), max(octet_length(dedup)),
                                 coalesce(correlation_id, (SELECT id FROM unnest(correlation_ids) id
                                                           WHERE octet_length(id) > 1024 LIMIT 1)), reply_to, delay, expiry)
  INTO longest, sound FROM (SELECT unnest(bodies), unnest(keys), unnest(dedups)) each(body, key, dedup);

  IF cardinality(array_remove(dedups, NULL)) > 0 THEN
    fresh := dbq_store.claim_ids(dedup_scope, dedup_sender, dedups, put_at, q.dedup_window);
    SELECT array_agg(body), array_agg(key), array_agg(dedup), array_agg(record), array_agg(envelope), array_agg(own_id)
    INTO bodies, keys, dedups, records, envelopes, correlation_ids
    FROM unnest(bodies, keys, dedups, records, envelopes, correlation_ids)
         WITH ORDINALITY each(body, key, dedup, record, envelope, own_id, place)
    WHERE fresh @> place;
  END IF;

  accepted := coalesce(cardinality(bodies), 0);
  sound := dbq_store.admit(q, accepted, longest);
  IF accepted = 0 THEN
    RETURN;
  ELSIF delay > interval '0' THEN
    INSERT INTO dbq_store.delayed (queue_id, due_at, put_at, expires_at, reply_to, correlation_id, job_id, job,
                                   header, body, key, dedup, record)
    SELECT q.id, put_at + delay, put_at, put_at + expiry, reply_to, correlation_id, job_id, job, q.header,
           unnest(bodies), unnest(keys), unnest(dedups), unnest(records);
    last_seq := 0;
  ELSE
    INSERT INTO dbq_store.message (queue_id, seq, put_at, expires_at, reply_to, job_id, job, sender,
                                   correlation_id, body, key, dedup, record, envelope, header)
    SELECT q.id, nextval(q.sequence), put_at, put_at + expiry, reply_to, job_id, job, coalesce(channel_user, session_user::text),
           coalesce(own_id, correlation_id), body, key, dedup, record, envelope, q.header
    FROM (SELECT unnest(bodies), unnest(keys), unnest(dedups), unnest(records), unnest(envelopes), unnest(correlation_ids))
         each(body, key, dedup, record, envelope, own_id);
    last_seq := currval(q.sequence);
  END IF;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.put_one(
  q dbq_store.queue, dedup_scope integer, body bytea, key text, dedup text, delay interval, expiry interval,
  reply_to text, correlation_id text, channel_user text DEFAULT NULL, envelope bytea DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
  seq bigint;
BEGIN
  IF dedup IS NOT NULL OR delay IS NOT NULL OR q.header ? 'spread' THEN
    RETURN (dbq_store.put_batch(q, dedup_scope, ARRAY[body], ARRAY[key], ARRAY[dedup], delay, expiry, reply_to,
                                correlation_id, NULL, NULL, NULL, channel_user, ARRAY[envelope])).last_seq;
  END IF;
  IF dbq_store.check_options(body IS NULL, octet_length(key), NULL, correlation_id, reply_to, NULL, expiry)
     AND dbq_store.admit(q, 1, octet_length(body)) THEN
    seq := nextval(q.sequence);
    INSERT INTO dbq_store.message (queue_id, seq, put_at, expires_at, reply_to, correlation_id, body, key, sender, envelope, header)
    VALUES (q.id, seq, clock_timestamp(), clock_timestamp() + expiry, reply_to, correlation_id, body, key,
            coalesce(channel_user, session_user::text), envelope, q.header);
  END IF;
  RETURN seq;
END $$;

-- Each function of the interface runs as its caller, and only passes that role on to one that runs as the owner.
CREATE OR REPLACE FUNCTION dbq.put_as(
  caller dbq_store.caller, queue text, body anycompatible, key text, dedup text, delay interval, expiry interval,
  reply_to text, correlation_id text)
RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  q dbq_store.queue;
  drawn bigint;
BEGIN
  -- A plain put that meets no obstacle is one statement, since each call and expression here shows in the rate.
  IF dbq_store.is_body_type(pg_typeof(body))
     AND (dbq_store.is_owner(caller) OR dbq_store.demand_put(caller::text COLLATE "default", true, queue, reply_to))
     AND num_nonnulls(key, dedup, delay, expiry, reply_to, correlation_id) = 0
     AND current_setting('transaction_isolation') = 'read committed' THEN
    INSERT INTO dbq_store.message (queue_id, seq, put_at, body)
    SELECT t.id, nextval(t.sequence), clock_timestamp(), dbq_store.bytes(body) FROM dbq_store.queue t
    WHERE CASE WHEN t.retired OR t.inhibit_on_fault OR t.inhibit_reason IS NOT NULL OR t.capacity IS NOT NULL
                    OR t.transmits THEN false
               WHEN octet_length(dbq_store.bytes(body)) <= least(t.longest, dbq_store.longest_body())
                 THEN dbq_store.become_writer(t.id) END
      AND t.name = queue
    RETURNING seq INTO drawn;
    IF FOUND THEN
      RETURN drawn;
    END IF;
  END IF;
  q := dbq_store.reach(queue);
  RETURN dbq_store.put_one(q, q.id, dbq_store.bytes(body), key, dedup, delay, expiry, reply_to, correlation_id);
END $$;

CREATE OR REPLACE FUNCTION dbq.put(
  queue text, body anycompatible, key text DEFAULT NULL, dedup text DEFAULT NULL, delay interval DEFAULT NULL,
  expiry interval DEFAULT NULL, reply_to text DEFAULT NULL, correlation_id text DEFAULT NULL) RETURNS bigint LANGUAGE sql AS $$
  SELECT dbq.put_as(current_user, queue, body, key, dedup, delay, expiry, reply_to, correlation_id)
$$;

CREATE OR REPLACE FUNCTION dbq.put_many_as(
  caller dbq_store.caller, queue text, bodies anycompatiblearray, keys text[], dedups text[], delay interval, expiry interval,
  reply_to text, correlation_id text)
RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  sound boolean := dbq_store.is_body_type(pg_typeof(bodies[1]))
    AND (dbq_store.is_owner(caller) OR dbq_store.demand_put(caller::text COLLATE "default", true, queue, reply_to));
  q dbq_store.queue := dbq_store.reach(queue);
BEGIN
  IF cardinality(keys) <> coalesce(cardinality(bodies), 0)
     OR cardinality(dedups) <> coalesce(cardinality(bodies), 0) THEN
    PERFORM dbq_store.fail('TP007', 'keys and dedups must have one element for each body');
  END IF;
  RETURN (dbq_store.put_batch(q, q.id, ARRAY(SELECT dbq_store.bytes(unnest(bodies))), keys, dedups, delay, expiry,
                              reply_to, correlation_id, NULL, NULL, NULL)).accepted;
END $$;

CREATE OR REPLACE FUNCTION dbq.put_many(
  queue text, bodies anycompatiblearray, keys text[] DEFAULT NULL, dedups text[] DEFAULT NULL,
  delay interval DEFAULT NULL, expiry interval DEFAULT NULL, reply_to text DEFAULT NULL,
  correlation_id text DEFAULT NULL) RETURNS integer LANGUAGE sql AS $$
  SELECT dbq.put_many_as(current_user, queue, bodies, keys, dedups, delay, expiry, reply_to, correlation_id)
$$;
