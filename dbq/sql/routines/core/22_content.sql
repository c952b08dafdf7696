-- A message's content: how one is made, stored and shown. Every insert of a message or a dead letter is here.

-- It gets its id when it is stored. `sender` is a channel's user, or NULL for the session's role.
CREATE OR REPLACE FUNCTION dbq_store.new_content(
  body bytea, put_at timestamptz, expires_at timestamptz DEFAULT NULL, key text DEFAULT NULL, dedup text DEFAULT NULL,
  correlation_id text DEFAULT NULL, reply_to text DEFAULT NULL, sender text DEFAULT NULL, envelope bytea DEFAULT NULL,
  header jsonb DEFAULT NULL, group_id integer DEFAULT NULL, job_id integer DEFAULT NULL, job text DEFAULT NULL,
  record bigint DEFAULT NULL, properties jsonb DEFAULT NULL, call uuid DEFAULT NULL, keeps_result boolean DEFAULT NULL,
  labels jsonb DEFAULT NULL, ready_at timestamptz DEFAULT NULL, id bigint DEFAULT NULL)
RETURNS dbq_store.content IMMUTABLE LANGUAGE sql
RETURN ROW(id, put_at, expires_at, ready_at, record, job_id, group_id, NULL, NULL, keeps_result, sender, job, key, dedup, correlation_id,
           reply_to, call, header, properties, labels, envelope, body)::dbq_store.content;

-- A content for each body. The other arrays, where given, run parallel to the bodies. What they lack comes from `common`,
-- whose record is the first one's number.
CREATE OR REPLACE FUNCTION dbq_store.new_batch(
  common dbq_store.content, bodies bytea[], keys text[], dedups text[], correlation_ids text[] DEFAULT NULL,
  envelopes bytea[] DEFAULT NULL, properties bytea[] DEFAULT NULL, labels bytea[] DEFAULT NULL)
RETURNS dbq_store.content[] STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN ARRAY(
    SELECT dbq_store.new_content(
      body, common.put_at, common.expires_at, key, dedup, coalesce(correlation_id, common.correlation_id), common.reply_to,
      common.sender, envelope, common.header, common.group_id, common.job_id, common.job, record,
      coalesce(dbq_store.properties_from(own_properties), common.properties), common.call, common.keeps_result,
      dbq_store.properties_from(own_labels))
    FROM (SELECT unnest(bodies), unnest(keys), unnest(dedups), unnest(correlation_ids), unnest(envelopes), unnest(properties),
                 unnest(labels), generate_series(common.record, common.record + cardinality(bodies) - 1))
         each(body, key, dedup, correlation_id, envelope, own_properties, own_labels, record));
END $$;

-- Stores messages on the tail of a queue, in order, or keeps them until they are due. The caller has admitted them. Each
-- gains the header that the queue's name has led to. Returns the last one's number, or 0 if they are delayed.
CREATE OR REPLACE FUNCTION dbq_store.store(q dbq_store.queue, messages dbq_store.content[], due_at timestamptz DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  IF NOT dbq_store.is_caught_up() THEN
    PERFORM dbq_store.catch_up_queue(q.id);
  END IF;
  -- The scan floor relies on a writer having its xid before it has a number.
  IF pg_current_xact_id_if_assigned() IS NULL THEN
    PERFORM pg_current_xact_id();
  END IF;
  -- Holding the sleep flag shared keeps the reader awake until this transaction ends.
  IF NOT pg_try_advisory_xact_lock_shared(dbq_store.sleep_lock(), dbq_store.sleep_slot(q.id)) THEN
    PERFORM dbq_store.wake_reader(q.id);
  END IF;

  IF due_at IS NOT NULL THEN
    INSERT INTO dbq_store.delayed (queue_id, due_at, id, sender, header, replays, ${carried_columns})
    SELECT q.id, due_at, coalesce(id, nextval('dbq_store.message_id')), coalesce(sender, session_user::text),
           coalesce(header || q.header, header, q.header), replays, ${carried_columns}
    FROM unnest(messages);
    PERFORM dbq_store.count_delayed(q.id, cardinality(messages));
    RETURN 0;
  END IF;
  INSERT INTO dbq_store.message (queue_id, seq, id, sender, header, in_history, replays, ${carried_columns})
  SELECT q.id, nextval(q.sequence), coalesce(id, nextval('dbq_store.message_id')), coalesce(sender, session_user::text),
         coalesce(header || q.header, header, q.header), nullif(q.history IS NOT NULL, false), replays, ${carried_columns}
  FROM unnest(messages);
  IF currval(q.sequence) % ${puts_to_a_census} < cardinality(messages) THEN
    PERFORM dbq_store.request_census(q.id);
  END IF;
  RETURN currval(q.sequence);
END $$;

CREATE OR REPLACE FUNCTION dbq_store.wake_reader(queue_id integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('dbq.notify', true) IS DISTINCT FROM 'off' AND dbq_store.may_notify() THEN
    PERFORM pg_notify('dbq_put', queue_id::text);
  ELSE
    -- Word for the monitors' sweep.
    PERFORM nextval('dbq_store.silent_puts');
  END IF;
END $$;

-- Returns its id, for count_dead(). `seq` is the number that it had on the queue.
CREATE OR REPLACE FUNCTION dbq_store.store_dead_letter(
  m dbq_store.content, queue text, seq bigint, reason text, error text, rollbacks integer DEFAULT 0,
  at timestamptz DEFAULT clock_timestamp()) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  m.id := coalesce(m.id, nextval('dbq_store.message_id'));
  INSERT INTO dbq_store.dead_letter (queue, seq, reason, error, rollbacks, at, id, sender, header, replays, ${carried_columns})
  SELECT queue, seq, reason, error, rollbacks, at, id, coalesce(sender, session_user::text), header, coalesce(replays, 0), ${carried_columns}
  FROM (SELECT m.*) content;
  RETURN m.id;
END $$;

-- About the memory that a message takes.
CREATE OR REPLACE FUNCTION dbq_store.size_of(body bytea, envelope bytea, properties jsonb) RETURNS integer IMMUTABLE LANGUAGE sql
RETURN octet_length(body) + coalesce(octet_length(envelope), 0) + coalesce(octet_length(properties::text), 0);

-- Cuts a list of stored messages into runs of about 16 MiB, so that moving any number of them takes bounded memory.
CREATE OR REPLACE FUNCTION dbq_store.portions(items anyarray, sizes integer[]) RETURNS SETOF anyarray IMMUTABLE LANGUAGE sql AS $$
  SELECT items[min(place):max(place)]
  FROM (SELECT place, sum(size + 256) OVER (ORDER BY place) / (2 * ${longest_body}) AS portion
        FROM unnest(sizes) WITH ORDINALITY each(size, place)) running
  GROUP BY portion ORDER BY portion
$$;

CREATE OR REPLACE FUNCTION dbq_store.as_message(m dbq_store.message, queue text) RETURNS dbq.message IMMUTABLE LANGUAGE sql
RETURN ROW(m.id, queue, m.seq, m.body, m.key, m.dedup, m.correlation_id, m.reply_to, m.sender, m.put_at,
           coalesce(m.rollbacks, 0) + 1, m.job, m.record, m.header ->> 'topic', coalesce(m.properties, '{}'))::dbq.message;
