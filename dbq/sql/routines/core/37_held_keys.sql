-- Keys that are held, and an operator's work on them.

-- For the message whose failure is being judged.
CREATE OR REPLACE FUNCTION dbq_store.hold_failed_key(queue_id integer, seq bigint, held_by text, cause text, who text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
  its_key text := (SELECT dbq_store.order_key(m.key, m.id) FROM dbq_store.numbered($1, ARRAY[$2]) m);
BEGIN
  INSERT INTO dbq_store.held_key AS h (queue_id, key, held_by, cause, seq) VALUES ($1, its_key, $3, $4, $2)
  ON CONFLICT ON CONSTRAINT held_key_pkey DO UPDATE SET seq = $2;
  PERFORM dbq_store.add_to_audit(who, name, 'hold key ' || its_key, cause) FROM dbq_store.queue WHERE id = $1;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.count_failed_keys(queue_id integer) RETURNS bigint STABLE LANGUAGE sql
RETURN (SELECT count(*) FROM dbq_store.held_key h WHERE h.queue_id = $1 AND h.held_by <> 'operator');

-- Names the message that has just stopped its queue, which need not be the oldest.
CREATE OR REPLACE FUNCTION dbq_store.blame(queue_id integer, seq bigint) RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  UPDATE dbq_store.queue SET stop_seq = seq WHERE id = queue_id AND stop_seq IS NULL
$$;

CREATE OR REPLACE FUNCTION dbq_store.queue_with_keys(queue text) RETURNS dbq_store.queue LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.queue_to_change(queue);
BEGIN
  IF q.ordering IS NULL THEN
    PERFORM dbq_store.fail(${not_allowed}, format('queue %s is not ordered by key', queue), 'Give its group ordering: key, and run tpmon apply.');
  ELSIF q.access = 'user' THEN
    PERFORM dbq_store.fail(${not_allowed}, format('queue %s has no service to hold a key back from', queue));
  END IF;
  RETURN q;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.hold_key(queue text, key text, cause text, who text, why text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.queue_with_keys(queue);
BEGIN
  PERFORM dbq_store.check_options(false, octet_length(key), NULL, NULL, NULL);
  -- It takes over a failure's hold, which a release of the failed keys would lift.
  INSERT INTO dbq_store.held_key AS h (queue_id, key, held_by, cause) VALUES (q.id, $2, 'operator', $3)
  ON CONFLICT ON CONSTRAINT held_key_pkey DO UPDATE SET held_by = 'operator', cause = $3 || '; before that, ' || h.cause
  WHERE h.held_by <> 'operator';
  IF NOT FOUND THEN
    RETURN false;
  END IF;
  -- So that a transaction with an older snapshot is refused.
  UPDATE dbq_store.queue SET revision = dbq_store.next_revision() WHERE id = q.id;
  PERFORM dbq_store.add_to_audit(who, queue, 'hold key ' || key, why);
  RETURN true;
END $$;

-- How many messages each of these keys has, and the first. Those that no dispatcher has met yet take one pass over the queue.
CREATE OR REPLACE FUNCTION dbq_store.key_contents(queue_id integer, keys text[]) RETURNS TABLE (key text, messages bigint, first_seq bigint)
STABLE LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  RETURN QUERY
  WITH unmet AS MATERIALIZED (
    SELECT dbq_store.order_key(m.key, m.id) AS key, count(*) AS messages, min(m.seq) AS first_seq
    FROM dbq_store.occupied($1) numbers, dbq_store.waiting($1, numbers) m
    WHERE cardinality(keys) > 0 AND (dbq_store.order_key(m.key, m.id) IN (SELECT unnest(keys))) IS TRUE GROUP BY 1),
  parked AS (
    SELECT wanted, p.* FROM unnest(keys) wanted, LATERAL (
      SELECT count(*), min(m.seq) FROM dbq_store.message m WHERE -m.queue_id = $1 AND m.parked_under = wanted) p)
  SELECT part.key, sum(part.messages)::bigint, min(part.first_seq) FROM (TABLE unmet UNION ALL TABLE parked) part GROUP BY 1;
END $$;

-- A text as one word for a shell, which no command takes for a flag.
CREATE OR REPLACE FUNCTION dbq_store.key_operand(key text) RETURNS text IMMUTABLE LANGUAGE sql
RETURN CASE WHEN starts_with(key, '-') THEN '-- ' ELSE '' END
    || CASE WHEN key ~ '^[-A-Za-z0-9_.:@/+]+$' THEN key ELSE $q$'$q$ || replace(key, $q$'$q$, $q$'"'"'$q$) || $q$'$q$ END;

-- Only the message that failed is offered for a skip, and by its number, since another may take its place.
CREATE OR REPLACE FUNCTION dbq_store.key_remedy(queue text, h dbq_store.held_key, head_seq bigint) RETURNS text STABLE LANGUAGE sql
RETURN format(CASE WHEN h.held_by <> 'operator' AND h.seq = head_seq
                   THEN 'mend the cause and run tpmon key release -q %1$s %2$s, or set its head aside with tpmon key skip -q %1$s -n %3$s %2$s'
                   ELSE 'tpmon key release -q %1$s %2$s' END, queue, dbq_store.key_operand(h.key), head_seq);

-- A queue's held keys, longest held first: one of them, or `most`. A key's head is the message that failed, or else its first.
CREATE OR REPLACE FUNCTION dbq_store.keys_held_on(queue_id integer, only_key text, most bigint)
RETURNS TABLE (key text, held_by text, cause text, held_at timestamptz, age_s numeric, messages bigint, head_seq bigint, head_id bigint,
               rollbacks integer, last_error text, remedy text)
STABLE LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  keys text[] := CASE WHEN only_key IS NOT NULL THEN ARRAY[only_key]
                      ELSE ARRAY(SELECT h.key FROM dbq_store.held_key h WHERE h.queue_id = $1 ORDER BY h.held_at, h.key LIMIT most) END;
  queue text := (SELECT q.name FROM dbq_store.queue q WHERE q.id = $1);
BEGIN
  RETURN QUERY
  SELECT c.key, h.held_by,
         concat(h.cause, CASE WHEN h.seq <> coalesce(head.seq, 0) THEN format('; message %s has since left the queue', h.seq) END),
         h.held_at, round(extract(epoch FROM clock_timestamp() - h.held_at), 3), c.messages,
         head.seq, head.id, coalesce(head.rollbacks, 0), head.last_error, dbq_store.key_remedy(queue, ROW(h.*)::dbq_store.held_key, head.seq)
  FROM dbq_store.key_contents($1, keys) c
  CROSS JOIN LATERAL (SELECT * FROM dbq_store.held_key k WHERE k.queue_id = $1 AND k.key = c.key OFFSET 0) h
  LEFT JOIN LATERAL (SELECT * FROM dbq_store.numbered($1, ARRAY[h.seq, c.first_seq]) LIMIT 1) head ON true
  ORDER BY h.held_at, h.key;
END $$;

CREATE OR REPLACE VIEW dbq_store.held_key_state AS
SELECT q.name AS queue, q.group_name AS "group", h.*
FROM dbq_store.queue q, dbq_store.keys_held_on(q.id, NULL, NULL) h WHERE q.ordering IS NOT NULL;

-- The keys whose first message is waiting for its time to run again.
CREATE OR REPLACE FUNCTION dbq_store.keys_waiting_on(queue_id integer, most bigint)
RETURNS TABLE (key text, runs_at timestamptz, messages bigint, head_seq bigint, head_id bigint, rollbacks integer, last_error text)
STABLE LANGUAGE sql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  WITH resting AS MATERIALIZED (
    SELECT * FROM dbq_store.parked_heads($1) p
    WHERE p.runs_at IS NOT NULL AND NOT EXISTS (SELECT FROM dbq_store.held_key h WHERE h.queue_id = $1 AND h.key = p.key) LIMIT most)
  SELECT c.key, head.retry_at, c.messages, head.seq, head.id, coalesce(head.rollbacks, 0), head.last_error
  FROM dbq_store.key_contents($1, ARRAY(SELECT key FROM resting)) c, dbq_store.numbered($1, ARRAY[c.first_seq]) head ORDER BY c.key
$$;

-- Lifts holds. Each head starts its count of rollbacks afresh, as after eedbqstart.
CREATE OR REPLACE FUNCTION dbq_store.lift_holds(q dbq_store.queue, keys text[], head_seqs bigint[]) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  PERFORM dbq_store.clear_rollbacks(q.id, seq) FROM unnest(head_seqs) seq;
  DELETE FROM dbq_store.held_key WHERE queue_id = q.id AND key = ANY (keys);
  INSERT INTO dbq_store.released_key SELECT q.id, unnest(keys) ON CONFLICT DO NOTHING;
  -- That wakes its lanes.
  UPDATE dbq_store.queue SET revision = dbq_store.next_revision() WHERE id = q.id;
END $$;

-- With a NULL key, all of them, or all that no operator has held. One that is named may only be waiting to run again.
-- Returns how many it released.
CREATE OR REPLACE FUNCTION dbq_store.release_keys(queue text, key text, only_failed boolean, who text, why text) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.queue_with_keys(queue);
  keys text[];
  head_seqs bigint[];
BEGIN
  SELECT array_agg(h.key), array_agg(h.head_seq) INTO keys, head_seqs FROM dbq_store.keys_held_on(q.id, $2, NULL) h
  WHERE h.held_by <> 'operator' OR NOT only_failed;
  IF keys IS NULL AND key IS NOT NULL THEN
    SELECT array_agg(c.key), array_agg(head.seq) INTO keys, head_seqs
    FROM dbq_store.key_contents(q.id, ARRAY[$2]) c, dbq_store.numbered(q.id, ARRAY[c.first_seq]) head WHERE head.retry_at > clock_timestamp();
  END IF;
  IF keys IS NULL THEN
    RETURN 0;
  END IF;
  PERFORM dbq_store.lift_holds(q, keys, head_seqs);
  PERFORM dbq_store.add_to_audit(who, queue, 'release key ' || released, why) FROM unnest(keys) released;
  RETURN cardinality(keys);
END $$;

-- For an operator who was shown a hold: it may since have been lifted, taken over, or made again over another body.
CREATE OR REPLACE FUNCTION dbq_store.check_same_hold(queue text, key text, seen_at timestamptz, seen_cause text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.queue_with_keys(queue);
BEGIN
  IF NOT EXISTS (SELECT FROM dbq_store.keys_held_on(q.id, $2, NULL) h WHERE (h.held_at, h.cause) = (seen_at, seen_cause)) THEN
    PERFORM dbq_store.fail(${not_allowed}, format('the hold of key %s has changed since it was shown', key), 'Nothing was changed. Look at it again.');
  END IF;
END $$;

-- The head of a held key, for a change to it. `seq`, if given, is the message that the operator has looked at.
CREATE OR REPLACE FUNCTION dbq_store.held_head(q dbq_store.queue, key text, seq bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  head bigint;
BEGIN
  SELECT h.head_seq INTO head FROM dbq_store.keys_held_on(q.id, $2, NULL) h;
  IF NOT FOUND THEN
    PERFORM dbq_store.fail(${not_allowed}, format('key %s is not held on queue %s', key, q.name),
                           format('Nothing was changed. To hold it: tpmon key hold -q %s %s', q.name, dbq_store.key_operand(key)));
  ELSIF head IS NULL THEN
    PERFORM dbq_store.fail(${not_allowed}, format('key %s has no message on queue %s', key, q.name), 'Nothing was changed, and it is still held.');
  ELSIF head <> seq THEN
    PERFORM dbq_store.fail(${not_allowed}, format('the head of key %s is message %s, not %s', key, head, seq),
                           'Nothing was changed. That message may have been dealt with already. Its number on the queue is not its id.');
  END IF;
  RETURN head;
END $$;

-- These two release the key as well, and return the number of its head.
CREATE OR REPLACE FUNCTION dbq_store.skip_key(queue text, key text, seq bigint, who text, why text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.queue_with_keys(queue);
  head bigint := dbq_store.held_head(q, key, seq);
BEGIN
  PERFORM dbq_store.make_dead_letters(q.id, ARRAY[head], 'skipped', coalesce(why, 'skipped by ' || who));
  PERFORM dbq_store.remove(q.id, ARRAY[head]);
  PERFORM dbq_store.lift_holds(q, ARRAY[key], '{}');
  PERFORM dbq_store.add_to_audit(who, queue, format('skip seq %s and release key %s', head, key), why);
  RETURN head;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.correct_key(queue text, key text, seq bigint, body bytea, who text, why text) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
  q dbq_store.queue := dbq_store.queue_with_keys(queue);
  head bigint := dbq_store.held_head(q, key, seq);
BEGIN
  IF octet_length(body) > least(q.longest, ${longest_body}) THEN
    PERFORM dbq_store.fail(${too_long}, dbq_store.describe_obstacle(${too_long}, q, octet_length(body)));
  END IF;
  PERFORM dbq_store.keep_original(m, q.name, dbq_store.failed_attempts(m), who, why) FROM dbq_store.numbered(q.id, ARRAY[head]) m;
  -- An envelope may hold the old body in AMQP's own form.
  UPDATE dbq_store.message m SET body = $4, envelope = substr(m.envelope, 1, 0) WHERE m.queue_id IN (q.id, -q.id) AND m.seq = head;
  IF NOT FOUND THEN
    PERFORM dbq_store.fail_missing(false);
  END IF;
  PERFORM dbq_store.lift_holds(q, ARRAY[key], ARRAY[head]);
  PERFORM dbq_store.add_to_audit(who, queue, format('correct the body of seq %s and release key %s', head, key), why);
  RETURN head;
END $$;

-- When a group's queues change, a key is also held on the queue that it now chooses. Its old hold stays for those who put to
-- that queue by name, unless the queue has gone.
CREATE OR REPLACE FUNCTION dbq_store.extend_holds(old_members integer[], members integer[]) RETURNS void LANGUAGE sql AS $$
  INSERT INTO dbq_store.held_key SELECT dbq_store.member_for_key(members, key), key, held_at, held_by, cause FROM dbq_store.held_key
  WHERE queue_id = ANY (old_members) AND queue_id = dbq_store.member_for_key(old_members, key) AND key !~ '^[(]message [0-9]+[)]$'
  ON CONFLICT DO NOTHING;
  WITH dropped AS (
    DELETE FROM dbq_store.held_key h USING dbq_store.queue q
    WHERE q.id = ANY (old_members) AND q.retired AND h.queue_id = q.id AND NOT dbq_store.holds_any(q.id) RETURNING h.queue_id, h.key)
  INSERT INTO dbq_store.released_key TABLE dropped ON CONFLICT DO NOTHING;
$$;
