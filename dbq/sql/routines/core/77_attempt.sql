-- An attempt: a batch that a monitor has read, and that a process serves on a connection of its own. dbq/README.md has the argument.

-- NULL once the monitor has ended.
CREATE OR REPLACE FUNCTION dbq_store.signature(monitor_id integer, signed text) RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE
  secret text := (SELECT m.secret FROM dbq_store.monitor m WHERE m.id = monitor_id AND m.ended_at IS NULL);
BEGIN
  RETURN encode(sha256(convert_to(secret || encode(sha256(convert_to(secret || signed, 'UTF8')), 'hex'), 'UTF8')), 'hex');
END $$;

-- What a monitor has signed: its id, a colon, 64 digits of signature, and the text.
CREATE OR REPLACE FUNCTION dbq_store.signed_text(token text) RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE
  signer text := split_part(token, ':', 1);
  signed text := substr(token, length(signer) + 66);
BEGIN
  IF signer ~ '^[0-9]{1,9}$' THEN
    IF dbq_store.signature(signer::integer, signed) = substr(token, length(signer) + 2, 64) THEN
      RETURN signed;
    END IF;
  END IF;
  RAISE EXCEPTION USING ERRCODE = ${not_authorized}, MESSAGE = 'no running monitor of this database has given out that token';
END $$;

-- Whether a row's xmin or xmax is that of a transaction which had not ended at the horizon. The lower bound is for an id so
-- old that it has come round again.
CREATE OR REPLACE FUNCTION dbq_store.is_since(writer xid, horizon xid) RETURNS boolean STABLE LANGUAGE sql
RETURN age(writer) BETWEEN -1000000 AND age(horizon);

-- Those of the messages that no transaction has changed, locked or tried to remove since they were read.
CREATE OR REPLACE FUNCTION dbq_store.untouched(queue_id integer, seqs bigint[], horizon xid) RETURNS SETOF dbq_store.message
STABLE LANGUAGE sql AS $$
  SELECT m.* FROM unnest(seqs) wanted, LATERAL (
    SELECT * FROM dbq_store.message m WHERE m.queue_id IN ($1, -$1) AND m.seq = wanted
      AND NOT dbq_store.is_since(m.xmin, horizon) AND NOT dbq_store.is_since(m.xmax, horizon) OFFSET 0) m
$$;

CREATE OR REPLACE FUNCTION dbq_store.fail_stale() RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.fail(${out_of_date}, 'the token has been used, or its queue or its messages have changed since it was given out')
$$;

-- Takes the queue as the monitor's own transaction would, and returns it.
CREATE OR REPLACE FUNCTION dbq_store.enter_attempt(a dbq_store.attempt) RETURNS dbq_store.queue LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue;
  has_queue boolean;
BEGIN
  IF NOT pg_try_advisory_xact_lock(dbq_store.attempt_lock(), a.number) THEN
    PERFORM dbq_store.fail_stale();
  ELSIF a.dispatcher IS NULL THEN
    has_queue := pg_try_advisory_xact_lock(dbq_store.queue_lock(), a.queue_id);
  ELSE
    has_queue := pg_try_advisory_xact_lock_shared(dbq_store.queue_lock(), a.queue_id);
  END IF;
  -- The lock lets the other monitors end this session if its own falls silent, and the check ends it if its process dies.
  PERFORM pg_advisory_xact_lock_shared(dbq_store.session_lock(), -a.monitor_id), set_config('client_connection_check_interval', '500', true);
  IF dbq_store.keeps_snapshot() THEN
    PERFORM dbq_store.check_snapshot();
  END IF;
  SELECT * INTO q FROM dbq_store.queue WHERE id = a.queue_id AND revision = a.revision
    AND NOT EXISTS (SELECT FROM dbq_store.message m WHERE (m.queue_id, m.seq) = (a.queue_id, a.follows));
  IF NOT FOUND OR NOT has_queue OR (a.dispatcher IS NOT NULL AND NOT dbq_store.dispatches(a.queue_id, a.dispatcher)) THEN
    PERFORM dbq_store.fail_stale();
  END IF;
  RETURN q;
END $$;

-- For a module's process, which removes the messages at its sync point as a thread does.
CREATE OR REPLACE FUNCTION dbq_store.hold_attempt(token text) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  a dbq_store.attempt := dbq_store.signed_text(token)::dbq_store.attempt;
BEGIN
  PERFORM dbq_store.enter_attempt(a);
  IF (SELECT count(*) FROM dbq_store.untouched(a.queue_id, a.seqs, a.horizon)) <> cardinality(a.seqs) THEN
    PERFORM dbq_store.fail_stale();
  ELSIF NOT dbq_store.keep_from_expiring(a.queue_id, a.seqs) THEN
    PERFORM dbq_store.fail_stale();
  END IF;
END $$;

-- What the replies will need of messages that are about to be removed. It is signed, and only for this transaction.
CREATE OR REPLACE FUNCTION dbq_store.sign_requests(monitor_id integer, messages dbq_store.message[], kept interval) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  signed text := jsonb_build_object('xid', pg_current_xact_id()::text, 'kept_s', extract(epoch FROM kept), 'requests', (
    SELECT jsonb_agg(jsonb_build_object(
      'id', id, 'reply_to', reply_to, 'correlation_id', correlation_id, 'expires_at', expires_at, 'call', call,
      'keeps_result', keeps_result, 'job_id', job_id, 'record', record,
      'properties', dbq_store.trace_context(properties)) ORDER BY seq) FROM unnest(messages)))::text;
