-- A queue's depth without counting the queue. dbq/README.md has the argument.

CREATE OR REPLACE FUNCTION dbq_store.open_in_snapshot() RETURNS bigint[] STABLE LANGUAGE sql
RETURN ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot())::xid::text::bigint);

-- The dormant numbers that may be messages in the caller's snapshot, since one of their writers is no longer open there.
CREATE OR REPLACE FUNCTION dbq_store.woken(queue_id integer, writers bigint[], writers_since bigint[]) RETURNS int8multirange
STABLE LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  RETURN (SELECT coalesce(range_agg(span), '{}') FROM dbq_store.dormant d, unnest(d.seqs) span
          WHERE d.queue_id = $1 AND d.census >= (SELECT min(since) FROM unnest(writers, writers_since) each(writer, since)
                                                 WHERE writer NOT IN (SELECT unnest(dbq_store.open_in_snapshot()))));
END $$;

-- The woken numbers are among its uncounted ones, so those hold only for the statement that asks.
CREATE OR REPLACE FUNCTION dbq_store.newest_census(queue_id integer) RETURNS SETOF dbq_store.census
STABLE LANGUAGE sql AS $$
  SELECT c.queue_id, number, drawn, waiting, gone, counted,
         CASE WHEN dormant = 0 THEN uncounted ELSE uncounted + dbq_store.woken(c.queue_id, writers, writers_since) END,
         parked_from, tickets_from, dormant, writers, writers_since
  FROM dbq_store.census c WHERE c.queue_id = newest_census.queue_id ORDER BY c.number DESC LIMIT 1
$$;

-- Holds the number of every message that the calling statement can see on the queue, unless it is parked.
CREATE OR REPLACE FUNCTION dbq_store.occupied(queue_id integer) RETURNS int8multirange STABLE LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  RETURN (SELECT c.counted + c.uncounted FROM dbq_store.newest_census(queue_id) c);
END $$;

-- Holds the number of every message that is on the queue or ever will be, parked or not.
CREATE OR REPLACE FUNCTION dbq_store.every_number(queue_id integer) RETURNS int8multirange STABLE LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  RETURN (SELECT int8multirange(int8range(c.parked_from, upper(c.uncounted))) FROM dbq_store.newest_census(queue_id) c);
END $$;

CREATE OR REPLACE FUNCTION dbq_store.removals(queue_id integer, numbers int8multirange)
RETURNS TABLE (place tid, run int8range) STABLE LANGUAGE sql AS $$
  SELECT r.* FROM unnest(numbers) span, LATERAL (
    SELECT r.ctid, int8range(r.first_seq, r.last_seq + 1) FROM dbq_store.removal r
    WHERE r.queue_id = removals.queue_id AND r.first_seq >= lower(span) AND r.first_seq < upper(span) OFFSET 0) r
$$;

-- The runs of numbers that have been removed since a census.
CREATE OR REPLACE FUNCTION dbq_store.removed_since(c dbq_store.census) RETURNS SETOF int8range STABLE LANGUAGE sql AS $$
  SELECT run FROM dbq_store.removals(c.queue_id, c.counted + c.uncounted)
  UNION ALL SELECT unnest(seqs) FROM dbq_store.ticketed_removal WHERE queue_id = c.queue_id AND ticket >= c.tickets_from
$$;

CREATE OR REPLACE FUNCTION dbq_store.how_many(numbers int8multirange) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT coalesce(sum(upper(span) - lower(span)), 0) FROM unnest(numbers) span);
END $$;

-- Exact for the caller's snapshot, at a cost in proportion to the traffic since the last census.
CREATE OR REPLACE FUNCTION dbq_store.depth(queue_id integer) RETURNS bigint STABLE LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN (
    SELECT c.waiting + (SELECT count(*) FROM dbq_store.waiting_or_parked(c.queue_id, c.uncounted))
         - coalesce((SELECT dbq_store.how_many(range_agg(run) - c.uncounted) FROM dbq_store.removed_since(c) run HAVING count(*) > 0), 0)
    FROM dbq_store.newest_census(depth.queue_id) c);
END $$;

