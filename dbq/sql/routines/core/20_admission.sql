-- What a put is checked for.

-- The SQLSTATE with which the queue would refuse these messages, or NULL.
CREATE OR REPLACE FUNCTION dbq_store.obstacle(q dbq_store.queue, incoming integer, longest integer) RETURNS text
LANGUAGE sql RETURN CASE
  WHEN q.id IS NULL OR q.retired THEN ${unknown_name}
  WHEN q.transmits AND q.header IS NULL THEN ${wrong_kind}
  WHEN longest > least(q.longest, ${longest_body}) THEN ${too_long}
  WHEN q.inhibit_reason IS NOT NULL THEN ${write_inhibited}
  WHEN q.capacity IS NOT NULL AND incoming > 0 AND NOT dbq_store.has_room(q, incoming) THEN ${queue_full} END;

CREATE OR REPLACE FUNCTION dbq_store.describe_obstacle(code text, q dbq_store.queue, longest integer) RETURNS text
STABLE LANGUAGE sql RETURN CASE code
  WHEN ${unknown_name} THEN CASE WHEN q.id IS NULL THEN 'the queue does not exist'
                         WHEN q.by_mqsc THEN format('queue %s has been deleted', q.name)
                         ELSE format('queue %s is no longer in the definitions', q.name) END
  WHEN ${queue_full} THEN format('queue %s is full: it may hold %s messages', q.name, q.capacity)
  WHEN ${write_inhibited} THEN format('queue %s is write-inhibited: %s', q.name, q.inhibit_reason)
  WHEN ${wrong_kind} THEN format('%s is a transmission queue, and a message on it needs a destination', q.name)
  WHEN ${too_long} THEN format('a message of %s bytes is too long for queue %s: the limit is %s',
                           longest, q.name, least(q.longest, ${longest_body})) END;

CREATE OR REPLACE FUNCTION dbq_store.remedy_for_obstacle(code text, q dbq_store.queue) RETURNS text
STABLE LANGUAGE sql RETURN CASE code
  WHEN ${unknown_name} THEN CASE WHEN q.by_mqsc THEN 'Define it again.' ELSE 'Put to the queue that has taken its place, or define it again and run tpmon apply.' END
  WHEN ${queue_full} THEN format('Put again when it has drained; eedbqls -q %s shows whether it is moving.', q.name)
  WHEN ${write_inhibited} THEN CASE
    WHEN q.inhibit_reason = (SELECT t.inhibit_reason FROM dbq_store.queue t WHERE t.id = q.id)
    THEN format('Put again after eedbqinhibit -q %s -s off.', q.name)
    ELSE 'Put again once that is PUT(ENABLED).' END
  WHEN ${wrong_kind} THEN 'Put to a remote queue, or to QUEUE@QMGR.'
  WHEN ${too_long} THEN 'Store the data in a table and put its key.' END;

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
END $$;

-- Raises unless the options are sound. `longest_id` is the bytes of the longest key, dedup id or correlation id.
CREATE OR REPLACE FUNCTION dbq_store.check_options(
  null_body boolean, longest_id integer, reply_to text, delay interval, expiry interval) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF null_body THEN
    PERFORM dbq_store.fail(${bad_argument}, 'a message body is NULL');
  ELSIF longest_id > ${longest_id} THEN
    PERFORM dbq_store.fail(${bad_argument}, 'a key, dedup id or correlation id is longer than ${longest_id} bytes');
  ELSIF delay < interval '0' THEN
    PERFORM dbq_store.fail(${bad_argument}, 'the delay is negative');
  ELSIF expiry <= coalesce(delay, interval '0') THEN
    PERFORM dbq_store.fail(${bad_argument}, 'the message would expire before it could be read', 'Expiry counts from the put.');
  ELSIF dbq_store.topic_in(reply_to) IS NOT NULL THEN
    PERFORM dbq_store.open_topic(dbq_store.topic_in(reply_to), false);
  ELSIF reply_to IS NOT NULL THEN
    PERFORM dbq_store.resolve_or_fail(reply_to);
  END IF;
END $$;

-- The delay of a put that may give its time instead. It has no days, which would be longer or shorter when the clocks change.
CREATE OR REPLACE FUNCTION dbq_store.delay_until(due timestamptz, delay interval, put_at timestamptz) RETURNS interval
STABLE LANGUAGE plpgsql AS $$
BEGIN
  IF delay IS NOT NULL THEN
    PERFORM dbq_store.fail(${bad_argument}, 'a message may have a delay or a due time, and not both');
  ELSIF NOT isfinite(due) OR due >= '10000-01-01Z' THEN
    PERFORM dbq_store.fail(${bad_argument}, 'the due time is infinite, or after the year 9999');
  END IF;
  RETURN greatest(0, extract(epoch FROM due) - extract(epoch FROM put_at)) * 1000000 * interval '1 microsecond';
END $$;

-- What the checks need of a batch, in one pass. `dedups` runs parallel to the messages, and is NULL if none has an id.
CREATE OR REPLACE FUNCTION dbq_store.measure(
  messages dbq_store.content[], OUT null_body boolean, OUT longest integer, OUT longest_id integer, OUT dedups text[])
IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  SELECT bool_or(length IS NULL), max(length), max(greatest(octet_length(dedup), id_length)),
         CASE WHEN count(dedup) > 0 THEN array_agg(dedup) END
  INTO null_body, longest, longest_id, dedups
  FROM (SELECT octet_length((m).body), (m).dedup, greatest(octet_length((m).key), octet_length((m).correlation_id))
        FROM (SELECT unnest(messages)) each(m) OFFSET 0) sizes(length, dedup, id_length);
END $$;

-- The messages of a batch have the same reply-to queue and times. Their properties are the same too, or a gateway has checked them.
CREATE OR REPLACE FUNCTION dbq_store.check_batch(
  messages dbq_store.content[], null_body boolean, longest_id integer, delay interval) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  m dbq_store.content := messages[1];
BEGIN
  PERFORM dbq_store.check_options(null_body, longest_id, m.reply_to, delay, m.expires_at - m.put_at);
  IF m.properties IS NOT NULL AND m.sender IS NULL THEN
    PERFORM dbq_store.check_properties(m.properties);
  END IF;
  -- tpmon's programs speak UTF-8, and a database in another encoding can hold text that has no such form.
  IF getdatabaseencoding() <> 'UTF8' THEN
    PERFORM convert_to(concat(key, dedup, correlation_id, header), 'UTF8') FROM unnest(messages);
  END IF;
END $$;

-- Why a message that tpmon itself would put by this name has to wait, or NULL. It runs as its owner, for the views that tell it.
CREATE OR REPLACE FUNCTION dbq_store.why_refused(queue text, length integer) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  q dbq_store.queue := dbq_store.base_queue(queue);
BEGIN
  IF q.id IS NULL THEN
    RETURN (dbq_store.resolve(queue)).problem;
  ELSIF dbq_store.is_command_queue(q) THEN
    RETURN format('queue %s takes only commands', q.name);
  END IF;
  RETURN dbq_store.describe_obstacle(dbq_store.obstacle(q, 1, length), q, length);
END $$;
