-- What eedbqls shows.

-- The functions here run as their owner, so that a role with no access to the tables can read dbq.queues.
CREATE OR REPLACE FUNCTION dbq_store.queue_contents(
  queue_id integer, OUT depth bigint, OUT head_seq bigint, OUT head_id bigint, OUT put_at timestamptz,
  OUT rollbacks integer, OUT last_error text, OUT retry_at timestamptz, OUT last_seq bigint, OUT next_due_at timestamptz)
STABLE LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  q dbq_store.queue;
BEGIN
  -- Among thousands of queues most are empty and untouched since their census, and this costs about a quarter as much.
  SELECT 0, 0, c.drawn INTO depth, rollbacks, last_seq FROM dbq_store.newest_census(queue_contents.queue_id) c
  WHERE CASE WHEN c.waiting = 0 AND lower(c.counted + c.uncounted) > c.drawn THEN
    NOT EXISTS (SELECT FROM dbq_store.message m WHERE m.queue_id IN ($1, -$1) AND m.seq > c.drawn OFFSET 0)
    AND NOT EXISTS (SELECT FROM dbq_store.ticketed_removal r WHERE r.queue_id = $1 AND r.ticket >= c.tickets_from OFFSET 0)
    AND NOT EXISTS (SELECT FROM dbq_store.removal r WHERE r.queue_id = queue_contents.queue_id AND r.first_seq > c.drawn OFFSET 0)
    AND NOT EXISTS (SELECT FROM dbq_store.delayed d WHERE d.queue_id = queue_contents.queue_id OFFSET 0) END;
  IF FOUND THEN
    RETURN;
  END IF;
  SELECT dbq_store.depth(c.queue_id), m.seq, m.id, m.put_at, coalesce(m.rollbacks, 0), m.last_error, m.retry_at,
         greatest(c.drawn, (SELECT max(t.seq) FROM dbq_store.message t WHERE t.queue_id = c.queue_id AND t.seq > c.drawn),
                  (SELECT max(t.seq) FROM dbq_store.message t WHERE t.queue_id = -c.queue_id AND t.seq > c.drawn),
                  (SELECT max(upper(run)) - 1 FROM dbq_store.removed_since(c) run)),
         (SELECT min(d.due_at) FROM dbq_store.delayed d WHERE d.queue_id = c.queue_id)
  INTO depth, head_seq, head_id, put_at, rollbacks, last_error, retry_at, last_seq, next_due_at
  FROM dbq_store.newest_census(queue_contents.queue_id) c
  LEFT JOIN LATERAL (SELECT * FROM dbq_store.waiting(c.queue_id, c.counted + c.uncounted) LIMIT 1) m ON true;

  -- With ordering by key, an unparked message that waits to run again means that the whole queue does, and a parked one does not.
  SELECT * INTO q FROM dbq_store.queue WHERE id = $1 AND ordering IS NOT NULL;
  IF FOUND AND depth > 0 AND (retry_at IS NULL OR q.stop_seq IS NOT NULL) THEN
    SELECT m.seq, m.id, least(m.put_at, queue_contents.put_at), coalesce(m.rollbacks, 0), m.last_error, NULL
    INTO head_seq, head_id, put_at, rollbacks, last_error, retry_at FROM dbq_store.numbered(q.id, ARRAY[dbq_store.head_seq(q)]) m;
  END IF;
END $$;