BEGIN
  RETURN monitor_id::text || ':' || dbq_store.signature(monitor_id, signed) || signed;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.refuse_commit() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION USING ERRCODE = ${transaction_ended}, MESSAGE = 'a handler cannot commit the transaction that removes its message';
END $$;

-- Removes the token's messages and returns them. The token is the caller's whole authority. The fields share a column, since
-- a driver spends more on a column than on parsing JSON.
CREATE OR REPLACE FUNCTION dbq.begin_attempt(token text) RETURNS TABLE (body bytea, fields text, trace_context text, wants_reply boolean)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  a dbq_store.attempt := dbq_store.signed_text(token)::dbq_store.attempt;
  q dbq_store.queue := dbq_store.enter_attempt(a);
  m dbq_store.message;
  requests dbq_store.message[];
  untouched integer := 0;
BEGIN
  FOR m IN SELECT * FROM dbq_store.untouched(q.id, a.seqs, a.horizon) LOOP
    untouched := untouched + 1;
    body := m.body;
    fields := json_build_array(m.id::text, q.name, m.seq::text, m.key, m.dedup, m.correlation_id, m.reply_to, m.sender,
                               (extract(epoch FROM m.put_at) * 1000000)::bigint, coalesce(m.rollbacks, 0) + 1, m.job, m.record::text,
                               m.header ->> 'topic', m.properties::text)::text;
    trace_context := NULL;
    IF m.properties IS NOT NULL THEN
      trace_context := dbq_store.trace_context(m.properties)::text;
    END IF;
    wants_reply := m.reply_to IS NOT NULL OR m.keeps_result IS TRUE OR q.history_bodies IS NOT NULL;
    IF wants_reply THEN
      m.body := NULL;
      requests := requests || m;
    END IF;
    RETURN NEXT;
  END LOOP;
  IF untouched <> cardinality(a.seqs) THEN
    PERFORM dbq_store.fail_stale();
  END IF;
  IF requests IS NOT NULL THEN
    PERFORM set_config('dbq.requests', dbq_store.sign_requests(a.monitor_id, requests, q.history_bodies), true);
  END IF;
  IF q.history IS NOT NULL THEN
    PERFORM dbq_store.record_history(q.id, a.seqs, 'processed');
  END IF;
  PERFORM dbq_store.remove(q.id, a.seqs);
  -- A commit runs this cursor's query, and so fails until the cursor is closed. A handler's own commit would otherwise take
  -- the rest of its batch off the queue.
  EXECUTE 'DECLARE dbq_attempt NO SCROLL CURSOR WITH HOLD FOR SELECT dbq_store.refuse_commit()';
END $$;

-- The arrays have a place for each message that wants a reply. It raises unless this is the transaction that removed those.
CREATE OR REPLACE FUNCTION dbq.send_replies(bodies bytea[], properties jsonb[] DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  requests text := nullif(current_setting('dbq.requests', true), '');
  signed jsonb;
BEGIN
  IF requests IS NOT NULL THEN
    signed := dbq_store.signed_text(requests)::jsonb;
  END IF;
  IF (signed ->> 'xid' = pg_current_xact_id_if_assigned()::text) IS NOT TRUE THEN
    PERFORM dbq_store.fail(${transaction_ended}, 'this is not a transaction that has removed a request');
  END IF;
  PERFORM dbq_store.reply(jsonb_populate_record(NULL::dbq_store.content, request), 'ok', bodies[place], properties[place],
                          make_interval(secs => (signed ->> 'kept_s')::double precision))
  FROM jsonb_array_elements(signed -> 'requests') WITH ORDINALITY each(request, place);
END $$;

-- For the monitor: ends the attempt's transaction if it is still open, and waits for that.
CREATE OR REPLACE FUNCTION dbq_store.close_attempt(number integer) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET client_min_messages = error AS $$
BEGIN
  IF pg_try_advisory_xact_lock(dbq_store.attempt_lock(), number) THEN
    RETURN;
  END IF;
  BEGIN
    PERFORM pg_terminate_backend(pid) FROM dbq_store.lock_holders(dbq_store.attempt_lock()) WHERE id = number;
  EXCEPTION WHEN insufficient_privilege THEN
    -- It has a login of its own, and ends when the server finds that its process has gone.
  END;
  PERFORM pg_advisory_xact_lock(dbq_store.attempt_lock(), number);
END $$;

-- How many of the first messages have left the queue, and whether a transaction had begun on any.
CREATE OR REPLACE FUNCTION dbq_store.attempt_outcome(queue_id integer, seqs bigint[], horizon xid, OUT removed integer, OUT begun boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  SELECT coalesce(min(place)::integer - 1, cardinality(seqs)), coalesce(bool_or(dbq_store.is_since(m.remover, horizon)), true) INTO removed, begun
  FROM unnest(seqs) WITH ORDINALITY each(wanted, place), LATERAL (
    SELECT t.xmax FROM dbq_store.message t WHERE t.queue_id IN ($1, -$1) AND t.seq = wanted OFFSET 0) m(remover);
END $$;
