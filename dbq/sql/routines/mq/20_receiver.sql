-- The receiving end of a channel, and the DEADQ.

-- Those that are not here are in base/amqp/mq_reason.cpp, and never reach a dead-letter header.
CREATE OR REPLACE FUNCTION dbq_store.mq_reason(code text) RETURNS integer IMMUTABLE LANGUAGE sql RETURN CASE code
  WHEN 'TP001' THEN 2085 WHEN 'TP002' THEN 2053 WHEN 'TP003' THEN 2051 WHEN 'TP004' THEN 2030 WHEN 'TP007' THEN 2026
  WHEN 'TP010' THEN 2082 WHEN 'TP011' THEN 2043 WHEN 'TP013' THEN 2087 WHEN 'TP014' THEN 2196 WHEN 'TP016' THEN 2218
  WHEN '42501' THEN 2035 END;

-- Puts a message on the queue manager's DEADQ. Returns why it could not, or NULL.
CREATE OR REPLACE FUNCTION dbq_store.set_aside(p dbq_store.parcel, code text, error text, agent text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  wanted text := dbq_store.manager_attribute('DEADQ');
  q dbq_store.queue := dbq_store.base_queue(wanted);
  obstacle text := dbq_store.obstacle(q, 1, octet_length(p.body));
  now timestamp := clock_timestamp() AT TIME ZONE 'UTC';
BEGIN
  IF wanted IS NULL THEN
    RETURN 'the queue manager has no DEADQ';
  -- On the command queue, a message would run with the authority of a sender who never meant it as a command.
  ELSIF q.id IS NULL OR q.transmits OR q.forward_to IS NOT NULL OR q.name = 'SYSTEM.ADMIN.COMMAND.QUEUE' THEN
    RETURN format('DEADQ(%s) is not a local queue', wanted);
  ELSIF obstacle IS NOT NULL THEN
    RETURN 'the DEADQ refuses it: ' || dbq_store.describe_obstacle(obstacle, q, octet_length(p.body));
  END IF;
  q.header := jsonb_build_object('dead', jsonb_build_object(
    'StrucId', 'DLH', 'Version', 1, 'Reason', dbq_store.mq_reason(code), 'DestQName', split_part(p.destination, '@', 1),
    'DestQMgrName', coalesce(substring(p.destination FROM '@(.*)'), dbq_store.manager_name()),
    'Encoding', 546, 'CodedCharSetId', 1208, 'Format', '', 'PutApplType', 7, 'PutApplName', left(agent, 28),
    'PutDate', to_char(now, 'YYYYMMDD'), 'PutTime', to_char(now, 'HH24MISSFF2'),
    'Destination', p.destination, 'Error', error, 'At', clock_timestamp()));
  INSERT INTO dbq_store.dead_queue SELECT q.id WHERE NOT EXISTS (SELECT FROM dbq_store.dead_queue WHERE queue_id = q.id);
  PERFORM dbq_store.land(q, ARRAY[p], 0);
  RETURN NULL;
END $$;

-- A sender's first words. `pending` is its batch in doubt. The ends agree if this one's last batch is that or the one
-- before, and `taken` is then how much of the batch in doubt is here. A new receipt shuts out any earlier connection.
CREATE OR REPLACE FUNCTION dbq_store.greet(
  channel text, partner text, last uuid, pending uuid, sent bigint, was_reset boolean,
  OUT fence bigint, OUT taken integer, OUT received bigint, OUT identity uuid) LANGUAGE plpgsql AS $$
DECLARE
  r dbq_store.receipt := dbq_store.open_link('@' || partner, channel);
  -- RESET CHANNEL leaves this for a sender of which it has no record.
  unclaimed boolean := r.number < 0 AND EXISTS (SELECT FROM dbq_store.receipt WHERE (source, queue) = ('@', channel));
BEGIN
  identity := (SELECT m.identity FROM dbq_store.manager m);
  received := r.messages;
  IF r.batch = pending THEN
    taken := cardinality(r.seqs);
  ELSIF was_reset OR (r.batch IS NOT DISTINCT FROM last AND r.messages = sent) OR (pending IS NULL AND (r.reset OR unclaimed)) THEN
    taken := 0;
    r.batch := last;
    r.messages := sent;
  ELSE
    RETURN;
  END IF;
  DELETE FROM dbq_store.receipt WHERE (source, queue) = ('@', channel);
  r.reset := false;
  fence := dbq_store.sign(r);
END $$;

CREATE OR REPLACE FUNCTION dbq_store.reset_receiver(channel text) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.sign(jsonb_populate_record(dbq_store.open_link(source, channel), '{"reset": true}'))
  FROM (SELECT source FROM dbq_store.receipt WHERE queue = channel AND starts_with(source, '@') UNION SELECT '@' ORDER BY 1) links
$$;

-- Puts a run of messages with one destination and one reply-to, halving it until what is refused stands alone.
-- If `taken` falls short of the run, `code` and `cause` say why. `spent` is the message that has had its retries,
-- or 0 if none gets any.
CREATE OR REPLACE FUNCTION dbq_store.deliver(
  run dbq_store.parcel[], channel text, vouched text, channel_longest integer, use_dlq boolean, spent bigint,
  OUT taken integer, OUT dead integer, OUT code text, OUT cause text, OUT waits boolean) LANGUAGE plpgsql AS $$
DECLARE
  p dbq_store.parcel := run[1];
  half integer := cardinality(run) / 2;
  longest integer := dbq_store.longest_of(run);
  q dbq_store.queue;
  g dbq_store.queue_group;
  guard record;
  -- A reply may go back to the partner with no grant, if a record has vouched for its name.
  may_reply boolean := CASE WHEN p.reply_to IS NULL THEN true
    WHEN substring(p.reply_to FROM '@(.*)') = vouched
         AND (SELECT b.id IS NULL OR b.header ->> 'to' = p.reply_to FROM dbq_store.base_queue(p.reply_to) b) THEN true
    ELSE dbq_store.may_put(p.sender, p.reply_to) END;
  why_not text;
  rest record;
BEGIN
  p.destination := coalesce(p.destination, '');
  IF substring(p.destination FROM '@(.*)') = dbq_store.manager_name() THEN
    p.destination := split_part(p.destination, '@', 1);
  END IF;
  guard := dbq_store.guard_of(p.destination);
  q := dbq_store.base_queue(p.destination);
  IF q.retired IS NOT FALSE AND dbq_store.is_group(p.destination) THEN
    g := dbq_store.hold_group(p.destination);
    q := dbq_store.member_for(g, p.key);
    p.destination := q.name;
    p.group_id := g.id;
  END IF;

  IF q.id IS NULL THEN
    SELECT r.code, r.problem INTO code, cause FROM dbq_store.resolve(p.destination) r;
  ELSIF dbq_store.may(p.sender, false, guard.family, guard.name, 'put') IS NOT TRUE THEN
    SELECT '42501', format('%s lacks +put on %s', p.sender, dbq_store.describe_object(guard.family, guard.name)) INTO code, cause;
  ELSIF may_reply IS NOT TRUE THEN
    SELECT '42501', format('%s lacks +put on %s, for the reply-to queue %s', p.sender, dbq_store.describe_object(w.family, w.name), p.reply_to)
    INTO code, cause FROM dbq_store.guard_of(p.reply_to) w;
  ELSIF q.header IS NOT NULL AND p.hops >= 15 THEN
    SELECT 'TP013', 'it has crossed 16 channels, so the routes form a loop' INTO code, cause;
  ELSIF longest > channel_longest THEN
    SELECT 'TP016', format('a message of %s bytes is longer than the channel''s MAXMSGL(%s)', longest, channel_longest)
    INTO code, cause;
  ELSE
    code := dbq_store.obstacle(q, cardinality(run), longest);
    cause := dbq_store.describe_obstacle(code, q, longest);
  END IF;

  dead := 0;
  IF half > 0 AND (code IS NOT NULL OR g.id IS NOT NULL AND EXISTS (SELECT FROM unnest(run) WHERE key IS DISTINCT FROM p.key)) THEN
    SELECT * INTO taken, dead, code, cause, waits FROM dbq_store.deliver(run[:half], channel, vouched, channel_longest, use_dlq, spent);
    IF taken = half THEN
      rest := dbq_store.deliver(run[half + 1:], channel, vouched, channel_longest, use_dlq, spent);
      SELECT taken + rest.taken, dead + rest.dead, rest.code, rest.cause, rest.waits INTO taken, dead, code, cause, waits;
    END IF;
    RETURN;
  END IF;
  waits := code IN ('TP002', 'TP003') AND spent IS DISTINCT FROM p.seq AND spent IS DISTINCT FROM 0;
  IF code IS NULL THEN
    q.header := q.header || jsonb_build_object('hops', p.hops + 1);
    PERFORM dbq_store.land(q, run, longest, g.id);
  -- As on one queue manager, nobody could want a reply to a temporary queue that has gone.
  ELSIF NOT waits AND NOT (code = 'TP001' AND dbq_store.is_temporary_name(p.destination)) THEN
    -- Or a service that reads the DEADQ would answer where the sender may not put.
    p.reply_to := CASE WHEN may_reply THEN p.reply_to END;
    IF use_dlq THEN
      why_not := dbq_store.set_aside(p, code, cause, channel);
    ELSE
      why_not := 'the channel has USEDLQ(NO)';
    END IF;
    dead := (why_not IS NULL)::integer;
    cause := concat(cause, ', and ' || why_not);
  END IF;
  taken := CASE WHEN waits OR why_not IS NOT NULL THEN 0 ELSE cardinality(run) END;
END $$;

-- Takes as much of a batch as it can, in order, and writes the receipt for that much.
CREATE OR REPLACE FUNCTION dbq_store.receive_batch(
  channel text, partner text, who text, INOUT fence bigint, batch uuid, headers json, bodies bytea[], envelopes bytea[],
  longest integer, use_dlq boolean, spent bigint, vouched boolean DEFAULT false,
  OUT taken integer, OUT dead integer, OUT refused bigint, OUT reason integer, OUT cause text, OUT waits boolean)
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  r dbq_store.receipt := dbq_store.open_link('@' || partner, channel);
  p dbq_store.parcel;
  run dbq_store.parcel[] := '{}';
  seqs bigint[] := '{}';
  way text;
  last_way text;
  outcome record;
BEGIN
  IF r.number <> fence THEN
    PERFORM dbq_store.fail('TP006', format('channel %s has been reset, or has a newer connection from %s', channel, partner));
  END IF;
  taken := 0;
  dead := 0;
  -- The row of NULLs ends the last run.
  FOR p IN SELECT * FROM dbq_store.unpack(headers, bodies, envelopes, who, partner, NULL) UNION ALL SELECT (NULL::dbq_store.parcel).* LOOP
    IF p.sender IS NOT NULL AND num_nulls(p.seq, p.put_at, p.body) > 0 THEN
      PERFORM dbq_store.fail('TP007', 'the headers of a batch do not fit its bodies');
    END IF;
    way := concat(p.sender, ' ', p.hops, ' ', p.destination, chr(10), p.reply_to);
    IF way <> last_way THEN
      outcome := dbq_store.deliver(run, channel, CASE WHEN vouched THEN partner END, longest, use_dlq, spent);
      taken := taken + outcome.taken;
      dead := dead + outcome.dead;
      IF outcome.taken < cardinality(run) THEN
        SELECT seqs[taken + 1], dbq_store.mq_reason(outcome.code), outcome.cause, outcome.waits INTO refused, reason, cause, waits;
        EXIT;
      END IF;
      run := '{}';
    END IF;
    run := run || p;
    seqs := seqs || p.seq;
    last_way := way;
  END LOOP;
  IF taken > 0 THEN
    r.seqs := seqs[:taken];
    r.batch := batch;
    r.messages := r.messages + taken;
    fence := dbq_store.sign(r);
  END IF;
END $$;