-- Whoever keeps a queue from moving by holding one of tpmon's advisory locks, which PostgreSQL lets any role take.
-- That is a transaction that has had the queue for over two seconds, or a session that has no business with the lock.
-- With a NULL queue, the lock is one that a monitor needs before it can serve any.
CREATE OR REPLACE FUNCTION dbq_store.long_holders() RETURNS TABLE (queue_id integer, cause text, remedy text)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  WITH locks AS MATERIALIZED (
    SELECT * FROM pg_locks WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())),
  holders AS (
    SELECT l.classid::integer AS kind, l.objid::integer AS id, l.pid, l.mode, a.wait_event, (pg_blocking_pids(l.pid))[1] AS blocker,
           coalesce(nullif(a.application_name, ''), a.usename) AS title, a.usename,
           -- PostgreSQL hides the times of another role's session, so a wait for its lock stands in for them.
           clock_timestamp() - coalesce(a.xact_start, a.state_change, (
             SELECT min(w.waitstart) FROM locks w WHERE (w.classid, w.objid, w.objsubid) = (l.classid, l.objid, 2))) AS held,
           -- A get looks at the messages before it takes any lock, and has rows locked once it has the queue.
           a.usename IS NOT NULL AND NOT dbq_store.is_owner(a.usename) AND NOT EXISTS (
             SELECT FROM locks t WHERE t.pid = l.pid AND t.relation = 'dbq_store.message'::regclass
               AND (t.mode <> 'AccessShareLock' OR l.classid::integer <> dbq_store.queue_lock())) AS intrudes
    FROM locks l LEFT JOIN pg_stat_activity a USING (pid)
    WHERE l.locktype = 'advisory' AND l.granted AND l.objsubid = 2 AND l.pid IS DISTINCT FROM pg_backend_pid()
      AND l.classid::integer IN (dbq_store.queue_lock(), dbq_store.promotion_lock(), dbq_store.reservation_lock(),
                                 dbq_store.apply_lock(), dbq_store.monitor_lock(), dbq_store.pulse_lock(), dbq_store.spread_lock()))
  SELECT DISTINCT ON (1)
         CASE WHEN kind IN (dbq_store.queue_lock(), dbq_store.promotion_lock(), dbq_store.reservation_lock()) THEN h.id END,
         CASE WHEN pid IS NULL THEN 'a prepared transaction has the queue'
              WHEN intrudes THEN format('backend %s of role %s holds tpmon''s advisory lock (%s, %s)', pid, usename, kind, h.id)
              ELSE format('backend %s (%s%s) has had the queue for %s s%s', pid, title, ', instance ' || abs(s.id::bigint),
                          round(date_part('epoch', held)),
                          CASE WHEN wait_event = 'SyncRep' THEN ', waiting for a synchronous standby'
                               ELSE ', waiting for a lock held by backend ' || blocker END) END,
         CASE WHEN pid IS NULL THEN 'commit it or roll it back; pg_prepared_xacts shows it'
              WHEN wait_event = 'SyncRep' THEN 'bring the standby back; pg_stat_replication shows it'
              ELSE format('end that transaction, or: SELECT pg_terminate_backend(%s)', coalesce(blocker, pid)) END
  FROM holders h LEFT JOIN dbq_store.lock_holders(dbq_store.session_lock()) s USING (pid)
  -- A slow transaction that shares its queue holds up only its own keys.
  WHERE intrudes OR (kind = dbq_store.queue_lock() AND mode = 'ExclusiveLock' AND (pid IS NULL OR held > interval '2 s'))
  ORDER BY 1, kind
$$;

CREATE OR REPLACE FUNCTION dbq_store.running_readers() RETURNS text[]
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN ARRAY(SELECT name FROM dbq_store.running_monitor);

-- The running monitors. One is silent when its worker has missed its pulse for over two seconds.
CREATE OR REPLACE FUNCTION dbq_store.instances() RETURNS TABLE (id integer, name text, place text, silent boolean)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  SELECT m.id, m.name, format('pid %s on %s', m.pid, m.host),
         CASE WHEN p.pid IS NULL THEN m.started_at ELSE a.state_change END < clock_timestamp() - interval '2 s'
  FROM dbq_store.running_monitor m LEFT JOIN dbq_store.lock_holders(dbq_store.pulse_lock()) p USING (id)
  LEFT JOIN pg_stat_activity a ON a.pid = p.pid
$$;

-- What an operator must be told of a queue whose home has lost messages, even while there is nothing to forward.
CREATE OR REPLACE FUNCTION dbq_store.doubt_at_home(queue_id integer) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  f dbq_store.forwarding := dbq_store.newest_forwarding(queue_id);
  r dbq_store.receipt := json_populate_record(NULL::dbq_store.receipt, f.doubt);
BEGIN
  RETURN CASE WHEN r.messages < f.messages THEN dbq_store.describe_doubt(f, r) END;
END $$;

