-- The monitor's own statements inside a service's transaction, where the role and every setting may be the service's.
--
-- Any role may call these, and gains nothing by it: they act as the role that logged in, as any session can.

-- For a session that logged in as a role without the monitor's rights, or has set its authorization.
CREATE OR REPLACE FUNCTION dbq.act_as_monitor() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  SET LOCAL SESSION AUTHORIZATION DEFAULT;
  SET LOCAL role TO DEFAULT;
END $$;

-- dbq_store.remove(), first recording the messages as processed if that is asked for.
CREATE OR REPLACE FUNCTION dbq.remove_as_monitor(queue_id integer, seqs bigint[], resumed boolean, with_history boolean) RETURNS void
LANGUAGE plpgsql SET role = none SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF NOT has_schema_privilege('dbq_store', 'USAGE') THEN
    PERFORM dbq.act_as_monitor();
  END IF;
  IF with_history THEN
    PERFORM dbq_store.record_history(queue_id, seqs, 'processed');
  END IF;
  PERFORM dbq_store.remove(queue_id, seqs, resumed);
END $$;

-- The same for one message with no history. At a message a commit, each SET and expression here shows in the rate, so it
-- keeps the service's search path and qualifies every name.
CREATE OR REPLACE FUNCTION dbq.remove_one_as_monitor(queue_id integer, seq bigint, resumed boolean) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
  IF current_user OPERATOR(pg_catalog.<>) session_user OR NOT pg_catalog.has_schema_privilege('dbq_store', 'USAGE') THEN
    PERFORM dbq.remove_as_monitor(queue_id, ARRAY[seq], resumed, false);
    RETURN;
  END IF;
  DELETE FROM dbq_store.message m WHERE m.queue_id OPERATOR(pg_catalog.=) $1 AND m.seq OPERATOR(pg_catalog.=) $2
    AND (NOT resumed OR m.last_error IS NULL AND m.deaths IS NULL);
  IF NOT FOUND THEN
    -- It may be parked.
    PERFORM dbq.remove_as_monitor(queue_id, ARRAY[seq], resumed, false);
    RETURN;
  END IF;
  INSERT INTO dbq_store.removal VALUES (seq, queue_id, seq);
END $$;

-- The argument of a SQL service that takes dbq.message.
CREATE OR REPLACE FUNCTION dbq.messages_as_monitor(queue_id integer, queue text, seqs bigint[]) RETURNS dbq.message[]
STABLE LANGUAGE plpgsql SET role = none SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  IF NOT has_schema_privilege('dbq_store', 'USAGE') THEN
    PERFORM dbq.act_as_monitor();
  END IF;
  RETURN ARRAY(SELECT dbq_store.as_message(m, queue) FROM dbq_store.numbered(queue_id, seqs) m);
END $$;