CREATE OR REPLACE FUNCTION dbq_store.holds_any(queue_id integer) RETURNS boolean STABLE LANGUAGE sql
RETURN dbq_store.depth(queue_id) > 0 OR EXISTS (SELECT FROM dbq_store.delayed d WHERE d.queue_id = holds_any.queue_id);

CREATE OR REPLACE FUNCTION dbq_store.has_room(q dbq_store.queue, incoming integer) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off AS $$
DECLARE
  excess bigint;
BEGIN
  -- Every number drawn and not known to be gone may be a message, so this bounds the depth from above.
  IF coalesce(pg_sequence_last_value(q.sequence), 0) - (SELECT gone FROM dbq_store.newest_census(q.id)) + incoming
     <= q.capacity THEN
    RETURN true;
  END IF;
  excess := dbq_store.depth(q.id) + incoming - q.capacity;
  IF excess = 1 AND q.service IS NOT NULL THEN
    -- A service that puts to its own queue may use the slot that its message is about to free.
    RETURN pg_backend_pid() IN (SELECT pid FROM dbq_store.queue_holders(q.id));
  END IF;
  RETURN coalesce(excess <= 0, false);
END $$;

CREATE OR REPLACE FUNCTION dbq_store.to_ranges(numbers bigint[]) RETURNS int8multirange IMMUTABLE LANGUAGE sql AS $$
  SELECT CASE
    WHEN count(*) = 0 THEN '{}'
    WHEN count(*) = max(n) - min(n) + 1 THEN int8multirange(int8range(min(n), max(n) + 1))
    ELSE (SELECT range_agg(run) FROM (
            SELECT int8range(min(n), max(n) + 1) AS run
            FROM (SELECT n, n - row_number() OVER (ORDER BY n) AS island FROM unnest(numbers) n) numbered
            GROUP BY island) runs) END
  FROM (SELECT unnest(numbers)) each(n)
$$;

-- The ticket from which the next census must look for a queue's ticketed removals, if it reads them now. Their writers hold
-- the lock shared from before they draw a ticket.
CREATE OR REPLACE FUNCTION dbq_store.next_tickets_from(c dbq_store.census) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  last_ticket bigint := (SELECT max(ticket) FROM dbq_store.ticketed_removal WHERE queue_id = c.queue_id AND ticket >= c.tickets_from);
BEGIN
  IF last_ticket IS NULL THEN
    RETURN c.tickets_from;
  ELSIF NOT pg_try_advisory_xact_lock(dbq_store.ticket_lock(), c.queue_id) THEN
    RETURN c.tickets_from;
  END IF;
  RETURN last_ticket + 1;
END $$;

-- The xids of the other transactions that may yet commit a number which the sequence has given. One that is being prepared
-- has its locks under two names for a moment, so every prepared one counts.
CREATE OR REPLACE FUNCTION dbq_store.writing_xids(sequence regclass) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
  running bigint[];
BEGIN
  WITH locks AS MATERIALIZED (SELECT * FROM pg_catalog.pg_locks WHERE granted AND pid <> pg_catalog.pg_backend_pid())
  SELECT array_agg(xid) INTO running FROM (
    -- The others are its subtransactions'.
    SELECT DISTINCT ON (pid) transactionid::text::bigint AS xid FROM locks
    WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND pid IN (
      SELECT pid FROM locks WHERE relation = sequence::oid AND mode = 'RowExclusiveLock'
        AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()))
    ORDER BY pid, age(transactionid) DESC) oldest;
  RETURN running || ARRAY(SELECT transaction::text::bigint FROM pg_catalog.pg_prepared_xacts WHERE database = pg_catalog.current_database());
END $$;

CREATE OR REPLACE FUNCTION dbq_store.lowest_dormant(c dbq_store.census) RETURNS bigint STABLE LANGUAGE sql
RETURN (SELECT lower(seqs) FROM dbq_store.dormant d
        WHERE d.queue_id = c.queue_id AND d.census >= (SELECT min(since) FROM unnest(c.writers_since) since) ORDER BY d.census LIMIT 1);

