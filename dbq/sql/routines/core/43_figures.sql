-- The figures behind tpmon stats. Monitors store them by the minute, outside their services' transactions.

-- A standby that has gone, or a migration's lock, must not hold up the monitor's supervisor.
CREATE OR REPLACE FUNCTION dbq_store.store_figures(its_run uuid, totals json) RETURNS void LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
BEGIN
  PERFORM set_config('synchronous_commit', 'local', true);
  INSERT INTO dbq_store.figures
  SELECT at, queue, service, its_run, '1 min', processed, rejected, failed, rollbacks, holds, stops, transactions, wait_us, longest_wait_us,
         service_us, longest_service_us FROM json_populate_recordset(NULL::dbq_store.figures, totals)
  ON CONFLICT (at, queue, service, run) DO UPDATE
  SET (processed, rejected, failed, rollbacks, holds, stops, transactions, wait_us, longest_wait_us, service_us, longest_service_us) =
      (excluded.processed, excluded.rejected, excluded.failed, excluded.rollbacks, excluded.holds, excluded.stops, excluded.transactions,
       excluded.wait_us, excluded.longest_wait_us, excluded.service_us, excluded.longest_service_us);
END $$;

-- After two days minutes become quarters of an hour, which still fit every time zone's hours, and after 400 days those go.
-- Returns how many rows it dealt with.
CREATE OR REPLACE FUNCTION dbq_store.fold_figures() RETURNS bigint LANGUAGE sql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  WITH minutes AS (
    DELETE FROM dbq_store.figures WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM dbq_store.figures WHERE span = '1 min' AND at < date_bin('15 min', now() - interval '48 h', '2000-01-01Z')
      ORDER BY at LIMIT 10000 FOR UPDATE SKIP LOCKED)) RETURNING *),
  quarters AS (
    INSERT INTO dbq_store.figures
    SELECT date_bin('15 min', at, '2000-01-01Z'), queue, service, gen_random_uuid(), '15 min', sum(processed), sum(rejected), sum(failed),
           sum(rollbacks), sum(holds), sum(stops), sum(transactions), sum(wait_us), max(longest_wait_us), sum(service_us),
           max(longest_service_us)
    FROM minutes GROUP BY 1, 2, 3),
  forgotten AS (
    DELETE FROM dbq_store.figures WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM dbq_store.figures WHERE at < now() - interval '400 d' AND span <> '1 min' ORDER BY at LIMIT 10000
      FOR UPDATE SKIP LOCKED)) RETURNING 1)
  SELECT (SELECT count(*) FROM minutes) + (SELECT count(*) FROM forgotten)
$$;
