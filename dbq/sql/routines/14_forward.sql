-- Moving messages to another database exactly once, for forwarders and channels alike. dbq/README.md has the argument.

-- At the source: the receipts that are for messages still on its queue, and the headers of those to be sent.
CREATE OR REPLACE FUNCTION dbq_store.consignment(
  queue_id integer, receipts bigint[], seqs bigint[], OUT kept bigint[], OUT headers json)
LANGUAGE sql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  SELECT ARRAY(SELECT m.seq FROM dbq_store.numbered(queue_id, receipts) m), json_agg(h)
  FROM (SELECT m.seq, m.put_at, m.expires_at, m.record, m.sender, m.job, m.key, m.dedup, m.correlation_id, m.reply_to,
               m.header ->> 'to' AS destination, m.header -> 'hops' AS hops, m.header ->> 'topic' AS topic,
               m.envelope IS NOT NULL AS by_channel
        FROM dbq_store.numbered(queue_id, seqs) m) h
  -- The bodies come from the reader's memory, and are paired with the headers by position.
  HAVING count(*) = cardinality(seqs) OR dbq_store.fail_missing(true)
$$;

-- At the target. What a channel brings has the channel's user as its sender, and its replies go back to the partner.
CREATE OR REPLACE FUNCTION dbq_store.unpack(headers json, bodies bytea[], envelopes bytea[], who text, partner text)
RETURNS SETOF dbq_store.parcel STABLE LANGUAGE sql AS $$
  SELECT seq, put_at, expires_at, record, coalesce(who, sender), job, key, dedup, correlation_id,
         reply_to || CASE WHEN partner IS NULL OR strpos(reply_to, '@') > 0 THEN '' ELSE '@' || partner END,
         destination, coalesce(hops, 0), body, CASE WHEN by_channel OR who IS NOT NULL THEN envelope END, topic
  FROM ROWS FROM (json_to_recordset(headers) AS (
         seq bigint, put_at timestamptz, expires_at timestamptz, record bigint, sender text, job text, key text, dedup text,
         correlation_id text, reply_to text, destination text, hops integer, topic text, by_channel boolean),
       unnest(bodies), unnest(envelopes))
    p(seq, put_at, expires_at, record, sender, job, key, dedup, correlation_id, reply_to, destination, hops, topic,
      by_channel, body, envelope)
$$;

CREATE OR REPLACE FUNCTION dbq_store.longest_of(parcels dbq_store.parcel[]) RETURNS integer IMMUTABLE LANGUAGE sql
RETURN (SELECT max(octet_length(body)) FROM unnest(parcels));

CREATE OR REPLACE FUNCTION dbq_store.land(q dbq_store.queue, parcels dbq_store.parcel[], longest integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  ways integer[];
BEGIN
  IF q.header ? 'spread' AND q.inhibit_reason IS NULL THEN
    ways := coalesce(dbq_store.cluster_ways(q.header ->> 'to'), ARRAY[q.id]);
    PERFORM dbq_store.land(jsonb_populate_record(t, jsonb_build_object('header', q.header - 'spread')), share, land.longest)
    FROM (SELECT way, array_agg(p ORDER BY place) AS share FROM (
            SELECT p, dbq_store.cluster_way(ways, (p).key) AS way, row_number() OVER () AS place FROM (SELECT unnest(parcels)) each(p)) sorted
          GROUP BY way) shares JOIN dbq_store.queue t ON t.id = way;
  ELSIF cardinality(parcels) > 0 AND dbq_store.admit(q, cardinality(parcels), longest) THEN
    INSERT INTO dbq_store.message (queue_id, seq, put_at, expires_at, record, sender, job, key, dedup, correlation_id,
                                   reply_to, body, envelope, header)
    SELECT q.id, nextval(q.sequence), p.put_at, p.expires_at, p.record, p.sender, p.job, p.key, p.dedup,
           p.correlation_id, p.reply_to, p.body, p.envelope,
           CASE WHEN p.topic IS NULL THEN q.header ELSE coalesce(q.header, '{}') || jsonb_build_object('topic', p.topic) END
    FROM unnest(parcels) p;
  END IF;
END $$;

-- Locks the link against other senders, and returns its receipt. A new link's has the number -1.
CREATE OR REPLACE FUNCTION dbq_store.open_link(source text, queue text) RETURNS dbq_store.receipt LANGUAGE sql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  SELECT pg_advisory_xact_lock(dbq_store.link_lock(), hashtext($1 || ' ' || $2));
  (SELECT * FROM dbq_store.receipt r WHERE (r.source, r.queue) = ($1, $2) ORDER BY r.number DESC LIMIT 1)
  UNION ALL SELECT $1, $2, '{}', -1, NULL, 0, false LIMIT 1
$$;

-- Replaces the receipt that open_link() returned. Returns the new one's number.
CREATE OR REPLACE FUNCTION dbq_store.sign(r dbq_store.receipt) RETURNS bigint LANGUAGE sql
SET enable_seqscan = off AS $$
  DELETE FROM dbq_store.receipt old WHERE (old.source, old.queue, old.number) = (r.source, r.queue, r.number);
  INSERT INTO dbq_store.receipt VALUES (r.source, r.queue, r.seqs, r.number + 1, r.batch, r.messages, r.reset) RETURNING number;
$$;

-- For a forwarder: puts the messages that have no receipt yet, and gives each one.
CREATE OR REPLACE FUNCTION dbq_store.receive(
  source text, queue text, kept bigint[], headers json, bodies bytea[], envelopes bytea[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.find_queue(queue);
  r dbq_store.receipt := dbq_store.open_link(source, queue);
  fresh dbq_store.parcel[] := ARRAY(SELECT p FROM dbq_store.unpack(headers, bodies, envelopes, NULL, NULL) p
                                    WHERE p.seq <> ALL (kept));
BEGIN
  IF q.forward_to IS NOT NULL THEN
    PERFORM dbq_store.fail('TP001', format('queue %s is not at home in that database either', queue),
                           'Run tpmon apply with definitions that agree on its resource manager.');
  END IF;
  PERFORM dbq_store.land(q, fresh, 0);
  r.seqs := kept || ARRAY(SELECT seq FROM unnest(fresh));
  PERFORM dbq_store.sign(r);
END $$;
