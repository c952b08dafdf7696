-- The dispatcher of a queue that is ordered by key, and the transactions that it deals messages to. dbq/README.md has the argument.

-- Makes the caller the queue's dispatcher, and every other one stale. NULL if it must try again.
-- A transaction that keeps a snapshot might not see the new token, so for those the catalog's revision rises too.
CREATE OR REPLACE FUNCTION dbq_store.fence_keys(queue_id integer, revision bigint, services_keep_snapshots boolean) RETURNS uuid
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  fresh uuid := gen_random_uuid();
BEGIN
  IF NOT pg_try_advisory_xact_lock(dbq_store.parking_lock(), queue_id) THEN
    RETURN NULL;
  ELSIF NOT EXISTS (SELECT FROM dbq_store.queue q WHERE (q.id, q.revision) = (queue_id, fence_keys.revision)) THEN
    RETURN NULL;
  ELSIF services_keep_snapshots THEN
    -- An apply that has this row may be waiting for the lock above.
    PERFORM FROM dbq_store.manager FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
      RETURN NULL;
    END IF;
    PERFORM dbq_store.next_revision();
  END IF;
  INSERT INTO dbq_store.dispatcher VALUES (queue_id, fresh) ON CONFLICT ON CONSTRAINT dispatcher_pkey DO UPDATE SET token = fresh;
  RETURN fresh;
END $$;

-- The first parked message of each key. Each step of the recursion leaps to the next key in the index.
CREATE OR REPLACE FUNCTION dbq_store.parked_heads(queue_id integer) RETURNS TABLE (key text, seq bigint, runs_at timestamptz)
STABLE LANGUAGE sql AS $$
  WITH RECURSIVE head AS (
    (SELECT m.parked_under, m.seq, m.retry_at, m.expires_at FROM dbq_store.message m
     WHERE -m.queue_id = $1 AND m.parked_under IS NOT NULL ORDER BY 1, 2 LIMIT 1)
    UNION ALL
    SELECT next.* FROM head, LATERAL (
      SELECT m.parked_under, m.seq, m.retry_at, m.expires_at FROM dbq_store.message m
      WHERE -m.queue_id = $1 AND m.parked_under > head.parked_under ORDER BY 1, 2 LIMIT 1) next)
  SELECT parked_under, seq, CASE WHEN retry_at IS NOT NULL THEN least(retry_at, expires_at) END FROM head
$$;

