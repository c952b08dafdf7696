-- What forwarders and channels share to move messages to another database exactly once. dbq/README.md has the argument.

-- At the source: the headers of the messages to be sent.
CREATE OR REPLACE FUNCTION dbq_store.consignment(queue_id integer, seqs bigint[]) RETURNS json
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  headers json;
  present integer;
BEGIN
  SELECT json_agg(h), count(*) INTO headers, present
  FROM (SELECT m.seq, m.put_at, m.expires_at, m.record, m.sender, m.job, m.key, m.dedup, m.correlation_id, m.reply_to,
               m.header ->> 'to' AS destination, m.header -> 'hops' AS hops, m.header ->> 'topic' AS topic,
               m.envelope IS NOT NULL AS by_channel, m.group_id IS NOT NULL AS by_group, m.header -> 'claim' AS claim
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
  SELECT seq, put_at, expires_at, record, coalesce(who, sender), job, key, dedup, correlation_id,
         reply_to || CASE WHEN partner IS NULL OR strpos(reply_to, '@') > 0 THEN '' ELSE '@' || partner END,
         destination, coalesce(hops, 0), body, CASE WHEN by_channel OR who IS NOT NULL THEN envelope END, topic,
         CASE WHEN by_group THEN group_id END, claim
  FROM ROWS FROM (json_to_recordset(headers) AS (
         seq bigint, put_at timestamptz, expires_at timestamptz, record bigint, sender text, job text, key text, dedup text,
         correlation_id text, reply_to text, destination text, hops integer, topic text, by_channel boolean, by_group boolean,
         claim jsonb),
       unnest(bodies), unnest(envelopes))
    p(seq, put_at, expires_at, record, sender, job, key, dedup, correlation_id, reply_to, destination, hops, topic,
      by_channel, by_group, claim, body, envelope)
$$;

CREATE OR REPLACE FUNCTION dbq_store.longest_of(parcels dbq_store.parcel[]) RETURNS integer IMMUTABLE LANGUAGE sql
RETURN (SELECT max(octet_length(body)) FROM unnest(parcels));

-- `via_group` is for parcels that name no group themselves.
CREATE OR REPLACE FUNCTION dbq_store.land(q dbq_store.queue, parcels dbq_store.parcel[], longest integer, via_group integer DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  ways integer[];
BEGIN
  IF q.header ? 'spread' AND q.inhibit_reason IS NULL THEN
    ways := coalesce(dbq_store.cluster_ways(q.header ->> 'to'), ARRAY[q.id]);
    PERFORM dbq_store.land(jsonb_populate_record(t, jsonb_build_object('header', q.header - 'spread')), share, land.longest)
    FROM (SELECT way, array_agg(p ORDER BY place) AS share FROM (
            SELECT p, dbq_store.cluster_way(ways, (p).key) AS way, row_number() OVER () AS place FROM (SELECT unnest(parcels)) each(p)) sorted
          GROUP BY way) shares JOIN dbq_store.queue t ON t.id = way;
  ELSIF cardinality(parcels) > 0 THEN
    PERFORM dbq_store.admit(q, cardinality(parcels), longest);
    INSERT INTO dbq_store.message (queue_id, group_id, seq, put_at, expires_at, record, sender, job, key, dedup, correlation_id,
                                   reply_to, body, envelope, header)
    SELECT q.id, coalesce(p.group_id, via_group), nextval(q.sequence), p.put_at, p.expires_at, p.record, p.sender, p.job, p.key, p.dedup,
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
  UNION ALL SELECT $1, $2, '{}', -1, NULL, 0, false, NULL, NULL, NULL LIMIT 1
$$;

-- Replaces the receipt that open_link() returned. Returns the new one's number.
CREATE OR REPLACE FUNCTION dbq_store.sign(r dbq_store.receipt) RETURNS bigint LANGUAGE sql
SET enable_seqscan = off AS $$
  DELETE FROM dbq_store.receipt old WHERE (old.source, old.queue, old.number) = (r.source, r.queue, r.number);
  INSERT INTO dbq_store.receipt VALUES (r.source, r.queue, r.seqs, r.number + 1, r.batch, r.messages, r.reset, r.ids, r.known, r.sent_at)
  RETURNING number;
$$;