-- Ends a census. Of the numbers that it did not see, those that none of `open_writers` can have drawn are gone for good, and the
-- others are dormant. `woken` were dormant and have been looked at, and `found_now` turned out to be messages.
CREATE OR REPLACE FUNCTION dbq_store.settle_unseen(c dbq_store.census, open_writers bigint[], woken int8multirange, found_now int8multirange)
RETURNS dbq_store.census LANGUAGE plpgsql AS $$
DECLARE
  unseen int8multirange := c.uncounted * int8multirange(int8range(0, c.drawn + 1)) - woken;
  oldest bigint := (SELECT min(since) FROM unnest(c.writers_since) since);
  still_open bigint;
BEGIN
  c.uncounted := c.uncounted * int8multirange(int8range(c.drawn + 1, NULL));
  SELECT array_agg(writer), array_agg(since), min(since) INTO c.writers, c.writers_since, still_open
  FROM (SELECT DISTINCT unnest(open_writers)) each(writer), coalesce(c.writers_since[array_position(c.writers, writer)], c.number) since;
  found_now := found_now * woken;
  IF NOT isempty(found_now) THEN
    UPDATE dbq_store.dormant d SET seqs = seqs - found_now WHERE d.queue_id = c.queue_id AND d.census >= oldest AND seqs && found_now;
    DELETE FROM dbq_store.dormant d WHERE d.queue_id = c.queue_id AND d.census >= oldest AND isempty(seqs);
    c.dormant := c.dormant - dbq_store.how_many(found_now);
  END IF;
  WITH rolled_back AS (
    DELETE FROM dbq_store.dormant d WHERE d.queue_id = c.queue_id AND d.census >= oldest AND d.census < coalesce(still_open, c.number) RETURNING seqs)
  SELECT c.dormant - coalesce(sum(dbq_store.how_many(seqs)), 0) INTO c.dormant FROM rolled_back;
  IF still_open IS NOT NULL AND NOT isempty(unseen) THEN
    INSERT INTO dbq_store.dormant VALUES (c.queue_id, c.number, unseen);
    c.dormant := c.dormant + dbq_store.how_many(unseen);
  END IF;
  IF c.dormant = 0 THEN
    SELECT NULL, NULL INTO c.writers, c.writers_since;
  END IF;
  c.gone := c.drawn - c.waiting - c.dormant;
  RETURN c;
END $$;

-- Counts what has arrived and folds in what has left, 100,000 numbers at most. Returns whether more remain.
CREATE OR REPLACE FUNCTION dbq_store.take_census(queue_id integer) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  sequence regclass := (SELECT q.sequence FROM dbq_store.queue q WHERE q.id = take_census.queue_id);
  c dbq_store.census;
  last_drawn bigint;
  open_writers bigint[];
  woken int8multirange;
  arrived bigint[];
  removed int8multirange;
  seen int8multirange;
  head bigint;
  first_parked bigint;
  tickets_from bigint;
