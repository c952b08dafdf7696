-- What forwarders and channels share to move messages to another database exactly once. dbq/README.md has the argument.

-- At the source: the headers of the messages to be sent.
CREATE OR REPLACE FUNCTION dbq_store.consignment(queue_id integer, seqs bigint[]) RETURNS json
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  headers json;
  present integer;
BEGIN
  SELECT json_agg(h), count(*) INTO headers, present
  FROM (SELECT m.seq, m.put_at, m.expires_at, m.ready_at, m.record, m.sender, m.job, m.key, m.dedup, m.correlation_id, m.reply_to,
               m.header ->> 'to' AS destination, m.header -> 'hops' AS hops, m.header ->> 'topic' AS topic,
               m.envelope IS NOT NULL AS by_channel, m.group_id IS NOT NULL AS by_group, m.header -> 'claim' AS claim,
               m.call, encode(dbq_store.bytes(m.properties), 'hex') AS properties, encode(dbq_store.bytes(m.labels), 'hex') AS labels
        FROM dbq_store.numbered(queue_id, seqs) m) h;
  -- The bodies come from the reader's memory, and are paired with the headers by position.
  IF present <> cardinality(seqs) THEN
    PERFORM dbq_store.fail_missing(true);
  END IF;
  RETURN headers;
END $$;

-- At the target. What a channel brings has the channel's user as its sender, and its replies go back to the partner.
CREATE OR REPLACE FUNCTION dbq_store.unpack(headers json, bodies bytea[], envelopes bytea[], who text, partner text, group_id integer)
RETURNS SETOF dbq_store.parcel STABLE LANGUAGE sql AS $$
  SELECT seq, destination, coalesce(hops, 0), claim, dbq_store.new_content(
    body, put_at, expires_at, key, dedup, correlation_id, record => record, job => job, sender => coalesce(who, sender),
    -- A topic belongs to one queue manager, so a publication's reply-to topic stays behind.
    reply_to => CASE WHEN partner IS NULL OR strpos(reply_to, '@') > 0 AND dbq_store.topic_in(reply_to) IS NULL THEN reply_to
                     WHEN dbq_store.topic_in(reply_to) IS NULL THEN reply_to || '@' || partner END,
    envelope => CASE WHEN by_channel OR who IS NOT NULL THEN envelope END,
    header => CASE WHEN topic IS NOT NULL THEN jsonb_build_object('topic', topic) END,
    group_id => CASE WHEN by_group THEN group_id END, call => call, properties => dbq_store.properties_from(decode(properties, 'hex')),
    labels => dbq_store.properties_from(decode(labels, 'hex')), ready_at => ready_at)
  FROM ROWS FROM (unnest(bodies), unnest(envelopes), json_to_recordset(headers) AS (
    seq bigint, put_at timestamptz, expires_at timestamptz, record bigint, sender text, job text, key text, dedup text,
    correlation_id text, reply_to text, destination text, hops integer, topic text, by_channel boolean, by_group boolean,
    claim jsonb, call uuid, properties text, labels text, ready_at timestamptz)) p(body, envelope)
$$;

-- The first has the number -1.
CREATE OR REPLACE FUNCTION dbq_store.newest_receipt(source text, queue text) RETURNS dbq_store.receipt STABLE LANGUAGE sql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  (SELECT * FROM dbq_store.receipt r WHERE (r.source, r.queue) = ($1, $2) ORDER BY r.number DESC LIMIT 1)
  UNION ALL SELECT $1, $2, '{}', -1, NULL, 0, false, NULL, NULL, NULL LIMIT 1
$$;

-- The same, shutting out others that send from that source to that queue.
CREATE OR REPLACE FUNCTION dbq_store.lock_receipt(source text, queue text) RETURNS dbq_store.receipt LANGUAGE sql AS $$
  SELECT pg_advisory_xact_lock(dbq_store.receipt_lock(), hashtext(source || ' ' || queue));
  SELECT dbq_store.newest_receipt(source, queue);
$$;

-- Replaces the receipt that lock_receipt() returned. Returns the new one's number.
CREATE OR REPLACE FUNCTION dbq_store.write_receipt(r dbq_store.receipt) RETURNS bigint LANGUAGE sql
SET enable_seqscan = off AS $$
  DELETE FROM dbq_store.receipt old WHERE (old.source, old.queue, old.number) = (r.source, r.queue, r.number);
  INSERT INTO dbq_store.receipt VALUES (r.source, r.queue, r.seqs, r.number + 1, r.batch, r.messages, r.reset, r.ids, r.known, r.sent_at)
  RETURNING number;
$$;
