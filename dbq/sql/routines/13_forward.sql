-- Receiving messages from a queue of the same name in another database. dbq/README.md has the argument.

-- Locks the link against other forwarders and returns the source numbers that it has receipts for.
CREATE OR REPLACE FUNCTION dbq_store.open_link(source text, queue text) RETURNS bigint[] LANGUAGE sql AS $$
  INSERT INTO dbq_store.receipt AS r (source, queue) VALUES ($1, $2)
  ON CONFLICT (source, queue) DO UPDATE SET seqs = r.seqs RETURNING r.seqs
$$;

-- At the source: the receipts that are for messages still on its queue, and the headers of those to be sent.
CREATE OR REPLACE FUNCTION dbq_store.consignment(
  queue_id integer, receipts bigint[], seqs bigint[], OUT kept bigint[], OUT headers json)
LANGUAGE sql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  SELECT ARRAY(SELECT m.seq FROM dbq_store.numbered(queue_id, receipts) m), json_agg(header)
  FROM (SELECT m.seq, m.put_at, m.expires_at, m.record, m.sender, m.job, m.key, m.dedup, m.correlation_id, m.reply_to,
               m.envelope
        FROM dbq_store.numbered(queue_id, seqs) m) header
  -- The bodies come from the forwarder's memory, and are paired with the headers by position.
  HAVING count(*) = cardinality(seqs) OR dbq_store.fail_missing(true)
$$;

-- At the target: puts the messages that have no receipt yet, and gives each one.
CREATE OR REPLACE FUNCTION dbq_store.receive(source text, queue text, kept bigint[], headers json, bodies bytea[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.find_queue(queue);
  fresh bigint[] := ARRAY(SELECT seq FROM json_to_recordset(headers) h(seq bigint) WHERE seq <> ALL (kept));
BEGIN
  IF q.forward_to IS NOT NULL THEN
    PERFORM dbq_store.fail('TP001', format('queue %s is not at home in that database either', queue),
                           'Run tpmon apply with definitions that agree on its resource manager.');
  END IF;
  IF cardinality(fresh) > 0 AND dbq_store.admit(q, cardinality(fresh), 0) THEN
    INSERT INTO dbq_store.message (queue_id, seq, put_at, expires_at, record, sender, job, key, dedup, correlation_id,
                                   reply_to, body, envelope)
    SELECT q.id, nextval(q.sequence), m.put_at, m.expires_at, m.record, m.sender, m.job, m.key, m.dedup,
           m.correlation_id, m.reply_to, sent.body, m.envelope
    FROM ROWS FROM (json_array_elements(headers), unnest(bodies)) sent(header, body),
         json_populate_record(NULL::dbq_store.message, sent.header) m
    WHERE m.seq <> ALL (kept);
  END IF;
  UPDATE dbq_store.receipt r SET seqs = kept || fresh WHERE (r.source, r.queue) = (receive.source, receive.queue);
END $$;
