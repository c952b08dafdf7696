-- Restartable loads of a file.

-- Makes the job, or returns the one that an earlier run left under that name or for that file. The caller checks that it is the same.
CREATE OR REPLACE FUNCTION dbq_store.open_job(
  name text, file text, digest text, records bigint, target text, options text, again boolean)
RETURNS dbq_store.job LANGUAGE plpgsql AS $$
DECLARE
  j dbq_store.job;
BEGIN
  -- Two names for one file must not both find it new.
  PERFORM pg_advisory_xact_lock(dbq_store.job_lock(), hashtext('file ' || digest));
  SELECT * INTO j FROM dbq_store.job o WHERE o.name = open_job.name FOR UPDATE;
  IF FOUND AND j.submitted + j.duplicate = 0 THEN
    DELETE FROM dbq_store.job WHERE id = j.id;
  ELSIF FOUND THEN
    RETURN j;
  END IF;
  SELECT * INTO j FROM dbq_store.job o
  WHERE o.digest = open_job.digest AND o.records > 0
    AND (o.submitted + o.duplicate > 0
         OR hashtext(o.name) IN (SELECT dbq_store.loading_jobs()))
  LIMIT 1;
  IF FOUND AND NOT again THEN
    RETURN j;
  END IF;
  INSERT INTO dbq_store.job (name, file, digest, records, target, options)
  VALUES (name, file, digest, records, target, options) RETURNING * INTO j;
  RETURN j;
END $$;

-- Commits with its chunk. A run that has lost its place fails here, whatever became of its lock.
CREATE OR REPLACE FUNCTION dbq_store.advance_job(
  job_id integer, first_record bigint, given integer, accepted integer, queue text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  UPDATE dbq_store.job j
  SET submitted = submitted + accepted, duplicate = duplicate + given - accepted, queue = advance_job.queue
  WHERE id = job_id AND submitted + duplicate = first_record - 1;
  IF NOT FOUND THEN
    PERFORM dbq_store.fail(${job_conflict}, 'another run of this job has moved it on, or it was forgotten', 'Run it again.');
  END IF;
END $$;

-- The hashes of their names. It runs as its owner, for the roles that are granted dbq.jobs.
CREATE OR REPLACE FUNCTION dbq_store.loading_jobs() RETURNS SETOF integer
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  SELECT id FROM dbq_store.lock_holders(dbq_store.job_lock())
$$;

CREATE OR REPLACE VIEW dbq_store.job_state AS
SELECT j.*, hashtext(j.name) IN (SELECT dbq_store.loading_jobs()) AS loading
FROM dbq_store.job j;

CREATE OR REPLACE VIEW dbq.jobs AS
SELECT name,
       CASE WHEN submitted + duplicate < records THEN CASE WHEN loading THEN 'loading' ELSE 'interrupted' END
            WHEN pending > 0 THEN 'pending' WHEN dead + expired + purged > 0 THEN 'failed' ELSE 'done' END AS state,
       records, submitted, duplicate, pending, submitted - pending - dead - expired - purged - forwarded AS processed,
       dead, expired, purged, forwarded, target, file, started_at
FROM dbq_store.job_state j,
LATERAL (SELECT (SELECT count(*) FROM dbq_store.message WHERE job_id = j.id)
              + (SELECT count(*) FROM dbq_store.delayed WHERE job_id = j.id) AS pending,
                (SELECT count(*) FROM dbq_store.dead_letter WHERE job_id = j.id) AS dead OFFSET 0) counts,
LATERAL (SELECT coalesce(sum(messages) FILTER (WHERE how = 'expired'), 0)::bigint AS expired,
                coalesce(sum(messages) FILTER (WHERE how = 'purged'), 0)::bigint AS purged,
                coalesce(sum(messages) FILTER (WHERE how = 'forwarded'), 0)::bigint AS forwarded
         FROM dbq_store.job_departure WHERE job_id = j.id) departures;

-- Cheaper than dbq.jobs, for polling. NULL when there is no such job.
CREATE OR REPLACE FUNCTION dbq_store.job_is_busy(job text) RETURNS boolean LANGUAGE sql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  SELECT (loading AND submitted + duplicate < records) OR EXISTS (SELECT FROM dbq_store.message WHERE job_id = j.id)
         OR EXISTS (SELECT FROM dbq_store.delayed WHERE job_id = j.id)
  FROM dbq_store.job_state j WHERE j.name = $1
$$;

CREATE OR REPLACE FUNCTION dbq_store.forget_job(job text, who text, why text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  forgotten integer;
BEGIN
  IF NOT pg_try_advisory_xact_lock(dbq_store.job_lock(), hashtext(job)) THEN
    PERFORM dbq_store.fail(${job_conflict}, format('job %s is loading', job), 'Let it end, or stop it, first.');
  END IF;
  DELETE FROM dbq_store.job WHERE name = forget_job.job RETURNING id INTO forgotten;
  DELETE FROM dbq_store.job_departure WHERE job_id = forgotten;
  IF forgotten IS NOT NULL THEN
    PERFORM dbq_store.add_to_audit(who, NULL, 'forget job ' || job, why);
  END IF;
  RETURN forgotten IS NOT NULL;
END $$;
