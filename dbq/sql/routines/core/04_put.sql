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

CREATE OR REPLACE FUNCTION dbq_store.remedy_for_obstacle(code text, q dbq_store.queue) RETURNS text
STABLE LANGUAGE sql RETURN CASE code
  WHEN 'TP001' THEN CASE WHEN q.by_mqsc THEN 'Define it again.' ELSE 'Define it again and run tpmon apply.' END
  WHEN 'TP002' THEN format('Put again when it has drained; eedbqls -q %s shows whether it is moving.', q.name)
  WHEN 'TP003' THEN CASE WHEN q.inhibit_reason LIKE '% has PUT(DISABLED)' THEN 'Put again once that is PUT(ENABLED).'
                         ELSE format('Put again after eedbqinhibit -q %s -s off.', q.name) END
  WHEN 'TP011' THEN 'Put to a remote queue, or to QUEUE@QMGR.'
  WHEN 'TP004' THEN 'Store the data in a table and put its key.' END;

-- Makes the transaction one that readers will wait for and hear of. It must precede nextval.
CREATE OR REPLACE FUNCTION dbq_store.become_writer(queue_id integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF NOT dbq_store.is_caught_up() THEN
    PERFORM dbq_store.catch_up_queue(queue_id);
  END IF;
  -- The scan floor relies on a writer having its xid before it has a number.
  IF pg_current_xact_id_if_assigned() IS NULL THEN
    PERFORM pg_current_xact_id();
  END IF;
  -- Holding the sleep flag shared keeps the reader awake until this transaction ends.
  IF pg_try_advisory_xact_lock_shared(dbq_store.sleep_lock(), dbq_store.sleep_slot(queue_id)) THEN
    RETURN;
  ELSIF current_setting('dbq.notify', true) IS DISTINCT FROM 'off' AND dbq_store.may_notify() THEN
    PERFORM pg_notify('dbq_put', queue_id::text);
  ELSE
    -- Word for the monitors' sweep.
    PERFORM nextval('dbq_store.silent_puts');
  END IF;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.admit(q dbq_store.queue, incoming integer, longest integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  code text := dbq_store.obstacle(q, incoming, longest);
BEGIN
  IF code IS NOT NULL THEN
    PERFORM dbq_store.fail(code, dbq_store.describe_obstacle(code, q, longest), dbq_store.remedy_for_obstacle(code, q));
  END IF;
  IF dbq_store.keeps_snapshot() THEN
    PERFORM dbq_store.check_snapshot();
  END IF;
  PERFORM dbq_store.become_writer(q.id);
END $$;

-- Should a write fail, nothing else would tell the monitor which queue a service was putting to. An empty name ends it.
CREATE OR REPLACE FUNCTION dbq_store.report_write(queue text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('dbq.report_puts', true) = 'on' THEN
    RAISE INFO USING ERRCODE = 'TP200', MESSAGE = queue;
  END IF;
END $$;

-- tpmon's programs speak UTF-8, and a database in another encoding can hold text that has no such form.
CREATE OR REPLACE FUNCTION dbq_store.check_readable(texts text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM convert_to(unnest(texts), 'UTF8');
END $$;

-- Raises unless the options are sound. `longest_id` is the bytes of the longest key, dedup id or correlation id.
CREATE OR REPLACE FUNCTION dbq_store.check_options(
  null_body boolean, longest_id integer, reply_to text, delay interval, expiry interval) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF null_body THEN
    PERFORM dbq_store.fail('TP007', 'a message body is NULL');
  ELSIF longest_id > 1024 THEN
    PERFORM dbq_store.fail('TP007', 'a key, dedup id or correlation id is longer than 1024 bytes');
  ELSIF delay < interval '0' THEN
    PERFORM dbq_store.fail('TP007', 'the delay is negative');
  ELSIF expiry <= coalesce(delay, interval '0') THEN
    PERFORM dbq_store.fail('TP007', 'the message would expire before it could be read', 'Expiry counts from the put.');
  ELSIF reply_to IS NOT NULL THEN
    PERFORM dbq_store.reach(reply_to);
  END IF;
END $$;

-- Sorts parallel arrays by the queue that each place is for, keeping their order.
CREATE OR REPLACE FUNCTION dbq_store.share_out(integer[], bytea[], text[], text[], bigint[], bytea[], text[], header jsonb)
RETURNS TABLE (q dbq_store.queue, longest integer, bodies bytea[], keys text[], dedups text[], records bigint[],
               envelopes bytea[], correlation_ids text[]) STABLE LANGUAGE sql AS $$
  SELECT (SELECT jsonb_populate_record(t, jsonb_build_object('header', $8)) FROM dbq_store.queue t WHERE t.id = queue_id),
         max(octet_length(body)), array_agg(body ORDER BY place), array_agg(key ORDER BY place), array_agg(dedup ORDER BY place),
         array_agg(record ORDER BY place), array_agg(envelope ORDER BY place), array_agg(own_id ORDER BY place)
  FROM unnest($1, $2, $3, $4, $5, $6, $7) WITH ORDINALITY each(queue_id, body, key, dedup, record, envelope, own_id, place)
  GROUP BY queue_id ORDER BY queue_id
$$;

-- Stores the bodies on one queue, in order. Every other array, where given, runs parallel to them. Returns the last one's
-- number, or 0 if they are delayed.
CREATE OR REPLACE FUNCTION dbq_store.store_batch(
  q dbq_store.queue, group_id integer, longest integer, bodies bytea[], keys text[], dedups text[], put_at timestamptz,
  delay interval, expiry interval, reply_to text, correlation_id text, job_id integer, job text, records bigint[],
  channel_user text, envelopes bytea[], correlation_ids text[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  last_seq bigint := 0;
BEGIN
  PERFORM dbq_store.admit(q, coalesce(cardinality(bodies), 0), longest);
  IF coalesce(cardinality(bodies), 0) = 0 THEN
    RETURN NULL;
  ELSIF q.inhibit_on_fault THEN
    PERFORM dbq_store.report_write(q.name);
  END IF;
  IF q.forward_to IS NOT NULL AND cardinality(array_remove(dedups, NULL)) > 0 THEN
    -- The queue's home claims the ids again, since other puts go straight there.
    q.header := jsonb_build_object('claim', jsonb_build_object('user', channel_user, 'role', dbq_store.acting_role()));
  END IF;
  IF delay > interval '0' THEN
    INSERT INTO dbq_store.delayed (queue_id, group_id, due_at, put_at, expires_at, reply_to, correlation_id, job_id, job,
                                   header, body, key, dedup, record)
    SELECT q.id, group_id, put_at + delay, put_at, put_at + expiry, reply_to, correlation_id, job_id, job, q.header,
           unnest(bodies), unnest(keys), unnest(dedups), unnest(records);
  ELSE
    INSERT INTO dbq_store.message (queue_id, group_id, seq, put_at, expires_at, reply_to, job_id, job, sender,
                                   correlation_id, body, key, dedup, record, envelope, header)
    SELECT q.id, group_id, nextval(q.sequence), put_at, put_at + expiry, reply_to, job_id, job,
           coalesce(channel_user, session_user::text), coalesce(own_id, correlation_id), body, key, dedup, record, envelope, q.header
    FROM (SELECT unnest(bodies), unnest(keys), unnest(dedups), unnest(records), unnest(envelopes), unnest(correlation_ids))
         each(body, key, dedup, record, envelope, own_id);
    last_seq := currval(q.sequence);
  END IF;
  IF q.inhibit_on_fault THEN
    PERFORM dbq_store.report_write('');
  END IF;
  RETURN last_seq;
END $$;

-- Puts the bodies that are not duplicates. They go on `q`, or if that is NULL on the queues of `g` that their keys choose.
-- The ids are claimed before the bodies are shared out, so that the first of two wins whichever queues they are for.
-- The user, the envelopes and the correlation ids are a channel's.
CREATE OR REPLACE FUNCTION dbq_store.put_batch(
  q dbq_store.queue, g dbq_store.queue_group, bodies bytea[], keys text[], dedups text[], delay interval, expiry interval,
  reply_to text, correlation_id text, job_id integer, job text, records bigint[],
  channel_user text DEFAULT NULL, envelopes bytea[] DEFAULT NULL, correlation_ids text[] DEFAULT NULL,
  OUT accepted integer, OUT last_seq bigint) LANGUAGE plpgsql
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  put_at timestamptz := clock_timestamp();
  longest integer;
  null_body boolean;
  longest_id integer;
  fresh int8multirange;
  places integer[];
  part record;
BEGIN
  SELECT max(octet_length(body)), bool_or(body IS NULL),
         max(greatest(octet_length(key), octet_length(dedup), octet_length(coalesce(own_id, correlation_id))))
  INTO longest, null_body, longest_id
  FROM (SELECT unnest(bodies), unnest(keys), unnest(dedups), unnest(correlation_ids)) each(body, key, dedup, own_id);
  PERFORM dbq_store.check_options(null_body, longest_id, reply_to, delay, expiry);
  IF getdatabaseencoding() <> 'UTF8' THEN
    PERFORM dbq_store.check_readable(ARRAY[correlation_id] || keys || dedups);
  END IF;

  IF cardinality(array_remove(dedups, NULL)) > 0 THEN
    fresh := dbq_store.claim_for_queue(q, g, channel_user, dbq_store.acting_role(), dedups);
    SELECT array_agg(body), array_agg(key), array_agg(dedup), array_agg(record), array_agg(envelope), array_agg(own_id)
    INTO bodies, keys, dedups, records, envelopes, correlation_ids
    FROM unnest(bodies, keys, dedups, records, envelopes, correlation_ids)
         WITH ORDINALITY each(body, key, dedup, record, envelope, own_id, place)
    WHERE fresh @> place;
  END IF;
  accepted := coalesce(cardinality(bodies), 0);

  IF q.id IS NULL THEN
    places := ARRAY(SELECT dbq_store.member_for_key(g.members, unnest(keys)));
  ELSIF q.header ? 'spread' AND q.inhibit_reason IS NULL THEN
    places := coalesce(dbq_store.cluster_ways(q.header ->> 'to'), ARRAY[q.id]);
    places := ARRAY(SELECT dbq_store.cluster_way(places, key) FROM unnest(bodies, keys) each(body, key));
  ELSE
    last_seq := dbq_store.store_batch(q, g.id, longest, bodies, keys, dedups, put_at, delay, expiry, reply_to, correlation_id,
                                      job_id, job, records, channel_user, envelopes, correlation_ids);
    RETURN;
  END IF;
  FOR part IN
    SELECT * FROM dbq_store.share_out(places, bodies, keys, dedups, records, envelopes, correlation_ids, q.header - 'spread')
  LOOP
    last_seq := dbq_store.store_batch(part.q, g.id, part.longest, part.bodies, part.keys, part.dedups, put_at, delay, expiry,
                                      reply_to, correlation_id, job_id, job, part.records, channel_user, part.envelopes,
                                      part.correlation_ids);
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.put_one(
  q dbq_store.queue, g dbq_store.queue_group, body bytea, key text, dedup text, delay interval, expiry interval,
  reply_to text, correlation_id text, channel_user text DEFAULT NULL, envelope bytea DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
  seq bigint;
BEGIN
  IF dedup IS NOT NULL OR delay IS NOT NULL OR q.header ? 'spread' OR q.inhibit_on_fault OR getdatabaseencoding() <> 'UTF8' THEN
    RETURN (dbq_store.put_batch(q, g, ARRAY[body], ARRAY[key], ARRAY[dedup], delay, expiry, reply_to,
                                correlation_id, NULL, NULL, NULL, channel_user, ARRAY[envelope])).last_seq;
  END IF;
  PERFORM dbq_store.check_options(body IS NULL, greatest(octet_length(key), octet_length(correlation_id)), reply_to, NULL, expiry);
  PERFORM dbq_store.admit(q, 1, octet_length(body));
  seq := nextval(q.sequence);
  INSERT INTO dbq_store.message (queue_id, group_id, seq, put_at, expires_at, reply_to, correlation_id, body, key, sender,
                                 envelope, header)
  VALUES (q.id, g.id, seq, clock_timestamp(), clock_timestamp() + expiry, reply_to, correlation_id, body, key,
          coalesce(channel_user, session_user::text), envelope, q.header);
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
  bytes bytea;
  open_id integer;
  open_sequence regclass;
  drawn bigint;
BEGIN
  IF NOT dbq_store.is_owner(caller) THEN
    PERFORM dbq_store.demand_put(caller::text COLLATE "default", true, queue, reply_to);
  END IF;
  IF NOT dbq_store.is_usual_body_type(pg_typeof(body)) THEN
    PERFORM dbq_store.check_body_type(pg_typeof(body));
  END IF;
  bytes := dbq_store.bytes(body);
  -- A plain put that meets no obstacle goes no deeper, since each call and expression here shows in the rate.
  IF num_nonnulls(key, dedup, delay, expiry, reply_to, correlation_id) = 0 AND NOT dbq_store.keeps_snapshot() THEN
    SELECT t.id, t.sequence INTO open_id, open_sequence FROM dbq_store.queue t
    WHERE t.name = queue AND NOT (t.retired OR t.inhibit_on_fault OR t.transmits) AND t.inhibit_reason IS NULL
      AND t.capacity IS NULL AND octet_length(bytes) <= least(t.longest, dbq_store.longest_body());
    IF FOUND THEN
      PERFORM dbq_store.become_writer(open_id);
      drawn := nextval(open_sequence);
      INSERT INTO dbq_store.message (queue_id, seq, put_at, body) VALUES (open_id, drawn, clock_timestamp(), bytes);
      RETURN drawn;
    END IF;
  END IF;
  q := dbq_store.reach(queue);
  RETURN dbq_store.put_one(q, NULL, bytes, key, dedup, delay, expiry, reply_to, correlation_id);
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
  q dbq_store.queue;
BEGIN
  IF NOT dbq_store.is_owner(caller) THEN
    PERFORM dbq_store.demand_put(caller::text COLLATE "default", true, queue, reply_to);
  END IF;
  IF NOT dbq_store.is_usual_body_type(pg_typeof(bodies[1])) THEN
    PERFORM dbq_store.check_body_type(pg_typeof(bodies[1]));
  END IF;
  q := dbq_store.reach(queue);
  IF cardinality(keys) <> coalesce(cardinality(bodies), 0)
     OR cardinality(dedups) <> coalesce(cardinality(bodies), 0) THEN
    PERFORM dbq_store.fail('TP007', 'keys and dedups must have one element for each body');
  END IF;
  RETURN (dbq_store.put_batch(q, NULL, ARRAY(SELECT dbq_store.bytes(unnest(bodies))), keys, dedups, delay, expiry,
                              reply_to, correlation_id, NULL, NULL, NULL)).accepted;
END $$;

CREATE OR REPLACE FUNCTION dbq.put_many(
  queue text, bodies anycompatiblearray, keys text[] DEFAULT NULL, dedups text[] DEFAULT NULL,
  delay interval DEFAULT NULL, expiry interval DEFAULT NULL, reply_to text DEFAULT NULL,
  correlation_id text DEFAULT NULL) RETURNS integer LANGUAGE sql AS $$
  SELECT dbq.put_many_as(current_user, queue, bodies, keys, dedups, delay, expiry, reply_to, correlation_id)
$$;
