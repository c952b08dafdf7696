-- The receiving end of a channel, and the DEADQ.

CREATE OR REPLACE FUNCTION dbq_store.mq_reason(code text) RETURNS integer IMMUTABLE LANGUAGE sql
RETURN (jsonb ${mq_reasons} ->> code)::integer;

-- Puts a message on the queue manager's DEADQ. Returns why it could not, or NULL. A delayed one arrives there only when it is
-- due, so that no replay can deliver it early.
CREATE OR REPLACE FUNCTION dbq_store.put_on_dead_queue(
  m dbq_store.content, destination text, code text, error text, agent text, due_at timestamptz DEFAULT NULL)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  wanted text := dbq_store.manager_attribute('DEADQ');
  q dbq_store.queue := dbq_store.base_queue(wanted);
  obstacle text := dbq_store.obstacle(q, 1, octet_length(m.body));
  now timestamp := clock_timestamp() AT TIME ZONE 'UTC';
BEGIN
  IF wanted IS NULL THEN
    RETURN 'the queue manager has no DEADQ';
  ELSIF q.id IS NULL OR q.transmits OR q.forward_to IS NOT NULL OR dbq_store.is_command_queue(q) THEN
    RETURN format('DEADQ(%s) is not a local queue', wanted);
  ELSIF obstacle IS NOT NULL THEN
    RETURN 'the DEADQ refuses it: ' || dbq_store.describe_obstacle(obstacle, q, octet_length(m.body));
  END IF;
  q.header := jsonb_build_object('dead', jsonb_build_object(
    'StrucId', 'DLH', 'Version', 1, 'Reason', dbq_store.mq_reason(code), 'DestQName', split_part(destination, '@', 1),
    'DestQMgrName', coalesce(substring(destination FROM '@(.*)'), dbq_store.manager_name()),
    'Encoding', 546, 'CodedCharSetId', 1208, 'Format', '', 'PutApplType', 7, 'PutApplName', left(agent, 28),
    'PutDate', to_char(now, 'YYYYMMDD'), 'PutTime', to_char(now, 'HH24MISSFF2'),
    'Destination', destination, 'Error', error, 'At', clock_timestamp()));
  INSERT INTO dbq_store.dead_queue SELECT q.id WHERE NOT EXISTS (SELECT FROM dbq_store.dead_queue WHERE queue_id = q.id);
  -- A change of its group's queues would move it off the DEADQ.
  m.group_id := CASE WHEN due_at IS NULL THEN m.group_id END;
  PERFORM dbq_store.pass_on(q, ARRAY[m], 0, due_at);
  PERFORM dbq_store.reply_with_error(m, 'failed', error) WHERE m.call IS NOT NULL;
  RETURN NULL;
END $$;

-- A sender's first words. `pending` is its batch in doubt. The ends agree if this one's last batch is that or the one
-- before, and `taken` is then how much of the batch in doubt is here. A new receipt shuts out any earlier connection.
CREATE OR REPLACE FUNCTION dbq_store.agree_with_sender(
  channel text, partner text, last uuid, pending uuid, sent bigint, was_reset boolean,
  OUT fence bigint, OUT taken integer, OUT received bigint, OUT identity uuid) LANGUAGE plpgsql AS $$
DECLARE
  r dbq_store.receipt := dbq_store.lock_receipt('@' || partner, channel);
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
  fence := dbq_store.write_receipt(r);
END $$;

CREATE OR REPLACE FUNCTION dbq_store.reset_receiver(channel text) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.write_receipt(jsonb_populate_record(dbq_store.lock_receipt(source, channel), '{"reset": true}'))
  FROM (SELECT source FROM dbq_store.receipt WHERE queue = channel AND starts_with(source, '@') UNION SELECT '@' ORDER BY 1) links
$$;

