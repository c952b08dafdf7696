-- Restartable loads of a file.

CREATE OR REPLACE FUNCTION dbq_store.fail_cancelled(job text) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.fail(${job_cancelled}, format('job %s has been cancelled', job),
                        'A cancelled job does not go on. Load what is still wanted under another name.')
$$;

-- Whether it has put records, or is about to.
CREATE OR REPLACE FUNCTION dbq_store.has_begun(j dbq_store.job) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN j.records > 0 AND (j.submitted + j.duplicate > 0 OR hashtext(j.name) IN (SELECT dbq_store.loading_jobs()));
END $$;

-- Makes the job, or returns the one that an earlier run left under that name or for that file. The caller checks that it is the same.
CREATE OR REPLACE FUNCTION dbq_store.open_job(
  name text, file text, digest text, records bigint, target text, options text, again boolean, keeps_results boolean, then_queue text)
RETURNS dbq_store.job LANGUAGE plpgsql AS $$
DECLARE
  j dbq_store.job;
BEGIN
  -- Two names for one file must not both find it new.
  PERFORM pg_advisory_xact_lock(dbq_store.job_lock(), hashtext('file ' || digest));
  SELECT * INTO j FROM dbq_store.job o WHERE o.name = open_job.name FOR UPDATE;
  IF j.cancelled_at IS NOT NULL THEN
    PERFORM dbq_store.fail_cancelled(j.name);
  ELSIF FOUND AND j.submitted + j.duplicate = 0 AND (j.records > 0 OR j.then_queue IS NULL) THEN
    DELETE FROM dbq_store.job WHERE id = j.id;
  ELSIF FOUND THEN
    RETURN j;
  END IF;
  SELECT * INTO j FROM dbq_store.job o WHERE o.digest = open_job.digest AND dbq_store.has_begun(o) LIMIT 1;
  IF FOUND AND NOT again THEN
    RETURN j;
  END IF;
  INSERT INTO dbq_store.job (name, file, digest, records, target, options, keeps_results, then_queue, resolved_target)
  VALUES (name, file, digest, records, target, options, keeps_results, then_queue,
          coalesce(CASE WHEN starts_with(target, '-q ') THEN '-q ' || (dbq_store.base_queue(substr(target, 4))).name END, target)) RETURNING * INTO j;
  RETURN j;
END $$;

