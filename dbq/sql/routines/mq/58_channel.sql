-- What a channel does for its user. It ends in the same put and the same removal as every other way in and out.

-- The queues behind an address, if the user may `put`, `get` or `browse` there. A model has no id.
CREATE OR REPLACE FUNCTION dbq_store.open_address(who text, address text, access text)
RETURNS TABLE (id integer, name text, is_exclusive boolean, paused text, by_key boolean) LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.base_queue(address);
  members integer[] := (SELECT g.members FROM dbq_store.queue_group g WHERE g.name = address AND g.members <> '{}');
BEGIN
  IF EXISTS (SELECT FROM dbq_store.object o WHERE (o.family, o.name, o.kind) = ('QUEUE', address, 'QMODEL')) THEN
    PERFORM dbq_store.demand(who, false, 'QUEUE', address, access);
    RETURN NEXT;
    RETURN;
  ELSIF members IS NULL OR NOT q.retired THEN
    IF access = 'put' THEN
      q := dbq_store.resolve_or_fail(address);
    ELSE
      q := dbq_store.resolve_local_or_fail(address);
    END IF;
    members := NULL;
  END IF;
  PERFORM dbq_store.demand(who, false, guard.family, guard.name, access) FROM dbq_store.guard_of(address) guard;
  FOR q IN SELECT (q).* WHERE members IS NULL UNION ALL SELECT * FROM dbq_store.queue m WHERE m.id = ANY (members) LOOP
    IF q.retired THEN
      PERFORM dbq_store.fail(${unknown_name}, dbq_store.describe_obstacle(${unknown_name}, q, 0));
    ELSIF access = 'get' AND (q.service IS NOT NULL OR q.forward_to IS NOT NULL OR q.transmits) THEN
      PERFORM dbq_store.check_gettable(q);
    END IF;
    RETURN QUERY SELECT q.id, q.name,
      EXISTS (SELECT FROM dbq_store.object o WHERE (o.family, o.name) = ('QUEUE', q.name)
                AND (o.attributes ->> 'SHARE' = 'NOSHARE' OR o.attributes ->> 'DEFSOPT' = 'EXCL')),
      CASE WHEN access <> 'put' THEN q.stop_reason END, q.ordering IS NOT NULL;
  END LOOP;
END $$;