-- A reply may go back to the partner with no grant, if a record has vouched for its name.
CREATE OR REPLACE FUNCTION dbq_store.may_ask_reply(m dbq_store.content, vouched text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  way dbq_store.queue;
BEGIN
  IF m.reply_to IS NULL THEN
    RETURN true;
  ELSIF substring(m.reply_to FROM '@(.*)') = vouched THEN
    way := dbq_store.base_queue(m.reply_to);
    IF way.id IS NULL OR way.header ->> 'to' = m.reply_to THEN
      RETURN true;
    END IF;
  END IF;
  RETURN dbq_store.may_put(m.sender, m.reply_to) IS TRUE;
END $$;

-- Why a run that starts with this parcel may not go on the queue, to which `named` has led. Both are NULL if it may.
CREATE OR REPLACE FUNCTION dbq_store.refusal_of_run(
  p dbq_store.parcel, named text, q dbq_store.queue, incoming integer, longest integer, terms dbq_store.receiving_terms,
  OUT code text, OUT cause text) LANGUAGE plpgsql AS $$
DECLARE
  m dbq_store.content := p.content;
  guard record := dbq_store.guard_of(named);
BEGIN
  IF q.id IS NULL THEN
    SELECT r.code, r.problem INTO code, cause FROM dbq_store.resolve(named) r;
  ELSIF dbq_store.may(m.sender, false, guard.family, guard.name, 'put') IS NOT TRUE THEN
    code := ${not_authorized};
    cause := format('%s lacks +put on %s', m.sender, dbq_store.describe_object(guard.family, guard.name));
  ELSIF NOT dbq_store.may_ask_reply(m, terms.vouched) THEN
    guard := dbq_store.guard_of(m.reply_to);
    code := ${not_authorized};
    cause := format('%s lacks +put on %s, for the reply-to queue %s', m.sender,
                    dbq_store.describe_object(guard.family, guard.name), m.reply_to);
  ELSIF q.header IS NOT NULL AND p.hops >= 15 THEN
    code := ${no_route};
    cause := 'it has crossed 16 channels, so the routes form a loop';
  ELSIF longest > terms.longest THEN
    code := ${too_long_for_channel};
    cause := format('a message of %s bytes is longer than the channel''s MAXMSGL(%s)', longest, terms.longest);
  ELSE
    code := dbq_store.obstacle(q, incoming, longest);
    cause := dbq_store.describe_obstacle(code, q, longest);
  END IF;
END $$;

-- What becomes of one message that was refused: it waits for room, goes on the DEADQ, or holds up the channel.
CREATE OR REPLACE FUNCTION dbq_store.after_refusal(
  p dbq_store.parcel, terms dbq_store.receiving_terms, OUT taken integer, OUT dead integer, INOUT code text, INOUT cause text,
  OUT waits boolean) LANGUAGE plpgsql AS $$
DECLARE
  m dbq_store.content := p.content;
  why_not text := 'the channel has USEDLQ(NO)';
BEGIN
  dead := 0;
  waits := code IN (${queue_full}, ${write_inhibited}) AND terms.spent IS DISTINCT FROM p.seq AND terms.spent IS DISTINCT FROM 0;
  -- As on one queue manager, nobody could want a reply to a temporary queue that has gone.
  IF waits OR (code = ${unknown_name} AND dbq_store.is_temporary_name(p.destination)) THEN
    taken := CASE WHEN waits THEN 0 ELSE 1 END;
    RETURN;
  END IF;
  -- Or a service that reads the DEADQ would answer where the sender may not put.
  IF NOT dbq_store.may_ask_reply(m, terms.vouched) THEN
    m.reply_to := NULL;
  END IF;
  IF terms.use_dead_queue THEN
    why_not := dbq_store.put_on_dead_queue(m, p.destination, code, cause, terms.channel);
  END IF;
  dead := (why_not IS NULL)::integer;
  taken := dead;
  cause := concat(cause, ', and ' || why_not);
END $$;

-- Puts a run of messages with one destination and one reply-to, halving it until what is refused stands alone.
-- If `taken` falls short of the run, `code` and `cause` say why.
CREATE OR REPLACE FUNCTION dbq_store.deliver_run(
  run dbq_store.parcel[], terms dbq_store.receiving_terms,
  OUT taken integer, OUT dead integer, OUT code text, OUT cause text, OUT waits boolean) LANGUAGE plpgsql AS $$
DECLARE
  p dbq_store.parcel := run[1];
  named text := coalesce(p.destination, '');
  half integer := cardinality(run) / 2;
  messages dbq_store.content[];
  longest integer;
  several_keys boolean;
  q dbq_store.queue;
  g dbq_store.queue_group;
  rest record;
BEGIN
  SELECT array_agg(content), max(octet_length((content).body)), bool_or((content).key IS DISTINCT FROM (p.content).key)
  INTO messages, longest, several_keys FROM unnest(run);
  IF substring(named FROM '@(.*)') = dbq_store.manager_name() THEN
    named := split_part(named, '@', 1);
  END IF;
  p.destination := named;
  q := dbq_store.base_queue(named);
  IF q.retired IS NOT FALSE AND dbq_store.is_group(named) THEN
    g := dbq_store.hold_group(named);
    q := dbq_store.member_for(g, (p.content).key);
    messages := ARRAY(SELECT jsonb_populate_record(m, jsonb_build_object('group_id', g.id)) FROM unnest(messages) m);
    p.destination := q.name;
    p.content := messages[1];
  END IF;
  SELECT * INTO code, cause FROM dbq_store.refusal_of_run(p, named, q, cardinality(run), longest, terms);

  IF code IS NULL AND NOT (g.id IS NOT NULL AND several_keys) THEN
    q.header := q.header || jsonb_build_object('hops', p.hops + 1);
    PERFORM dbq_store.pass_on(q, messages, longest);
    taken := cardinality(run);
    dead := 0;
  ELSIF half = 0 THEN
    SELECT * INTO taken, dead, code, cause, waits FROM dbq_store.after_refusal(p, terms, code, cause);
  ELSE
    SELECT * INTO taken, dead, code, cause, waits FROM dbq_store.deliver_run(run[:half], terms);
    IF taken = half THEN
      rest := dbq_store.deliver_run(run[half + 1:], terms);
      SELECT taken + rest.taken, dead + rest.dead, rest.code, rest.cause, rest.waits INTO taken, dead, code, cause, waits;
    END IF;
  END IF;
END $$;

-- Takes as much of a batch as it can, in order, and writes the receipt for that much.
CREATE OR REPLACE FUNCTION dbq_store.receive_batch(
  channel text, partner text, who text, INOUT fence bigint, batch uuid, headers json, bodies bytea[], envelopes bytea[],
  longest integer, use_dlq boolean, spent bigint, vouched boolean DEFAULT false,
  OUT taken integer, OUT dead integer, OUT refused bigint, OUT reason integer, OUT cause text, OUT waits boolean)
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  r dbq_store.receipt := dbq_store.lock_receipt('@' || partner, channel);
  terms dbq_store.receiving_terms := ROW(channel, CASE WHEN vouched THEN partner END, longest, use_dlq, spent);
  p dbq_store.parcel;
  run dbq_store.parcel[] := '{}';
  seqs bigint[] := '{}';
  way text;
  last_way text;
  outcome record;
BEGIN
  IF r.number <> fence THEN
    PERFORM dbq_store.fail(${in_use}, format('channel %s has been reset, or has a newer connection from %s', channel, partner));
  END IF;
  taken := 0;
  dead := 0;
  -- The row of NULLs ends the last run.
  FOR p IN SELECT * FROM dbq_store.unpack(headers, bodies, envelopes, who, partner, NULL) UNION ALL SELECT (NULL::dbq_store.parcel).* LOOP
    IF p.hops IS NOT NULL AND num_nulls(p.seq, (p.content).put_at, (p.content).body) > 0 THEN
      PERFORM dbq_store.fail(${bad_argument}, 'the headers of a batch do not fit its bodies');
    ELSIF (p.content).properties IS NOT NULL THEN
      PERFORM dbq_store.check_properties((p.content).properties, ${longest_sent_properties});
    END IF;
    IF (p.content).labels IS NOT NULL THEN
      PERFORM dbq_store.check_properties((p.content).labels, ${longest_sent_properties});
    END IF;
    way := concat(p.hops, ' ', p.destination, chr(10), (p.content).reply_to);
    IF way <> last_way THEN
      outcome := dbq_store.deliver_run(run, terms);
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
    fence := dbq_store.write_receipt(r);
  END IF;
END $$;