-- The queues that a monitor would serve and has not been able to for over two seconds.
CREATE OR REPLACE VIEW dbq_store.starved_queue AS
SELECT m.id AS monitor_id, s.key::integer AS queue_id, format(why.cause, m.id) AS cause, why.remedy
FROM dbq_store.monitor m, jsonb_each_text(m.starved) s JOIN (VALUES
  ('thread', 'it is waiting for a thread: all those of instance %s are busy with other queues',
   'eedbqls shows what keeps those queues; or raise threads'),
  ('max_transactions', 'its service has as many transactions in instance %s as max_transactions allows',
   'eedbqls shows what keeps its other queues; or raise max_transactions'),
  ('cobol', 'it is waiting for another COBOL transaction, since instance %s runs one at a time',
   'eedbqls shows what keeps the other COBOL queues; or give its service processes'),
  ('suspect', 'instance %s is running a message apart, to see whether it kills its worker or its session',
   'it goes on when that message has run'),
  ('parked_keys', 'instance %s has as many keys held or waiting as it can keep, and reads no further',
   'tpmon key list shows them, with --waiting those that wait; it goes on when some have run'),
  ('rate', 'its service has used up its rate', 'it goes on when the next call is due; or raise rate'),
  ('process', 'instance %s is waiting for its service''s process, which is starting, busy or frozen',
   'it goes on when that process answers; if you end the process, it is replaced')) why(code, cause, remedy) ON why.code = s.value
WHERE m.ended_at IS NULL;

CREATE OR REPLACE FUNCTION dbq_store.remedy_for_stop(q dbq_store.queue, failed_keys bigint, head_seq bigint, last_error text)
RETURNS text STABLE LANGUAGE sql
RETURN format(CASE
  WHEN failed_keys > q.max_held_keys AND q.stop_seq IS NULL THEN 'mend the cause, and run tpmon key release -q %1$s --failed and eedbqstart -q %1$s'
  WHEN last_error IS NULL THEN 'eedbqstart -q %1$s'
  -- Its head has failed before, but is not what stopped it.
  WHEN q.ordering IS NOT NULL AND q.stop_seq IS DISTINCT FROM head_seq THEN 'eedbqstart -q %1$s'
  ELSE 'mend the cause and run eedbqstart -q %1$s, or first set the message aside with eedbqskip -q %1$s -s one -n %2$s' END, q.name, head_seq);

CREATE OR REPLACE VIEW dbq_store.queue_state AS
WITH holder AS MATERIALIZED (SELECT * FROM dbq_store.long_holders()),
     instance AS MATERIALIZED (SELECT * FROM dbq_store.instances()),
     starved AS MATERIALIZED (SELECT * FROM dbq_store.starved_queue)
SELECT q.name AS queue, q.group_name AS "group", c.depth, q.capacity,
       CASE WHEN q.stop_reason IS NULL THEN 'running' ELSE 'stopped' END AS reading, q.stop_reason,
       CASE WHEN q.stop_reason IS NULL THEN blocked.cause END AS blocked_reason,
       CASE WHEN q.inhibit_reason IS NULL THEN 'allowed' ELSE 'inhibited' END AS writing, q.inhibit_reason,
       q.reader, q.reader_address, q.service, q.access, q.forward_to,
       round(extract(epoch FROM clock_timestamp() - c.put_at), 3) AS oldest_age_s, c.rollbacks,
       c.head_seq, c.head_id, c.last_error, c.last_seq, c.next_due_at,
       CASE WHEN q.stop_reason IS NULL THEN blocked.remedy
            ELSE dbq_store.remedy_for_stop(q, held.failed, c.head_seq, c.last_error) END AS remedy,
       instance.id AS instance, coalesce(q.ordering, 'queue') AS ordering, coalesce(held.keys, 0) AS held_keys,
       CASE WHEN c.next_due_at IS NULL THEN 0 ELSE dbq_store.delayed_on(q.id) END AS delayed
FROM dbq_store.queue q CROSS JOIN LATERAL dbq_store.queue_contents(q.id) c
LEFT JOIN LATERAL (SELECT count(*), count(*) FILTER (WHERE held_by <> 'operator') FROM dbq_store.held_key
                   WHERE queue_id = q.id AND q.ordering IS NOT NULL) held(keys, failed) ON true