-- Commits with its chunk. A run that has lost its place fails here, whatever became of its lock.
CREATE OR REPLACE FUNCTION dbq_store.advance_job(
  job_id integer, first_record bigint, given integer, accepted integer, queue text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  UPDATE dbq_store.job j
  SET submitted = submitted + accepted, duplicate = duplicate + given - accepted, queue = advance_job.queue
  WHERE id = job_id AND submitted + duplicate = first_record - 1 AND cancelled_at IS NULL;
  IF NOT FOUND THEN
    PERFORM dbq_store.fail_cancelled(name) FROM dbq_store.job WHERE id = job_id AND cancelled_at IS NOT NULL;
    PERFORM dbq_store.fail(${job_conflict}, 'another run of this job has moved it on, or it was forgotten', 'Run it again.');
  END IF;
END $$;

-- The hashes of their names. It runs as its owner, for dbq.jobs.
CREATE OR REPLACE FUNCTION dbq_store.loading_jobs() RETURNS SETOF integer
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  SELECT id FROM dbq_store.lock_holders(dbq_store.job_lock())
$$;

-- It runs as its owner, for dbq.jobs. Planned for all jobs alike, one large job would make each of them a scan of the table.
CREATE OR REPLACE FUNCTION dbq_store.job_counts(
  job_id integer, OUT pending bigint, OUT dead bigint, OUT expired bigint, OUT purged bigint, OUT forwarded bigint, OUT cancelled bigint)
STABLE LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
BEGIN
  SELECT (SELECT count(*) FROM dbq_store.message m WHERE m.job_id = $1) + (SELECT count(*) FROM dbq_store.delayed d WHERE d.job_id = $1),
         (SELECT count(*) FROM dbq_store.dead_letter d WHERE d.job_id = $1) + coalesce(sum(messages) FILTER (WHERE how = 'set aside'), 0),
         coalesce(sum(messages) FILTER (WHERE how = 'expired'), 0), coalesce(sum(messages) FILTER (WHERE how = 'purged'), 0),
         coalesce(sum(messages) FILTER (WHERE how = 'forwarded'), 0), coalesce(sum(messages) FILTER (WHERE how = 'cancelled'), 0)
  INTO pending, dead, expired, purged, forwarded, cancelled FROM dbq_store.job_departure d WHERE d.job_id = $1;
END $$;

CREATE OR REPLACE VIEW dbq_store.job_status AS
SELECT name,
       CASE WHEN submitted + duplicate < records AND cancelled_at IS NULL
            THEN CASE WHEN hashtext(name) IN (SELECT dbq_store.loading_jobs()) THEN 'loading' ELSE 'interrupted' END
            WHEN pending > 0 THEN 'pending' WHEN then_queue IS NOT NULL AND told_at IS NULL THEN 'ending'
            WHEN cancelled_at IS NOT NULL THEN 'cancelled' WHEN dead + expired + purged + cancelled > 0 THEN 'failed' ELSE 'done' END AS state,
       records, submitted, duplicate, pending, submitted - pending - dead - expired - purged - forwarded - cancelled AS processed,
       dead, expired, purged, forwarded, target, file, started_at, cancelled, keeps_results, then_queue, told_at, late_replays,
       CASE WHEN then_queue IS NOT NULL AND told_at IS NULL THEN dbq_store.why_refused(then_queue, 0) END AS then_refusal, resolved_target
FROM dbq_store.job j, dbq_store.job_counts(j.id);

-- The number of a record that is still waiting, or NULL. A job's last records leave last, so the search starts at its end. If
-- the one that was found before is still there, it does not pass the index's dead entries again.
CREATE OR REPLACE FUNCTION dbq_store.waiting_record(job_id integer, found_before bigint DEFAULT NULL) RETURNS bigint STABLE
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN coalesce((SELECT m.record FROM dbq_store.message m WHERE m.job_id = $1 AND m.record = found_before LIMIT 1),
                  (SELECT d.record FROM dbq_store.delayed d WHERE d.job_id = $1 AND d.record = found_before LIMIT 1),
                  (SELECT max(d.record) FROM dbq_store.delayed d WHERE d.job_id = $1),
                  (SELECT max(m.record) FROM dbq_store.message m WHERE m.job_id = $1));
END $$;

-- Cheaper than dbq.jobs, for polling. NULL when there is no such job.
CREATE OR REPLACE FUNCTION dbq_store.job_is_busy(job text) RETURNS boolean LANGUAGE sql AS $$
  SELECT CASE WHEN submitted + duplicate < records AND cancelled_at IS NULL
              THEN hashtext(name) IN (SELECT dbq_store.loading_jobs()) ELSE then_queue IS NOT NULL AND told_at IS NULL END
         OR dbq_store.waiting_record(id) IS NOT NULL
  FROM dbq_store.job WHERE name = $1
$$;

CREATE OR REPLACE FUNCTION dbq_store.forget_job(job text, who text, why text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  forgotten integer;
BEGIN
  IF NOT pg_try_advisory_xact_lock(dbq_store.job_lock(), hashtext(job)) THEN
    PERFORM dbq_store.fail(${job_conflict}, format('job %s is loading', job), 'Let it end, or stop it, first.');
  END IF;
  IF (SELECT dbq_store.waiting_record(id) IS NOT NULL FROM dbq_store.job WHERE name = $1 AND (keeps_results OR then_queue IS NOT NULL)) THEN
    PERFORM dbq_store.fail(${job_conflict}, format('job %s has records waiting, and its results or its end would be lost', job),
                           format('Let it end, or run tpmon job cancel %s, first.', job));
  END IF;
  DELETE FROM dbq_store.job WHERE name = forget_job.job RETURNING id INTO forgotten;
  DELETE FROM dbq_store.job_departure WHERE job_id = forgotten;
  DELETE FROM dbq_store.job_result WHERE job_id = forgotten;
  UPDATE dbq_store.dead_letter SET keeps_result = NULL WHERE job_id = forgotten AND keeps_result;
  IF forgotten IS NOT NULL THEN
    PERFORM dbq_store.add_to_audit(who, NULL, 'forget job ' || job, why);
  END IF;
  RETURN forgotten IS NOT NULL;
END $$;