-- The first seven are the request's, which a chained commit may have removed. So are the last two, which are given if its
-- queue's history keeps replies.
CREATE OR REPLACE FUNCTION dbq.reply_as_monitor(
  reply_to text, correlation_id text, expires_at timestamptz, trace_context jsonb, call uuid, result_job integer, record bigint,
  status text, body bytea, properties jsonb, kept_by integer DEFAULT NULL, id bigint DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET role = none SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF NOT has_schema_privilege('dbq_store', 'USAGE') THEN
    PERFORM dbq.act_as_monitor();
  END IF;
  PERFORM dbq_store.reply(dbq_store.new_content(
    NULL, NULL, expires_at, correlation_id => correlation_id, reply_to => reply_to, properties => trace_context, call => call,
    job_id => result_job, record => record, keeps_result => result_job IS NOT NULL, id => id), status, body, properties,
    CASE WHEN kept_by IS NOT NULL THEN dbq_store.replies_kept(kept_by) END);
END $$;

-- For a reply that only its job's results want. It is written as dbq.remove_one_as_monitor() is, for the same reason.
CREATE OR REPLACE FUNCTION dbq.keep_reply_as_monitor(job_id integer, record bigint, reply bytea) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF current_user OPERATOR(pg_catalog.<>) session_user OR NOT pg_catalog.has_schema_privilege('dbq_store', 'USAGE') THEN
    PERFORM dbq.reply_as_monitor(NULL, NULL, NULL, NULL, NULL, job_id, record, 'ok', reply, NULL);
  ELSIF reply IS NOT NULL THEN
    INSERT INTO dbq_store.job_result (job_id, record, outcome, reply) VALUES ($1, $2, 'processed', $3);
  END IF;
END $$;

-- The reply that a module's statement makes, from the values of its first column.
CREATE OR REPLACE FUNCTION dbq.first_or_reject_as_monitor(texts text[], why text) RETURNS bytea LANGUAGE plpgsql AS $$
BEGIN
  IF texts IS NULL THEN
    PERFORM dbq.reject(why);
  END IF;
  RETURN pg_catalog.convert_to(texts[1], 'UTF8');
END $$;

CREATE OR REPLACE FUNCTION dbq_store.check_reply_count(replies integer, messages integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF replies <> messages THEN
    RAISE EXCEPTION 'the service returned % replies for % messages', replies, messages;
  END IF;
END $$;

-- replies runs parallel to seqs.
CREATE OR REPLACE FUNCTION dbq.reply_all_as_monitor(queue_id integer, seqs bigint[], replies anycompatiblearray) RETURNS void
LANGUAGE plpgsql SET role = none SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  kept interval;
BEGIN
  IF NOT has_schema_privilege('dbq_store', 'USAGE') THEN
    PERFORM dbq.act_as_monitor();
  END IF;
  -- Replies that only the history wants cannot fail their batch.
  IF cardinality(replies) <> cardinality(seqs) THEN
    PERFORM dbq_store.check_reply_count(cardinality(replies), cardinality(seqs)) FROM dbq_store.numbered(queue_id, seqs) m
    WHERE m.reply_to IS NOT NULL OR m.keeps_result;
    RETURN;
  END IF;
  kept := dbq_store.replies_kept(queue_id);
  PERFORM dbq_store.reply(m::dbq_store.content, 'ok', dbq_store.bytes(r.body), NULL, kept)
  FROM unnest(seqs, replies) r(seq, body), LATERAL dbq_store.numbered(queue_id, ARRAY[r.seq]) m
  WHERE m.reply_to IS NOT NULL OR m.keeps_result OR kept IS NOT NULL;
END $$;

-- The same where only jobs' results want them. A job is NULL for a message whose reply nothing wants.
CREATE OR REPLACE FUNCTION dbq.keep_replies_as_monitor(jobs bigint[], records bigint[], replies anycompatiblearray) RETURNS void
LANGUAGE plpgsql SET role = none SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF NOT has_schema_privilege('dbq_store', 'USAGE') THEN
    PERFORM dbq.act_as_monitor();
  END IF;
  PERFORM dbq_store.check_reply_count(cardinality(replies), cardinality(jobs));
  INSERT INTO dbq_store.job_result (job_id, record, outcome, reply)
  SELECT job, number, 'processed', dbq_store.bytes(body) FROM unnest(jobs, records, replies) each(job, number, body)
  WHERE job IS NOT NULL AND body IS NOT NULL;
END $$;

-- Keeps the queue past a chained commit, until the session is renewed. `token` is its dispatcher's, if it is served by key.
-- A chained rollback has let go of the queue for a moment, and gives the message with which it must still be free to go on.
CREATE OR REPLACE FUNCTION dbq.keep_queue_as_monitor(queue_id integer, token uuid, seq bigint) RETURNS void
LANGUAGE plpgsql SET role = none SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF NOT has_schema_privilege('dbq_store', 'USAGE') THEN
    PERFORM dbq.act_as_monitor();
  END IF;
  IF token IS NULL THEN
    PERFORM pg_advisory_lock(dbq_store.queue_lock(), queue_id);
    RETURN;
  END IF;
  PERFORM pg_advisory_lock_shared(dbq_store.chain_lock(), pg_current_xact_id()::text::bigint::bit(32)::integer);
  PERFORM pg_advisory_lock_shared(dbq_store.queue_lock(), queue_id);
  IF seq IS NOT NULL THEN
    PERFORM dbq_store.check_still_dealt(queue_id, token, seq);
  END IF;
END $$;

-- Undoes whatever a service has done to the session, and restores what the monitor needs of it. It runs after each service
-- transaction. A rollback undoes it, and a read must not follow it in one transaction, since it may write.
-- With `queue_id` it then takes that queue if it is free, and returns dbq_store.announced().
CREATE OR REPLACE FUNCTION dbq.renew_as_monitor(monitor_id integer, login name, queue_id integer) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  unused boolean;
BEGIN
  RESET ALL;
  -- The search path is the role's from here on, so each name is qualified and each operator has an exact match.
  IF session_user <> login OR pg_catalog.current_setting('role') <> 'none' THEN
    RESET SESSION AUTHORIZATION;
    RESET role;
  END IF;
  -- An assignment runs no query, as PERFORM would.
  unused := pg_catalog.num_nulls(
    pg_catalog.pg_advisory_unlock_all(), pg_catalog.pg_advisory_lock_shared(dbq_store.session_lock(), monitor_id),
    pg_catalog.set_config('client_connection_check_interval', '500', false),
    pg_catalog.set_config('idle_session_timeout', '0', false), pg_catalog.set_config('dbq.report_puts', 'on', false),
    CASE WHEN pg_catalog.inet_client_port() IS NOT NULL THEN ARRAY[
      pg_catalog.set_config('tcp_keepalives_idle', '5', false), pg_catalog.set_config('tcp_keepalives_interval', '2', false),
      pg_catalog.set_config('tcp_keepalives_count', '4', false)] END) = 0;
  IF pg_catalog.pg_my_temp_schema() <> 0::oid THEN
    DISCARD TEMP;
  END IF;
  RETURN CASE WHEN pg_catalog.pg_try_advisory_xact_lock(dbq_store.queue_lock(), queue_id) THEN dbq_store.announced() END;
END $$;

-- Drops the statements that services have prepared on this session, and leaves the monitor's.
CREATE OR REPLACE FUNCTION dbq.deallocate_as_monitor() RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  foreign_name text;
BEGIN
  FOR foreign_name IN SELECT p.name FROM pg_prepared_statements p WHERE p.name !~ '^tpmon_[0-9]+$' LOOP
    EXECUTE format('DEALLOCATE %I', foreign_name);
  END LOOP;
END $$;

-- What only another service could trip over, and costs too much to undo after every transaction.
CREATE OR REPLACE FUNCTION dbq_store.hand_over_session() RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  EXECUTE 'CLOSE ALL; UNLISTEN *; DISCARD SEQUENCES';
  PERFORM dbq.deallocate_as_monitor();
END $$;