-- Puts a run of one client's messages, whose sender is its user. The rest of the arguments are those of new_batch().
CREATE OR REPLACE FUNCTION dbq_store.put_sent(
  address text, common dbq_store.content, bodies bytea[], keys text[], dedups text[], correlation_ids text[], envelopes bytea[],
  properties bytea[] DEFAULT NULL, labels bytea[] DEFAULT NULL, due timestamptz DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  q dbq_store.queue;
  to_group boolean := false;
  messages dbq_store.content[];
  delay interval;
BEGIN
  SELECT * INTO q FROM dbq_store.queue_if_granted(common.sender, false, address);
  IF NOT FOUND THEN
    to_group := (dbq_store.base_queue(address)).retired IS NOT FALSE AND dbq_store.is_group(address);
    -- A name that leads nowhere is told as that, whoever sends to it.
    IF NOT to_group THEN
      q := dbq_store.resolve_or_fail(address);
    END IF;
    PERFORM dbq_store.demand_put(common.sender, false, address, NULL);
  END IF;
  IF common.reply_to IS NOT NULL THEN
    PERFORM dbq_store.demand_reply(common.sender, false, common.reply_to);
  END IF;
  IF dbq_store.is_temporary_name(common.reply_to) THEN
    PERFORM dbq_store.fail(${wrong_kind}, format('%s is on resource manager %s, from which no reply can reach a temporary queue',
                                                 address, t.forward_to))
    FROM dbq_store.queue t
    WHERE t.id = ANY (coalesce((SELECT members FROM dbq_store.queue_group WHERE name = address AND to_group), ARRAY[q.id]))
      AND t.forward_to IS NOT NULL;
  END IF;
  IF to_group THEN
    PERFORM dbq_store.put_chunk(NULL, address, NULL, common, bodies, keys, dedups, correlation_ids, envelopes, properties, labels, due);
    RETURN;
  ELSIF due IS NOT NULL THEN
    delay := dbq_store.delay_until(due, NULL, common.put_at);
  END IF;
  messages := dbq_store.new_batch(common, bodies, keys, dedups, correlation_ids, envelopes, properties, labels);
  IF cardinality(messages) = 1 THEN
    PERFORM dbq_store.put_one(q, NULL, messages[1], delay);
  ELSE
    PERFORM dbq_store.put_batch(q, NULL, messages, delay);
  END IF;
END $$;

-- Tells a client where its call to the address is, in a reply whose status is `unknown`.
CREATE OR REPLACE FUNCTION dbq_store.answer_inquiry(address text, who text, reply_to text, correlation_id text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  to_group boolean := (dbq_store.base_queue(address)).retired IS NOT FALSE AND dbq_store.is_group(address);
BEGIN
  PERFORM dbq_store.demand_put(who, false, address, reply_to);
  PERFORM dbq_store.check_options(false, octet_length(correlation_id), reply_to, NULL, NULL);
  PERFORM dbq_store.reply(dbq_store.new_content(NULL, NULL, correlation_id => correlation_id, reply_to => reply_to), 'unknown',
                          dbq_store.bytes(dbq_store.find_call(address, to_group, who, correlation_id)));
END $$;

-- Removes messages that a receiver has accepted. Some may have expired meanwhile, which only a transaction minds.
CREATE OR REPLACE FUNCTION dbq_store.acknowledge(queue_id integer, seqs bigint[], every_one boolean) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  q dbq_store.queue;
BEGIN
  IF NOT every_one THEN
    seqs := ARRAY(SELECT m.seq FROM dbq_store.numbered(queue_id, seqs) m);
  END IF;
  IF cardinality(seqs) > 0 THEN
    SELECT * INTO q FROM dbq_store.queue WHERE id = queue_id;
    -- A temporary queue may have gone, and the removal must then fail.
    q.id := queue_id;
    PERFORM dbq_store.remove_taken(q, seqs);
    PERFORM dbq_store.take_census(queue_id) WHERE EXISTS (SELECT FROM unnest(seqs) seq WHERE seq % 1024 = 0);
  END IF;
END $$;

-- Counts a failed delivery of each message. One that was `rejected` is set aside, and so is one that has `failed` and reached
-- BOTHRESH, but not one that is only `suspected`. `annotations` are those that its receiver has added, in hex.
CREATE OR REPLACE FUNCTION dbq_store.back_out(queue_id integer, seqs bigint[], error text, how text, annotations jsonb) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  threshold integer := (SELECT dbq_store.backout_threshold(name) FROM dbq_store.queue WHERE id = queue_id);
  spent bigint[];
BEGIN
  PERFORM dbq_store.note_failure(queue_id, seq, error, true, true, NULL) FROM unnest(seqs) seq;
  IF annotations IS NOT NULL THEN
    UPDATE dbq_store.message m
    SET header = coalesce(header, '{}') || jsonb_build_object('annotations', annotations ||
      -- Past this size the earlier ones give way.
      CASE WHEN length(header ->> 'annotations') <= 4 * ${longest_properties} THEN (header -> 'annotations') || annotations ELSE '{}' END)
    WHERE ctid = ANY (ARRAY(SELECT * FROM dbq_store.places($1, seqs)));
  END IF;
  spent := ARRAY(SELECT m.seq FROM dbq_store.numbered(queue_id, seqs) m WHERE how = 'rejected' OR how = 'failed' AND m.rollbacks >= threshold);
  IF spent <> '{}' THEN
    PERFORM dbq_store.set_aside(queue_id, spent, CASE how WHEN 'rejected' THEN how ELSE 'rollback_limit' END);
    PERFORM dbq_store.remove(queue_id, spent);
  END IF;
END $$;

-- Whether a connection now has its container id to itself, among all the gateways.
CREATE OR REPLACE FUNCTION dbq_store.claim_container(id bytea, its_gateway integer, its_connection bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO dbq_store.sole_container AS held VALUES (sha256(id), its_gateway, its_connection)
  ON CONFLICT (digest) DO UPDATE SET gateway = its_gateway, connection = its_connection
  WHERE held.gateway NOT IN (SELECT dbq_store.temporary_holders());
  RETURN FOUND;
END $$;

-- An event or a trace record never holds up the work: one that its queue refuses is dropped. Returns how many were put.
CREATE OR REPLACE FUNCTION dbq_store.raise_events(queue text, bodies bytea[]) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.base_queue(queue);
  body bytea;
  raised integer := 0;
BEGIN
  FOREACH body IN ARRAY bodies LOOP
    CONTINUE WHEN dbq_store.obstacle(q, 1, octet_length(body)) IS NOT NULL;
    PERFORM dbq_store.put_one(q, NULL, dbq_store.new_content(body, clock_timestamp()), NULL);
    raised := raised + 1;
  END LOOP;
  RETURN raised;
END $$;

-- What a gateway asks each second, and whenever it is notified.
CREATE OR REPLACE FUNCTION dbq_store.gateway_news(
  OUT revision bigint, OUT roll_call bigint, OUT commands_wait boolean, OUT pings_wait boolean)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  -- First, so that the revision is at least the one that its caller had committed.
  roll_call := coalesce(pg_sequence_last_value('dbq_store.roll_call'), 0);
  SELECT m.object_revision, EXISTS (
    SELECT FROM dbq_store.queue q, dbq_store.occupied(q.id) numbers, dbq_store.waiting(q.id, numbers)
    WHERE q.name = ${command_queue} AND q.stop_reason IS NULL AND q.group_name IS NULL),
    EXISTS (SELECT FROM dbq_store.ping WHERE NOT taken)
  INTO revision, commands_wait, pings_wait FROM dbq_store.manager m;
END $$;

-- Takes the next remote command. One with no reply-to is run only if a client wrote it. Any other could be a service's
-- reply, whose sender is the monitor or the channel that brought it.
CREATE OR REPLACE FUNCTION dbq_store.take_command()
RETURNS TABLE (body bytea, sender text, is_role boolean, reply_to text, correlation_id text, expires_at timestamptz)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  q dbq_store.queue := dbq_store.find_queue(${command_queue});
  seqs bigint[];
BEGIN
  IF q.stop_reason IS NULL THEN
    seqs := dbq_store.lock_next(q.id, 1, NULL);
  END IF;
  RETURN QUERY SELECT m.body, m.sender, m.envelope IS NULL, m.reply_to, m.correlation_id, m.expires_at
               FROM dbq_store.numbered(q.id, seqs) m WHERE m.reply_to IS NOT NULL OR m.envelope <> '';
  IF cardinality(seqs) > 0 THEN
    IF NOT FOUND THEN
      PERFORM dbq_store.make_dead_letters(q.id, seqs, 'rejected', 'a command from a database role needs a reply-to queue');
    END IF;
    PERFORM dbq_store.remove(q.id, seqs);
  END IF;
END $$;