BEGIN
  IF dbq_store.keeps_snapshot() THEN
    RETURN false;
  ELSIF NOT pg_try_advisory_xact_lock(dbq_store.census_lock(), queue_id) THEN
    RETURN false;
  END IF;
  SELECT * INTO c FROM dbq_store.census n WHERE n.queue_id = $1 ORDER BY n.number DESC LIMIT 1;
  IF NOT FOUND THEN
    RETURN false;  -- A temporary queue that has gone.
  END IF;

  -- In this order, each number up to last_drawn is visible below, or rolled back, or belongs to one of open_writers.
  last_drawn := coalesce(pg_sequence_last_value(sequence), 0);
  open_writers := dbq_store.writing_xids(sequence);
  c.drawn := greatest(c.drawn, least(last_drawn, c.drawn + 100000));
  tickets_from := dbq_store.next_tickets_from(c);
  WITH awake (numbers) AS MATERIALIZED (SELECT dbq_store.woken(c.queue_id, c.writers, c.writers_since)),
  folded AS (
    DELETE FROM dbq_store.removal
    WHERE ctid = ANY (ARRAY(SELECT place FROM awake, dbq_store.removals(c.queue_id, c.counted + c.uncounted + numbers)))
    RETURNING int8range(first_seq, last_seq + 1) AS run),
  folded_parked AS (
    DELETE FROM dbq_store.ticketed_removal r WHERE r.queue_id = c.queue_id AND r.ticket >= c.tickets_from RETURNING seqs)
  SELECT coalesce(range_agg(run), '{}'), (SELECT numbers FROM awake),
         -- Only a writer whose numbers have been looked at may be forgotten.
         open_writers || ARRAY(SELECT unnest(c.writers) INTERSECT SELECT unnest(dbq_store.open_in_snapshot())),
         ARRAY(SELECT m.seq FROM awake, dbq_store.waiting_or_parked(
           c.queue_id, c.uncounted * int8multirange(int8range(0, c.drawn + 1)) + numbers) m ORDER BY 1),
         (SELECT m.seq FROM dbq_store.waiting(c.queue_id, c.counted) m LIMIT 1),
         (SELECT m.seq FROM dbq_store.waiting(-c.queue_id, int8multirange(int8range(c.parked_from, upper(c.uncounted)))) m LIMIT 1)
  INTO removed, woken, open_writers, arrived, head, first_parked FROM (TABLE folded UNION ALL SELECT unnest(seqs) FROM folded_parked) runs;

  c.uncounted := c.uncounted + woken;
  c.waiting := c.waiting + cardinality(arrived) - dbq_store.how_many(removed - c.uncounted);
  seen := dbq_store.to_ranges(arrived);
  c.counted := CASE WHEN head IS NULL THEN '{}' ELSE c.counted * int8multirange(int8range(head, NULL)) END;
  IF cardinality(arrived) > 0 THEN
    -- One range for the new tail, however many holes it has, and exact ranges for late commits below it.
    c.counted := c.counted + seen + int8multirange(int8range(
      least(greatest(arrived[1], (SELECT max(lower(span)) FROM unnest(c.uncounted) span)), c.drawn + 1), c.drawn + 1));
  END IF;
  c.uncounted := c.uncounted - seen - removed;

  c := dbq_store.settle_unseen(c, open_writers, woken, seen + removed);
  c.parked_from := least(first_parked, lower(c.counted + c.uncounted), dbq_store.lowest_dormant(c));
  c.tickets_from := tickets_from;

  DELETE FROM dbq_store.census older WHERE older.queue_id = c.queue_id AND older.number = c.number;
  c.number := c.number + 1;
  INSERT INTO dbq_store.census SELECT c.*;
  RETURN c.drawn < last_drawn;
END $$;

-- Puts keep the census up where no monitor does. It waits for the commit, since a census keeps out every other until then.
CREATE OR REPLACE FUNCTION dbq_store.request_census(queue_id integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  place tid;
BEGIN
  INSERT INTO dbq_store.census_request VALUES (queue_id) RETURNING ctid INTO place;
  DELETE FROM dbq_store.census_request WHERE ctid = place;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.take_requested_census() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
BEGIN
  PERFORM dbq_store.take_census(q.id) FROM dbq_store.queue q, dbq_store.newest_census(q.id) c
  WHERE q.id = NEW.queue_id AND pg_sequence_last_value(q.sequence) - c.drawn > ${puts_to_a_census} / 2;
  RETURN NULL;
END $$;

DO $$
BEGIN
  IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'dbq_store.census_request'::regclass) THEN
    CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON dbq_store.census_request DEFERRABLE INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION dbq_store.take_requested_census();
  END IF;
END $$;

-- Of one queue or group, or with a NULL target of all.
CREATE OR REPLACE FUNCTION dbq_store.behind_census(target text, is_group boolean) RETURNS SETOF integer LANGUAGE sql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  SELECT q.id FROM (SELECT id FROM dbq_store.queue WHERE target IS NULL
                    UNION ALL SELECT id FROM dbq_store.queues_of(target, is_group)) q, dbq_store.newest_census(q.id) c
  WHERE EXISTS (SELECT FROM dbq_store.message m WHERE m.queue_id = q.id AND m.seq > c.drawn + 10000 OFFSET 0)
     OR c.dormant > 1000 AND lower(c.uncounted) <= c.drawn
$$;