-- What a new dispatcher starts from. No row: an earlier one's transactions are still open. Otherwise the first row has the
-- number below which nothing unparked is left, and the highest parked number. Each later row is a key with parked messages.
CREATE OR REPLACE FUNCTION dbq_store.take_over_keys(queue_id integer)
RETURNS TABLE (key text, seq bigint, last_parked bigint, held boolean, wait_ms bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  now timestamptz := clock_timestamp();
  held_keys text[];
BEGIN
  IF NOT pg_try_advisory_xact_lock(dbq_store.queue_lock(), queue_id) THEN
    RETURN;
  END IF;
  held_keys := ARRAY(SELECT h.key FROM dbq_store.held_key h WHERE h.queue_id = $1);
  RETURN QUERY
  SELECT NULL::text, (SELECT least(lower(c.counted + c.uncounted), dbq_store.lowest_dormant(c)) FROM dbq_store.newest_census($1) c),
         (SELECT max(m.seq) FROM dbq_store.message m WHERE m.queue_id = -$1), NULL::boolean, NULL::bigint
  UNION ALL
  SELECT p.key, p.seq, NULL, p.key IN (SELECT unnest(held_keys)), ceil(date_part('epoch', p.runs_at - now) * 1000)::bigint
  FROM dbq_store.parked_heads($1) p;
END $$;

-- Whether the token is the queue's dispatcher's.
CREATE OR REPLACE FUNCTION dbq_store.dispatches(queue_id integer, token uuid) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN EXISTS (SELECT FROM dbq_store.dispatcher d WHERE d.queue_id = $1 AND d.token = $2);
END $$;

-- Parks messages, and tells which keys an operator has released. `current` is NULL if it must try again.
CREATE OR REPLACE FUNCTION dbq_store.park(queue_id integer, token uuid, seqs bigint[]) RETURNS TABLE (current boolean, released text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  parked integer;
  wanted bigint;
BEGIN
  IF pg_try_advisory_xact_lock(dbq_store.parking_lock(), queue_id) THEN
    current := dbq_store.dispatches(queue_id, token);
  END IF;
  RETURN NEXT;
  IF current IS NOT TRUE THEN
    RETURN;
  END IF;
  UPDATE dbq_store.message m SET queue_id = -m.queue_id, parked_under = dbq_store.order_key(m.key, m.id)
  WHERE m.ctid = ANY (ARRAY(SELECT * FROM dbq_store.places($1, seqs))) AND m.parked_under IS NULL;
  GET DIAGNOSTICS parked = ROW_COUNT;
  -- The others have gone, or another transaction has just changed them.
  IF parked < cardinality(seqs) THEN
    FOREACH wanted IN ARRAY seqs LOOP
      UPDATE dbq_store.message m SET queue_id = -m.queue_id, parked_under = dbq_store.order_key(m.key, m.id) WHERE (m.queue_id, m.seq) = ($1, wanted);
    END LOOP;
  END IF;
  RETURN QUERY DELETE FROM dbq_store.released_key r WHERE r.queue_id = $1 RETURNING true, r.key;
END $$;

-- The next parked numbers of each key. `place` counts the keys from 1.
CREATE OR REPLACE FUNCTION dbq_store.parked_numbers(queue_id integer, keys text[], floors bigint[], most integer)
RETURNS TABLE (place bigint, seq bigint) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN QUERY
  SELECT wanted.place, next.seq FROM unnest(keys, floors) WITH ORDINALITY wanted(key, floor, place), LATERAL (
    SELECT m.seq FROM dbq_store.message m
    WHERE -m.queue_id = $1 AND m.parked_under = wanted.key AND m.seq >= wanted.floor ORDER BY m.seq LIMIT most) next;
END $$;

-- The dispatcher's forward read, which needs no body. The first row has what the scan floor needs.
CREATE OR REPLACE FUNCTION dbq_store.scan_keys(queue_id integer, numbers int8multirange, most integer)
RETURNS TABLE (seq bigint, key text) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN QUERY
  SELECT pg_sequence_last_value(q.sequence), pg_current_snapshot()::text FROM dbq_store.queue q WHERE q.id = $1
  UNION ALL (SELECT m.seq, dbq_store.order_key(m.key, m.id) FROM dbq_store.waiting($1, numbers) m LIMIT most);
END $$;

-- Lets a transaction serve the messages that were dealt to it, beside others of the same dispatcher. The first row is as in
-- dbq_store.park(), and each later one names a key that is held.
CREATE OR REPLACE FUNCTION dbq_store.enter_keys(queue_id integer, token uuid, keys text[]) RETURNS TABLE (current boolean, held text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  IF NOT pg_try_advisory_xact_lock_shared(dbq_store.queue_lock(), queue_id) THEN
    RETURN NEXT;
    RETURN;
  END IF;
  -- A later statement than the lock, so whoever has waited for the lock's holders has either waited for this one, or is seen.
  RETURN QUERY
  SELECT dbq_store.dispatches($1, token), NULL::text
  UNION ALL SELECT true, h.key FROM unnest(keys) dealt, LATERAL (
    SELECT k.key FROM dbq_store.held_key k WHERE k.queue_id = $1 AND k.key = dealt OFFSET 0) h
  WHERE EXISTS (SELECT FROM dbq_store.held_key k WHERE k.queue_id = $1);
END $$;

-- The same checks for a service that has entered before, and has taken the queue's lock again.
CREATE OR REPLACE FUNCTION dbq_store.check_still_dealt(queue_id integer, token uuid, seq bigint) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  its_key text := (SELECT dbq_store.order_key(m.key, m.id) FROM dbq_store.numbered($1, ARRAY[$3]) m);
BEGIN
  IF dbq_store.keeps_snapshot() THEN
    PERFORM dbq_store.check_snapshot();
  END IF;
  IF its_key IS NULL OR NOT dbq_store.dispatches($1, token)
     OR EXISTS (SELECT FROM dbq_store.held_key h WHERE h.queue_id = $1 AND h.key = its_key) THEN
    PERFORM dbq_store.fail(${out_of_date}, 'the message''s key has been held or taken over since its rollback');
  END IF;
END $$;

-- Keeps dbq_store.expire() from messages that are about to run. Returns whether all of them are still there.
CREATE OR REPLACE FUNCTION dbq_store.keep_from_expiring(queue_id integer, seqs bigint[]) RETURNS boolean LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  RETURN (SELECT count(*) FROM unnest(seqs) wanted, LATERAL (
    SELECT FROM dbq_store.message m WHERE m.queue_id IN ($1, -$1) AND m.seq = wanted FOR UPDATE) locked) = cardinality(seqs);
END $$;

-- Brings every parked message back where getters and the plain reader look.
CREATE OR REPLACE FUNCTION dbq_store.unpark_all(queue_id integer) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  numbers int8range;
BEGIN
  PERFORM pg_advisory_xact_lock(dbq_store.parking_lock(), queue_id);
  PERFORM pg_advisory_xact_lock(dbq_store.census_lock(), queue_id);
  DELETE FROM dbq_store.dispatcher d WHERE d.queue_id = $1;
  WITH moved AS (UPDATE dbq_store.message m SET queue_id = $1, parked_under = NULL WHERE m.queue_id = -$1 RETURNING m.seq)
  SELECT int8range(min(seq), max(seq) + 1) INTO numbers FROM moved HAVING count(*) > 0;
  UPDATE dbq_store.census c SET counted = c.counted + (int8multirange(numbers) - c.uncounted)
  WHERE c.queue_id = $1 AND numbers IS NOT NULL;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.heeds_holds(q dbq_store.queue) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN q.ordering IS NOT NULL AND q.access = 'uap';

-- How many holds a change of a queue's definitions would put out of force.
CREATE OR REPLACE FUNCTION dbq_store.holds_suspended(was dbq_store.queue, becomes dbq_store.queue) RETURNS bigint STABLE LANGUAGE sql
RETURN (SELECT count(*) FROM dbq_store.held_key h WHERE h.queue_id = was.id AND dbq_store.heeds_holds(was) AND NOT dbq_store.heeds_holds(becomes));

-- Only a dispatcher reads parked messages and heeds held keys. A queue that could no longer heed them stops, so that a
-- change of its definitions lets no held message through. The holds stay, in case that change is taken back.
CREATE OR REPLACE FUNCTION dbq_store.leave_ordering_by_key() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  suspended bigint := dbq_store.holds_suspended(OLD, NEW);
BEGIN
  IF NEW.ordering IS NULL OR NEW.service IS NULL THEN
    PERFORM dbq_store.unpark_all(NEW.id);
  END IF;
  IF suspended > 0 THEN
    NEW.stop_survives_start := true;
    NEW.stop_reason := concat(NEW.stop_reason || '; and ', format(
      'it ceased to be served by key while %s of its keys were held; resuming it ends those holds, unless it is served by key again', suspended));
  END IF;
  RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER leave_ordering_by_key BEFORE UPDATE OF ordering, service, access ON dbq_store.queue FOR EACH ROW
WHEN (OLD.ordering IS NOT NULL AND (NEW.ordering IS NULL OR OLD.service IS DISTINCT FROM NEW.service OR OLD.access <> NEW.access))
EXECUTE FUNCTION dbq_store.leave_ordering_by_key();
