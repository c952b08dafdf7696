-- The sending end of a channel. Its monitor's session holds the sender's lock, so that one monitor at a time is here.

CREATE OR REPLACE FUNCTION dbq_store.newest_shipment(sender_id integer) RETURNS SETOF dbq_store.shipment
STABLE LANGUAGE sql AS $$
  SELECT * FROM dbq_store.shipment s WHERE s.sender_id = $1 ORDER BY s.number DESC LIMIT 1
$$;

CREATE OR REPLACE FUNCTION dbq_store.replace_shipment(s dbq_store.shipment) RETURNS void LANGUAGE sql
SET enable_seqscan = off AS $$
  DELETE FROM dbq_store.shipment old WHERE (old.sender_id, old.number) = (s.sender_id, s.number);
  INSERT INTO dbq_store.shipment VALUES (s.sender_id, s.number + 1, s.batch, s.messages, s.batches, s.pending, s.queue_id, s.seqs);
$$;

CREATE OR REPLACE FUNCTION dbq_store.sender_of(channel text) RETURNS integer LANGUAGE sql AS $$
  WITH made AS (INSERT INTO dbq_store.sender_channel (channel) SELECT $1
                WHERE NOT EXISTS (SELECT FROM dbq_store.sender_channel s WHERE s.channel = $1) ON CONFLICT DO NOTHING RETURNING id)
  INSERT INTO dbq_store.shipment (sender_id, number, messages, batches) SELECT id, 0, 0, 0 FROM made;
  SELECT id FROM dbq_store.sender_channel s WHERE s.channel = $1;
$$;

-- The sender's id, once this session has its lock. `generation` is that of the definition that the monitor has seen.
CREATE OR REPLACE FUNCTION dbq_store.acquire_sender(channel text, generation integer) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
  id integer := dbq_store.sender_of(channel);
BEGIN
  IF NOT pg_try_advisory_lock(dbq_store.sender_lock(), id) THEN
    RETURN NULL;
  ELSIF EXISTS (SELECT FROM dbq_store.sending_channel o WHERE o.name = channel AND o.started AND o.generation = $2) THEN
    RETURN id;
  END IF;
  PERFORM pg_advisory_unlock(dbq_store.sender_lock(), id);
  RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.channels_in_doubt(queue_id integer) RETURNS SETOF dbq_store.sender_channel STABLE LANGUAGE sql AS $$
  SELECT r.* FROM dbq_store.sender_channel r, dbq_store.newest_shipment(r.id) s WHERE s.queue_id = $1
$$;

-- Whoever else took messages from the queue could repeat those that the partner may have.
CREATE OR REPLACE FUNCTION dbq_store.check_not_in_doubt(q dbq_store.queue, but_for integer DEFAULT 0) RETURNS void
LANGUAGE sql AS $$
  SELECT dbq_store.fail(${in_doubt}, format('channel %s is in doubt about messages on queue %s', channel, q.name),
                        format('Let it connect, or stop it and run RESOLVE CHANNEL(%s).', channel))
  FROM dbq_store.channels_in_doubt(q.id) WHERE id <> but_for
$$;

-- Takes the channel's transmission queue for this session, first making a cluster sender's.
CREATE OR REPLACE FUNCTION dbq_store.open_transmission(sender_id integer, OUT id integer, OUT name text) LANGUAGE plpgsql AS $$
DECLARE
  o dbq_store.sending_channel := (SELECT c FROM dbq_store.sending_channel c JOIN dbq_store.sender_channel s ON s.channel = c.name
                                  WHERE s.id = sender_id);
  q dbq_store.queue;
BEGIN
  IF o.kind = 'CLUSSDR' AND NOT EXISTS (SELECT FROM dbq_store.queue t WHERE t.name = o.queue AND NOT t.retired) THEN
    PERFORM dbq_store.define_queue(o.queue, NULL, NULL);
    UPDATE dbq_store.queue t SET transmits = true WHERE t.name = o.queue;
  END IF;
  SELECT * INTO q FROM dbq_store.queue t WHERE t.name = o.queue AND t.transmits AND NOT t.retired;
  IF NOT FOUND THEN
    PERFORM dbq_store.fail(${no_transmission_queue}, format('its XMITQ(%s) is not a local queue with USAGE(XMITQ)', o.queue));
  ELSIF NOT pg_try_advisory_lock(dbq_store.reservation_lock(), q.id) THEN
    PERFORM dbq_store.fail(${in_use}, format('its XMITQ(%s) is in use by another channel', o.queue));
  END IF;
  PERFORM dbq_store.check_not_in_doubt(q, sender_id);
  id := q.id;
  name := q.name;
