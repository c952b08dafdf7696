-- A queue's depth without counting the queue. dbq/README.md has the argument.

CREATE OR REPLACE FUNCTION dbq_store.newest_census(queue_id integer) RETURNS SETOF dbq_store.census
STABLE LANGUAGE sql AS $$
  SELECT * FROM dbq_store.census c WHERE c.queue_id = newest_census.queue_id ORDER BY c.number DESC LIMIT 1
$$;

-- Holds the number of every message that is on the queue or ever will be, unless it is parked.
CREATE OR REPLACE FUNCTION dbq_store.occupied(queue_id integer) RETURNS int8multirange STABLE LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  RETURN (SELECT c.counted + c.uncounted FROM dbq_store.newest_census(queue_id) c);
END $$;

-- The same with the parked ones.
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

-- A number that a census has not seen is gone for good once every transaction that might have drawn it has ended.
-- `writers` are those that are open now.
CREATE OR REPLACE FUNCTION dbq_store.give_up_rolled_back(c dbq_store.census, writers text[]) RETURNS dbq_store.census
IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE
  unseen int8multirange := c.uncounted * int8multirange(int8range(0, c.drawn + 1));
BEGIN
  IF NOT (c.writers && writers OR 'prepared' = ANY (writers)) THEN
    c.uncounted := c.uncounted - CASE WHEN cardinality(writers) = 0 THEN unseen ELSE c.doubtful END;
    unseen := unseen * c.uncounted;
    c.doubtful := unseen;
    c.writers := writers;
  END IF;
  c.gone := c.drawn - c.waiting - dbq_store.how_many(unseen);
  RETURN c;
END $$;

-- Counts what has arrived and folds in what has left, 100,000 numbers at most. Returns whether more remain.
CREATE OR REPLACE FUNCTION dbq_store.take_census(queue_id integer) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  sequence regclass := (SELECT q.sequence FROM dbq_store.queue q WHERE q.id = take_census.queue_id);
  c dbq_store.census;
  last_drawn bigint;
  writers text[];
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
  SELECT * INTO c FROM dbq_store.newest_census(queue_id);
  IF NOT FOUND THEN
    RETURN false;  -- A temporary queue that has gone.
  END IF;

  -- In this order, each number up to last_drawn is visible below, or rolled back, or belongs to one of writers.
  last_drawn := coalesce(pg_sequence_last_value(sequence), 0);
  writers := dbq_store.open_writers(ARRAY[sequence]);
  c.drawn := greatest(c.drawn, least(last_drawn, c.drawn + 100000));
  tickets_from := dbq_store.next_tickets_from(c);
  WITH folded AS (
    DELETE FROM dbq_store.removal
    WHERE ctid = ANY (ARRAY(SELECT place FROM dbq_store.removals(c.queue_id, c.counted + c.uncounted)))
    RETURNING int8range(first_seq, last_seq + 1) AS run),
  folded_parked AS (
    DELETE FROM dbq_store.ticketed_removal r WHERE r.queue_id = c.queue_id AND r.ticket >= c.tickets_from RETURNING seqs)
  SELECT coalesce(range_agg(run), '{}'),
         ARRAY(SELECT m.seq FROM dbq_store.waiting_or_parked(
           c.queue_id, c.uncounted * int8multirange(int8range(0, c.drawn + 1))) m ORDER BY 1),
         (SELECT m.seq FROM dbq_store.waiting(c.queue_id, c.counted) m LIMIT 1),
         (SELECT m.seq FROM dbq_store.waiting(-c.queue_id, int8multirange(int8range(c.parked_from, upper(c.uncounted)))) m LIMIT 1)
  INTO removed, arrived, head, first_parked FROM (TABLE folded UNION ALL SELECT unnest(seqs) FROM folded_parked) runs;

  c.waiting := c.waiting + cardinality(arrived) - dbq_store.how_many(removed - c.uncounted);
  seen := dbq_store.to_ranges(arrived);
  c.counted := CASE WHEN head IS NULL THEN '{}' ELSE c.counted * int8multirange(int8range(head, NULL)) END;
  IF cardinality(arrived) > 0 THEN
    -- One range for the new tail, however many holes it has, and exact ranges for late commits below it.
    c.counted := c.counted + seen + int8multirange(int8range(
      least(greatest(arrived[1], (SELECT max(lower(span)) FROM unnest(c.uncounted) span)), c.drawn + 1), c.drawn + 1));
  END IF;
  c.uncounted := c.uncounted - seen - removed;

  c := dbq_store.give_up_rolled_back(c, writers);
  c.parked_from := least(first_parked, lower(c.counted + c.uncounted));
  c.tickets_from := tickets_from;

  DELETE FROM dbq_store.census older WHERE older.queue_id = c.queue_id AND older.number = c.number;
  c.number := c.number + 1;
  INSERT INTO dbq_store.census SELECT c.*;
  RETURN c.drawn < last_drawn;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.behind_census() RETURNS SETOF integer LANGUAGE sql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  SELECT q.id FROM dbq_store.queue q, dbq_store.newest_census(q.id) c
  WHERE EXISTS (SELECT FROM dbq_store.message m WHERE m.queue_id = q.id AND m.seq > c.drawn + 10000 OFFSET 0)
$$;
