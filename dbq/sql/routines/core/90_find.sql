-- Finding a message by its id, its dedup id or its key, wherever it is.

-- A queue that keeps no history has no index of its keys or dedup ids, so its backlog is read through.
CREATE OR REPLACE FUNCTION dbq_store.find_waiting(queues text[], words text, wanted_id bigint, most bigint) RETURNS SETOF dbq_store.message
STABLE LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_custom_plan SET jit = off AS $$
BEGIN
  RETURN QUERY
  WITH open AS MATERIALIZED (SELECT id, history FROM dbq_store.queue WHERE queues IS NULL OR name = ANY (queues))
  SELECT * FROM dbq_store.message m WHERE m.id = wanted_id AND abs(m.queue_id) IN (SELECT id FROM open)
  UNION ALL (
    SELECT * FROM dbq_store.message m WHERE m.in_history AND (m.key = words OR m.dedup = words) AND m.id IS DISTINCT FROM wanted_id
      AND abs(m.queue_id) IN (SELECT id FROM open WHERE history IS NOT NULL) ORDER BY m.seq LIMIT most)
  UNION ALL (
    SELECT m.* FROM open, dbq_store.every_number(open.id) numbers, dbq_store.waiting_or_parked(open.id, numbers) m
    WHERE open.history IS NULL AND words IN (m.key, m.dedup) AND m.id IS DISTINCT FROM wanted_id ORDER BY m.seq LIMIT most);
END $$;

-- Up to `most` rows from each place: `queue`, `delayed`, `dead` and `history`. If a dedup id is remembered and its message is in
-- none of them, a row of the place `dedup` says so. `at` is when the message is due, or else when it came to be in its state.
CREATE OR REPLACE FUNCTION dbq.find_as(caller dbq_store.caller, queues text[], words text, most bigint)
RETURNS TABLE (place text, state text, id bigint, queue text, seq bigint, key text, dedup text, job text, record bigint, sender text,
               put_at timestamptz, at timestamptz, note text, body bytea, reply bytea)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
  wanted_id bigint := substring(words FROM '^[0-9]{1,18}$');
BEGIN
  queues := dbq_store.narrowed(caller, queues, 'browse');
  RETURN QUERY
  WITH seen AS MATERIALIZED (
    SELECT 'queue', CASE WHEN h.key IS NULL THEN 'waiting' ELSE 'held' END, m.id, q.name, m.seq, m.key, m.dedup, m.job, m.record, m.sender,
           m.put_at, coalesce(m.ready_at, m.put_at), coalesce(h.cause, 'its queue is stopped: ' || q.stop_reason, m.last_error), m.body, NULL::bytea
    FROM dbq_store.find_waiting(queues, words, wanted_id, most) m JOIN dbq_store.queue q ON q.id = abs(m.queue_id)
    LEFT JOIN dbq_store.held_key h ON h.queue_id = q.id AND h.key = dbq_store.order_key(m.key, m.id)
    UNION ALL (
      SELECT 'delayed', 'delayed', d.id, d.queue, NULL, d.key, d.dedup, d.job, d.record, d.sender, d.put_at, d.due_at, NULL, d.body, NULL
      FROM dbq_store.delayed_state d WHERE (d.id = wanted_id OR d.key = words OR d.dedup = words) AND (queues IS NULL OR d.queue = ANY (queues))
      ORDER BY d.due_at LIMIT most)
    UNION ALL (
      SELECT 'dead', 'dead', d.id, d.queue, d.seq, d.key, d.dedup, d.job, d.record, d.sender, d.put_at, d.at,
             concat(d.reason, ': ' || d.error), d.body, NULL
      FROM dbq_store.any_dead_letter d WHERE (d.id = wanted_id OR d.key = words OR d.dedup = words) AND (queues IS NULL OR d.queue = ANY (queues))
      ORDER BY d.at DESC LIMIT most)
    UNION ALL
    SELECT 'history', p.outcome, p.id, p.queue, p.seq, p.key, p.dedup, p.job, p.record, p.sender, p.put_at, p.at, p.error, p.body,
           dbq_store.reply_of(p.id, p.outcome)
    FROM (SELECT * FROM dbq_store.past_entry e WHERE (e.id = wanted_id OR e.key = words OR e.dedup = words)
            AND (queues IS NULL OR e.queue = ANY (queues)) ORDER BY e.at DESC LIMIT most) p)
  TABLE seen
  UNION ALL
  SELECT 'dedup', CASE WHEN s.home IS NULL THEN 'gone' ELSE 'forwarded' END, NULL, s.name, NULL, NULL, words, NULL, NULL,
         coalesce(i.role_sender, nullif(i.sender, '')) COLLATE "default", NULL, NULL,
         coalesce('it was put here, and has gone on to the database of ' || s.home,
                  concat('it was put and has left, and the history of the queues searched does not say how',
                         '; its call ended as ' || nullif(i.outcome, 'waiting'))), NULL, NULL
  FROM (SELECT q.id, q.name, ARRAY[q.name], q.forward_to FROM dbq_store.queue q
        UNION ALL SELECT -g.id, g.name, array_agg(q.name), min(q.forward_to)
                  FROM dbq_store.queue_group g JOIN dbq_store.queue q ON q.group_name = g.name GROUP BY g.id) s(scope, name, members, home),
       LATERAL (SELECT * FROM dbq_store.dedup r WHERE r.scope = s.scope AND r.dedup = words AND r.expires_at > now() OFFSET 0) i
  -- The ids of a retired queue may have moved here, and left their history behind.
  WHERE (queues IS NULL OR s.members <@ queues) AND NOT EXISTS (
    SELECT FROM seen JOIN dbq_store.queue q USING (name) WHERE seen.dedup = words AND (q.name = ANY (s.members) OR q.retired));
END $$;