END $$;

-- Puts a batch in doubt. It is sent only once this has committed, which also makes its messages durable.
CREATE OR REPLACE FUNCTION dbq_store.consign(sender_id integer, queue_id integer, seqs bigint[], OUT batch text, OUT headers json)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  s dbq_store.shipment := dbq_store.newest_shipment(sender_id);
BEGIN
  s.pending := gen_random_uuid();
  s.queue_id := queue_id;
  s.seqs := seqs;
  PERFORM dbq_store.replace_shipment(s);
  batch := s.pending;
  headers := dbq_store.consignment(queue_id, seqs);
END $$;

-- Ends the doubt: the partner has the first `taken` messages of the batch, and will never take the rest.
CREATE OR REPLACE FUNCTION dbq_store.settle(sender_id integer, taken integer) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  s dbq_store.shipment := dbq_store.newest_shipment(sender_id);
BEGIN
  IF s.pending IS NULL THEN
    RETURN;
  END IF;
  taken := least(taken, cardinality(s.seqs));
  IF taken > 0 THEN
    PERFORM pg_advisory_xact_lock(dbq_store.queue_lock(), s.queue_id);
    PERFORM dbq_store.note_departure(s.queue_id, s.seqs[:taken], 'forwarded');
    PERFORM dbq_store.acknowledge(s.queue_id, s.seqs[:taken], false);
    s.batch := s.pending;
    s.messages := s.messages + taken;
    s.batches := s.batches + 1;
  END IF;
  PERFORM dbq_store.replace_shipment((s.sender_id, s.number, s.batch, s.messages, s.batches, NULL, NULL, NULL));
END $$;

-- The channel stops itself, unless an operator has stopped or started it meanwhile.
CREATE OR REPLACE FUNCTION dbq_store.halt_sender(channel text, generation integer, reason text) RETURNS void LANGUAGE sql AS $$
  SELECT FROM dbq_store.manager FOR UPDATE;
  UPDATE dbq_store.sender_channel s SET status = 'STOPPED', reason = $3 WHERE s.channel = $1;
  WITH stopped AS (UPDATE dbq_store.object o SET started = false, generation = $2 + 1
                   WHERE (o.family, o.name, o.generation) = ('CHANNEL', $1, $2) RETURNING o.name)
  SELECT dbq_store.objects_changed('the monitor', NULL, format('STOP CHANNEL(%s)', name), $3) FROM stopped;
$$;

-- For an operator's command: waits for a channel that is ending, and keeps it from starting.
CREATE OR REPLACE FUNCTION dbq_store.idle_shipment(channel text) RETURNS dbq_store.shipment
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
DECLARE
  id integer := dbq_store.sender_of(channel);
BEGIN
  IF EXISTS (SELECT FROM dbq_store.sender_state s WHERE s.channel = $1 AND s.status NOT IN ('STOPPED', 'INACTIVE')) THEN
    PERFORM dbq_store.fail(${in_use}, format('channel %s is in use', channel), format('Run STOP CHANNEL(%s) first.', channel));
  END IF;
  PERFORM pg_advisory_xact_lock(dbq_store.sender_lock(), id);
  RETURN dbq_store.newest_shipment(id);
END $$;

-- Has the next connection make the partner count from here, whatever it remembers.
CREATE OR REPLACE FUNCTION dbq_store.reset_sender(channel text, next_number bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  s dbq_store.shipment := dbq_store.idle_shipment(channel);
BEGIN
  PERFORM dbq_store.check_not_in_doubt(q) FROM dbq_store.queue q WHERE q.id = s.queue_id;
  UPDATE dbq_store.sender_channel SET reset = true WHERE id = s.sender_id;
  s.messages := next_number - 1;
  PERFORM dbq_store.replace_shipment(s);
END $$;