LEFT JOIN holder ON holder.queue_id = q.id
LEFT JOIN holder intruder ON intruder.queue_id IS NULL
LEFT JOIN dbq_store.ownership o ON o.queue_id = q.id
LEFT JOIN instance ON instance.id = o.monitor_id AND instance.name = q.reader
  AND (q.service IS NOT NULL OR q.forward_to IS NOT NULL)
LEFT JOIN starved ON (starved.monitor_id, starved.queue_id) = (instance.id, q.id)
LEFT JOIN LATERAL (SELECT * FROM dbq_store.transmission_obstacle(q.name) WHERE q.transmits OFFSET 0) channel ON true
LEFT JOIN LATERAL (SELECT dbq_store.doubt_at_home(q.id) WHERE q.forward_to IS NOT NULL OFFSET 0) home(doubt) ON true
LEFT JOIN LATERAL (
  SELECT cause, remedy FROM (VALUES
    (home.doubt IS NOT NULL, format('forwarding to %s: %s', q.forward_to, home.doubt), format('tpmon resolve -q %s --action send', q.name)),
    (q.retired AND q.forward_to IS NOT NULL, 'it is no longer in the definitions', 'define it again and run tpmon apply, so that these go on'),
    (q.retired AND q.by_mqsc, 'it was deleted while a put was open', format('define it again, or run tpmon move -q %s --to QUEUE', q.name)),
    (q.retired, 'it is no longer in the definitions', format('define it again and run tpmon apply, or run tpmon move -q %s --to QUEUE', q.name)),
    (holder.queue_id IS NOT NULL, holder.cause, holder.remedy),
    (q.transmits, channel.cause, channel.remedy),
    (q.access = 'user' AND q.forward_to IS NULL, NULL, NULL),
    (q.reader IS NULL, 'no reader has applied its definitions', 'run tpmon apply with the reader''s definitions'),
    (instance.id IS NULL AND intruder.cause IS NOT NULL, intruder.cause, intruder.remedy),
    (q.reader <> ALL ((SELECT dbq_store.running_readers())::text[]), format('no monitor named %s is running', q.reader),
     'tpmon start'),
    (q.service IS NULL AND q.forward_to IS NULL, 'no service is connected to it',
     format('define a service for it, or run eedbqcnct -q %s -v SERVICE', q.name)),
    (instance.silent, format('instance %s (%s) is not responding', instance.id, instance.place),
     'another monitor of its name takes over by itself; with none, resume or restart that process'),
    (starved.cause IS NOT NULL, starved.cause, starved.remedy),
    (c.retry_at IS NOT NULL, format('message %s is waiting to run again: %s', c.head_seq, c.last_error),
     'it is retried by itself; mend the cause if it lasts')) causes(holds, cause, remedy)
  WHERE holds AND (c.depth > 0 OR home.doubt IS NOT NULL OR c.next_due_at < clock_timestamp() - interval '2 s') LIMIT 1) blocked ON true
WHERE NOT q.retired OR c.depth > 0 OR c.next_due_at IS NOT NULL;

-- What holds back vacuum most, and by how many transactions.
CREATE OR REPLACE VIEW dbq_store.oldest_snapshot AS
SELECT holder, transactions FROM (
  SELECT format('prepared transaction %L', gid), age(transaction), 1 FROM pg_prepared_xacts
  UNION ALL
  SELECT format('replication slot %s', slot_name), greatest(age(xmin), age(catalog_xmin)), 2 FROM pg_replication_slots
  UNION ALL
  SELECT format(CASE WHEN pid IN (SELECT pid FROM pg_stat_replication) THEN 'the feedback of standby %2$s (backend %1$s)'
                     ELSE 'backend %s (%s)' END, pid, coalesce(nullif(application_name, ''), usename)),
         -- Another database's snapshot holds back nothing here, but its open transaction is in every snapshot.
         greatest(age(backend_xid), CASE WHEN coalesce(datname = current_database(), true) THEN age(backend_xmin) END),
         CASE WHEN age(backend_xid) >= coalesce(age(backend_xmin), 0) THEN 1 ELSE 3 END
  FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
) holders(holder, transactions, rank)
WHERE transactions IS NOT NULL ORDER BY transactions DESC, rank LIMIT 1;
