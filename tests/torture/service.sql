-- The torture's services. A body is NAME/ACTION.

CREATE TABLE effect (n bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY, token text, queue text, attempt integer);
-- A sequence, so that a rollback does not hide what it counts.
CREATE SEQUENCE overlap;

-- Each service transaction leaves its xid in a lock. Another's that is still in progress is an overlap.
CREATE FUNCTION watch_for_overlap(queue text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  kind integer := hashtext(queue) & 65535;
BEGIN
  PERFORM pg_advisory_xact_lock(kind, pg_current_xact_id()::text::integer);
  IF NOT pg_try_advisory_xact_lock(kind::bigint) THEN
    PERFORM nextval('overlap') FROM pg_locks
    WHERE CASE WHEN locktype = 'advisory' AND objsubid = 2 AND classid = kind::oid AND pid <> pg_backend_pid()
               THEN pg_xact_status(objid::text::xid8) = 'in progress' END;
  END IF;
END $$;

CREATE FUNCTION apply_one(queue text, key text, token text, attempt integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  action text := split_part(token, '/', 2);
BEGIN
  -- Where the order is each key's, the checker takes each key for a queue.
  IF starts_with(queue, 'BY_') THEN
    queue := queue || '#' || key;
  END IF;
  PERFORM watch_for_overlap(queue);
  INSERT INTO effect (token, queue, attempt) VALUES (token, queue, attempt);
  IF action = 'poison' OR (action = 'fail' AND attempt < 3) THEN
    RAISE 'failed on purpose';
  ELSIF action = 'reject' THEN
    PERFORM dbq.reject('rejected on purpose');
  ELSIF action = 'relay' THEN
    PERFORM dbq.put('RELAY', token || 'ed');
  ELSIF action = 'slow' THEN
    PERFORM pg_sleep(0.3);
  ELSIF action = 'hold' AND starts_with(queue, 'BY_HELD') AND random() < 0.5 THEN
    PERFORM dbq.hold('held on purpose');
  ELSIF action = 'retry' AND random() < 0.5 THEN
    PERFORM dbq.retry('10 ms');
  END IF;
END $$;

-- A fault shuts one of these gates to catch a process at that step, and then finds its pid in the session's name.
CREATE FUNCTION gate(queue text, step text) RETURNS bigint LANGUAGE sql RETURN (1::bigint << 32) + abs(hashtext(queue || step));
CREATE FUNCTION pass_commit_gate() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(gate(split_part(NEW.queue, '#', 1), 'commit')); RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON effect INITIALLY DEFERRED
FOR EACH ROW WHEN (NEW.queue ~ '^(NODE|BY_PYTHON)') EXECUTE FUNCTION pass_commit_gate();

CREATE FUNCTION apply_apart(pid integer, queue text, key text, token text, attempt integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('application_name', 'process ' || pid, true), apply_one(queue, key, token, attempt);
  PERFORM pg_advisory_xact_lock_shared(gate(queue, 'handler'));
END $$;

CREATE FUNCTION serve_one(m dbq.message) RETURNS void LANGUAGE sql
AS $$ SELECT apply_one(m.queue, m.key, convert_from(m.body, 'UTF8'), m.attempt) $$;

CREATE FUNCTION serve_all(batch dbq.message[]) RETURNS void LANGUAGE plpgsql
AS $$ BEGIN PERFORM serve_one(m) FROM unnest(batch) m; END $$;
