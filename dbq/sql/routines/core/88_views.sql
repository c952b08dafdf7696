-- The views of the interface. Every role may read them, and each shows a role only what it has the authority to see.

CREATE OR REPLACE VIEW dbq.queues WITH (security_barrier) AS
SELECT * FROM dbq_store.queue_state
WHERE ((SELECT dbq_store.caller_sees(current_user COLLATE pg_catalog."default", NULL, NULL)) OR dbq_store.caller_sees(current_user COLLATE pg_catalog."default", queue, "group"))
  -- The system queues are of no interest until something is on them or wrong with them.
  AND ("group" IS NOT NULL OR NOT starts_with(queue, 'SYSTEM.') OR depth > 0 OR stop_reason IS NOT NULL
       OR inhibit_reason IS NOT NULL);

DO $$
DECLARE
  caller text := 'current_user COLLATE pg_catalog."default"';
  of_queue text := 'queue IN (SELECT unnest(queues) FROM sight)';
  of_job text := 'dbq_store.queues_of_job(resolved_target) <@ (SELECT queues FROM sight)';
  -- A grant of SELECT on the history shows no bodies.
  browses text := format('(SELECT NOT sees_all OR dbq_store.caller_sees(%1$s, NULL, NULL) FROM sight)
                          OR body IS NOT NULL AND dbq_store.caller_browses(%1$s, queue)', caller);
  v record;
BEGIN
  FOR v IN SELECT * FROM (VALUES
    ('jobs', 'job_status', 'dsp', of_job,
     'name, state, records, submitted, duplicate, pending, processed, dead, expired, purged, forwarded, target, file, started_at, cancelled,
      keeps_results, then_queue, told_at, late_replays, then_refusal'),
    ('schedules', 'schedule_state', 'dsp', of_queue, '*'),
    ('stats', 'figures', 'dsp', of_queue,
     'at, span, queue, service, processed, rejected, failed, rollbacks, holds, stops, transactions, wait_us, longest_wait_us, service_us,
      longest_service_us'),
    ('job_results', 'record_outcome', 'browse', of_job, 'job, record, outcome, reply, error'),
    ('held_keys', 'held_key_state', 'browse', of_queue, '*'),
    ('delayed_messages', 'delayed_state', 'browse', of_queue, '*'),
    ('audit', 'audit', 'browse', of_queue, 'id, at, who, role, queue, action, why'),
    ('dead_letters', 'any_dead_letter', 'browse', of_queue,
     'id, queue, seq, reason, error, at, key, dedup, correlation_id, reply_to, sender, put_at, job, record, rollbacks, replays, body, properties'),
    ('history', 'history_entry', 'browse', of_queue,
     format('id, queue, seq, key, dedup, sender, job, record, put_at, at, outcome, attempt, error, CASE WHEN %1$s THEN body END AS body,
             CASE WHEN %1$s THEN dbq_store.reply_of(id, outcome) END AS reply', browses))) views(name, source, wanted, is_own, columns)
  LOOP
    -- The EXISTS refuses a role that has no queue, even where there is no row.
    EXECUTE format($view$
      CREATE OR REPLACE VIEW dbq.%1$I WITH (security_barrier) AS
      WITH sight AS MATERIALIZED (SELECT * FROM dbq_store.sight(%2$s, 'dbq.%1$s', %3$L))
      SELECT %4$s FROM dbq_store.%5$I WHERE EXISTS (TABLE sight) AND ((SELECT sees_all FROM sight) OR %6$s)$view$,
      v.name, caller, v.wanted, v.columns, v.source, v.is_own);
  END LOOP;
END $$;
DROP VIEW IF EXISTS dbq_store.job_state;
