-- Replies, and calls: the requests that get a reply whatever becomes of them.

-- Keeps a call's outcome with its dedup id, for whoever repeats it.
CREATE OR REPLACE FUNCTION dbq_store.note_outcome(call uuid, outcome text) RETURNS void LANGUAGE sql SET enable_seqscan = off AS $$
  UPDATE dbq_store.dedup d SET outcome = $2 WHERE d.call = $1
$$;

-- Returns why the reply could not be published, or NULL.
CREATE OR REPLACE FUNCTION dbq_store.publish_reply(topic text, m dbq_store.content) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM dbq_store.publish_batch(topic, false, m, ARRAY[m.body], NULL, NULL);
  RETURN NULL;
EXCEPTION WHEN SQLSTATE 'TP000' THEN
  RETURN SQLERRM;
END $$;

-- A reply never fails or blocks its service: one that cannot be delivered becomes a dead letter. One for a temporary
-- queue that has gone is dropped, since nobody could ever want it.
CREATE OR REPLACE FUNCTION dbq_store.deliver_reply(reply_to text, m dbq_store.content, to_caller boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.base_queue(reply_to);
  code text;
  cause text;
  letter bigint;
BEGIN
  IF q.id IS NULL AND dbq_store.is_temporary_name(reply_to) AND (dbq_store.resolve(reply_to)).code = ${unknown_name} THEN
    RETURN;
  END IF;
  code := dbq_store.obstacle(q, 1, octet_length(m.body));
  IF dbq_store.topic_in(reply_to) IS NOT NULL THEN
    cause := dbq_store.publish_reply(dbq_store.topic_in(reply_to), m);
  ELSIF code IS NULL THEN
    q.header := q.header - 'spread';
    PERFORM dbq_store.store(q, ARRAY[m]);
  ELSE
    cause := coalesce((dbq_store.resolve(reply_to)).problem, dbq_store.describe_obstacle(code, q, octet_length(m.body)));
  END IF;
  IF cause IS NULL THEN
    RETURN;
  END IF;
  letter := dbq_store.store_dead_letter(m, reply_to, NULL, 'undeliverable_reply', cause);
  PERFORM dbq_store.count_dead(ARRAY[letter], 1);
  PERFORM dbq_store.record_dead_history(ARRAY[letter], 'undeliverable_reply', cause) WHERE q.history IS NOT NULL;
  IF to_caller AND code = ${too_long} THEN
    m.body := '';
    m.properties := m.properties || jsonb_build_object('undelivered', format('the reply is dead letter %s: %s', letter, cause));
    PERFORM dbq_store.deliver_reply(reply_to, m, false);
  END IF;
END $$;

-- With no body, only a call gets one. Only a call's outlives the request's expiry. With `kept`, the history has it that long.
CREATE OR REPLACE FUNCTION dbq_store.reply(
  request dbq_store.content, status text, body bytea, properties jsonb DEFAULT NULL, kept interval DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF request.keeps_result AND status = 'ok' THEN
    INSERT INTO dbq_store.job_result (job_id, record, outcome, reply) SELECT request.job_id, request.record, 'processed', body
    WHERE body IS NOT NULL;
  END IF;
  IF request.call IS NOT NULL THEN
    PERFORM dbq_store.note_outcome(request.call, status);
    request.expires_at := NULL;
    body := coalesce(body, '');
  END IF;
  IF kept IS NOT NULL AND body IS NOT NULL AND (status = 'ok' OR request.call IS NOT NULL) THEN
    INSERT INTO dbq_store.kept_reply VALUES (request.id, clock_timestamp(), clock_timestamp() + kept, request.call, status, properties, body);
  END IF;
  IF request.reply_to IS NULL OR body IS NULL OR request.expires_at <= clock_timestamp() THEN
    RETURN;
  ELSIF properties IS NOT NULL THEN
    PERFORM dbq_store.check_properties(properties);
  END IF;
  properties := coalesce(dbq_store.inherit(properties, dbq_store.trace_context(request.properties)), '{}') || jsonb_build_object('status', status);
  PERFORM dbq_store.deliver_reply(request.reply_to, dbq_store.new_content(
    body, clock_timestamp(), request.expires_at, correlation_id => request.correlation_id, properties => properties), request.call IS NOT NULL);
END $$;

-- How long the queue's history keeps replies, or NULL.
CREATE OR REPLACE FUNCTION dbq_store.replies_kept(queue_id integer) RETURNS interval STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT history_bodies FROM dbq_store.queue WHERE id = queue_id);
END $$;

-- `queue_id` is the queue that the request is leaving, if it has been on one.
CREATE OR REPLACE FUNCTION dbq_store.reply_with_error(request dbq_store.content, status text, error text, queue_id integer DEFAULT NULL)
RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.reply(request, status, dbq_store.bytes(jsonb_build_object('error', error)), NULL, dbq_store.replies_kept(queue_id))
$$;

-- `holders` are the rows that have the request's dedup id. If the history still has the first call's reply, this one repeats it.
CREATE OR REPLACE FUNCTION dbq_store.reply_to_duplicate(request dbq_store.content, holders tid[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  first dbq_store.dedup;
  answer dbq_store.kept_reply;
BEGIN
  SELECT * INTO first FROM dbq_store.dedup WHERE ctid = ANY (holders) ORDER BY outcome DESC NULLS LAST LIMIT 1;
  -- A service may reply twice, and a caller reads the first. A request may fail twice, and the last failure stands.
  SELECT * INTO answer FROM dbq_store.kept_reply r WHERE (r.call, r.status) = (first.call, first.outcome) AND r.forget_at > now()
  ORDER BY CASE r.status WHEN 'ok' THEN r.at END, r.at DESC LIMIT 1;
  PERFORM dbq_store.reply(request, 'duplicate', coalesce(answer.body, ''), coalesce(answer.properties, '{}') || jsonb_strip_nulls(
    jsonb_build_object('first', coalesce(first.outcome, 'unknown'), 'first_reply', nullif(FOUND, false))));
END $$;

-- For a call whose dedup id has just been claimed, or has been found taken. Only a service here is sure to report an outcome.
CREATE OR REPLACE FUNCTION dbq_store.follow_call(q dbq_store.queue, g dbq_store.queue_group, request dbq_store.content, is_duplicate boolean)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  suffix text := ' to ' || (q.header ->> 'to');
  holders tid[] := ARRAY(SELECT dbq_store.holders_of_id(dbq_store.scope_of_ids(q, g), request.dedup, concat(request.sender, suffix),
                                                        CASE WHEN request.sender IS NULL THEN concat(dbq_store.acting_role(), suffix) END));
BEGIN
  IF q.id IS NULL THEN
    q := dbq_store.member_for(g, request.key);
  END IF;
  IF is_duplicate THEN
    PERFORM dbq_store.reply_to_duplicate(request, holders);
  ELSIF q.service IS NOT NULL AND q.forward_to IS NULL THEN
    UPDATE dbq_store.dedup SET call = request.call, outcome = 'waiting' WHERE ctid = ANY (holders);
  END IF;
END $$;

-- What a message on this queue is waiting for. The causes may quote other messages, so not everyone is told them.
CREATE OR REPLACE FUNCTION dbq_store.describe_wait(q dbq_store.queue, m dbq_store.message, with_causes boolean) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  hold text := (SELECT h.cause FROM dbq_store.held_key h WHERE h.queue_id = q.id AND h.key = dbq_store.order_key(m.key, m.id));
  state record;
BEGIN
  SELECT v.blocked_reason, v.head_seq, v.depth INTO state FROM dbq_store.queue_state v WHERE v.queue = q.name;
  IF q.stop_reason IS NOT NULL THEN
    RETURN concat('which is stopped', CASE WHEN with_causes THEN ': ' || q.stop_reason END);
  ELSIF hold IS NOT NULL THEN
    RETURN concat('and its key is held', CASE WHEN with_causes THEN ': ' || hold END);
  ELSIF m.retry_at > clock_timestamp() THEN
    RETURN 'and waits to run again after: ' || m.last_error;
  ELSIF state.blocked_reason IS NOT NULL THEN
    RETURN concat('which is blocked', CASE WHEN with_causes THEN ': ' || state.blocked_reason END);
  ELSIF state.head_seq = m.seq THEN
    RETURN 'at its head';
  END IF;
  RETURN format('which holds %s', state.depth);
END $$;

-- For a caller whose time is up. `who` is a channel's user, or NULL for an administrator.
CREATE OR REPLACE FUNCTION dbq_store.find_call(target text, is_group boolean, who text, wanted_id text) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  way dbq_store.queue := CASE WHEN NOT is_group THEN dbq_store.base_queue(target) END;
  q dbq_store.queue;
  m dbq_store.message;
  due timestamptz;
BEGIN
  FOR q IN SELECT * FROM dbq_store.queue t WHERE t.id = way.id UNION ALL SELECT * FROM dbq_store.queues_of(target, true) WHERE is_group LOOP
    SELECT * INTO m FROM dbq_store.message c
    WHERE c.queue_id IN (q.id, -q.id) AND c.correlation_id = wanted_id AND c.call IS NOT NULL AND c.sender = coalesce(who, c.sender) LIMIT 1;
    IF FOUND THEN
      RETURN format('the request is message %s on queue %s, %s', m.seq, q.name,
                    dbq_store.describe_wait(q, m, who IS NULL OR dbq_store.sees(who, false, q.name, q.group_name)));
    END IF;
    SELECT min(d.due_at) INTO due FROM dbq_store.delayed d
    WHERE d.queue_id = q.id AND d.correlation_id = wanted_id AND d.call IS NOT NULL AND d.sender = coalesce(who, d.sender);
    IF due IS NOT NULL THEN
      RETURN format('the request joins queue %s at %s', q.name, date_trunc('second', due));
    END IF;
  END LOOP;
  RETURN CASE WHEN way.transmits THEN format('the request has gone on towards %s', way.header ->> 'to')
              WHEN q.forward_to IS NOT NULL THEN format('the request has gone on to resource manager %s', q.forward_to)
              ELSE format('the request has been taken from %s, and its reply has not been put', target) END;
END $$;
