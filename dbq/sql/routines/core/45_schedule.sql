-- Schedules. A tick's message commits with the schedule's next time, under the lock of its row, so each tick is dealt with once.

-- A cron's ticks on one day of its zone, which must be the session's. One that names every hour goes by the time that has
-- passed. For any other, PostgreSQL takes a time that the clocks skip as an hour later, and one that they repeat as the second.
CREATE OR REPLACE FUNCTION dbq_store.ticks_on(c dbq_store.cron, day date) RETURNS SETOF timestamptz STABLE LANGUAGE sql AS $$
  SELECT tick FROM generate_series(day::timestamptz, (day + 1)::timestamptz - interval '1 min', '1 min') tick
  WHERE cardinality(c.hours) = 24 AND date_part('minute', tick)::integer = ANY (c.minutes)
  UNION
  SELECT (day + make_time(hour, minute, 0))::timestamptz FROM unnest(c.hours) hour, unnest(c.minutes) minute WHERE cardinality(c.hours) < 24
$$;

CREATE OR REPLACE FUNCTION dbq_store.has_day(c dbq_store.cron, day date) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN date_part('month', day)::integer = ANY (c.months) AND CASE
  WHEN c.either_day THEN date_part('day', day)::integer = ANY (c.days) OR date_part('dow', day)::integer = ANY (c.weekdays)
  ELSE date_part('day', day)::integer = ANY (c.days) AND date_part('dow', day)::integer = ANY (c.weekdays) END;

-- Of the ticks after `since`: how many have come by `until`, the last of those, and the first after it.
-- The zone is set, since AT TIME ZONE would take a name such as CET for a fixed offset.
CREATE OR REPLACE FUNCTION dbq_store.ticks(
  s dbq_store.schedule, since timestamptz, until timestamptz, OUT passed bigint, OUT latest timestamptz, OUT next timestamptz)
LANGUAGE plpgsql SET timezone = 'UTC' SET jit = off AS $$
DECLARE
  day date;
  found_on_day record;
BEGIN
  PERFORM set_config('timezone', s.zone, true);
  IF s.every IS NOT NULL THEN
    latest := date_bin(s.every, until, timestamp '2001-01-01'::timestamptz);
    passed := (extract(epoch FROM latest) - extract(epoch FROM date_bin(s.every, since, latest))) / extract(epoch FROM s.every);
    next := latest + s.every;
    latest := CASE WHEN passed > 0 THEN latest END;
    RETURN;
  END IF;
  passed := 0;
  -- A time that is skipped late in the evening falls on the next day.
  day := (since - interval '2 h')::date;
  WHILE next IS NULL LOOP
    IF dbq_store.has_day(s.cron, day) THEN
      SELECT count(*) FILTER (WHERE tick <= until), max(tick) FILTER (WHERE tick <= until), min(tick) FILTER (WHERE tick > until)
      INTO found_on_day FROM dbq_store.ticks_on(s.cron, day) tick WHERE tick > greatest(since, latest);
      passed := passed + found_on_day.count;
      latest := coalesce(found_on_day.max, latest);
      next := found_on_day.min;
    END IF;
    day := day + 1;
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.tick_after(s dbq_store.schedule, since timestamptz) RETURNS timestamptz LANGUAGE sql
RETURN (dbq_store.ticks(s, since, since)).next;

-- As ISO 8601, by the clocks of the schedule's zone.
CREATE OR REPLACE FUNCTION dbq_store.in_zone(at timestamptz, zone text) RETURNS text LANGUAGE plpgsql SET timezone = 'UTC' AS $$
BEGIN
  PERFORM set_config('timezone', zone, true);
  RETURN to_json(at) #>> '{}';
END $$;

CREATE OR REPLACE FUNCTION dbq_store.put_tick(s dbq_store.schedule, due timestamptz, more jsonb) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.put_one(dbq_store.resolve_or_fail(s.queue), NULL, dbq_store.new_content(
    dbq_store.bytes(s.body), clock_timestamp(), key => s.key,
    properties => jsonb_build_object('schedule', s.name, 'due', dbq_store.in_zone(due, s.zone)) || more), NULL)
$$;

-- Deals with the ticks up to `until`, unless the queue refuses for now. `moved` is the schedule after that.
CREATE OR REPLACE FUNCTION dbq_store.put_ticks(s dbq_store.schedule, until timestamptz, OUT moved dbq_store.schedule, OUT fired integer)
LANGUAGE plpgsql AS $$
DECLARE
  later record;
BEGIN
  fired := 0;
  WHILE s.next_at <= until AND fired < 100 LOOP
    EXIT WHEN dbq_store.why_refused(s.queue, octet_length(dbq_store.bytes(s.body))) IS NOT NULL;
    later := dbq_store.ticks(s, s.next_at, CASE s.missed WHEN 'all' THEN s.next_at ELSE until END);
    s.untold := s.untold + later.passed;
    IF s.missed = 'skip' AND coalesce(later.latest, s.next_at) < clock_timestamp() - interval '1 min' THEN
      s.untold := s.untold + 1;
    ELSE
      s.last_at := coalesce(later.latest, s.next_at);
      PERFORM dbq_store.put_tick(s, s.last_at, jsonb_build_object('missed', s.untold));
      s.untold := 0;
      fired := fired + 1;
    END IF;
    s.next_at := later.next;
  END LOOP;
  moved := s;
END $$;

-- Deals with the ticks that have come, the arrears first. Returns how many messages it put.
CREATE OR REPLACE FUNCTION dbq_store.fire(schedule text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
  s dbq_store.schedule;
  owed dbq_store.schedule_arrears;
  dealt record;
BEGIN
  SELECT * INTO s FROM dbq_store.schedule WHERE name = $1 AND next_at IS NOT NULL FOR UPDATE;
  SELECT * INTO owed FROM dbq_store.schedule_arrears WHERE name = s.name ORDER BY until LIMIT 1;
  IF FOUND THEN
    SELECT owed.cron, owed.every, owed.zone, owed.next_at INTO s.cron, s.every, s.zone, s.next_at;
  END IF;
  dealt := dbq_store.put_ticks(s, coalesce(owed.until, clock_timestamp()));
  IF (dealt.moved).next_at IS NOT DISTINCT FROM s.next_at THEN
    RETURN 0;
  END IF;
  s := dealt.moved;
  UPDATE dbq_store.schedule SET (next_at, last_at, untold) = (CASE WHEN owed.name IS NULL THEN s.next_at ELSE next_at END, s.last_at, s.untold)
  WHERE name = s.name;
  UPDATE dbq_store.schedule_arrears SET next_at = s.next_at WHERE (name, until) = (owed.name, owed.until);
  DELETE FROM dbq_store.schedule_arrears WHERE name = owed.name AND next_at > until;
  RETURN dealt.fired + CASE WHEN FOUND THEN dbq_store.fire(s.name) ELSE 0 END;
END $$;

-- For a schedule, locked, that is about to start afresh or be paused.
CREATE OR REPLACE FUNCTION dbq_store.keep_arrears(s dbq_store.schedule, now timestamptz) RETURNS void LANGUAGE sql AS $$
  INSERT INTO dbq_store.schedule_arrears SELECT s.name, now, s.next_at, s.cron, s.every, s.zone WHERE s.next_at <= now
$$;

CREATE OR REPLACE VIEW dbq_store.schedule_state AS
SELECT name, owner AS reader, timing, zone, queue, missed, CASE WHEN s.next_at IS NULL THEN 'paused' ELSE 'active' END AS state,
       earliest.next_at, last_at,
       CASE WHEN earliest.next_at < now() - interval '2 s' THEN coalesce(
         dbq_store.why_refused(queue, octet_length(body)),
         CASE WHEN owner <> ALL (dbq_store.running_readers()) THEN format('no monitor named %s is running', owner) END) END AS late_because
FROM dbq_store.schedule s, LATERAL (
  SELECT least(s.next_at, min(a.next_at)) FROM dbq_store.schedule_arrears a WHERE a.name = s.name AND s.next_at IS NOT NULL) earliest(next_at);

-- A monitor's schedules whose time has come, or is about to.
CREATE OR REPLACE FUNCTION dbq_store.due_schedules(monitor text) RETURNS TABLE (name text, overdue boolean) LANGUAGE sql AS $$
  SELECT name, min(next_at) <= now() FROM (
    SELECT name, next_at FROM dbq_store.schedule WHERE owner = monitor AND next_at <= now() + interval '2 s'
    UNION ALL
    SELECT name, a.next_at FROM dbq_store.schedule_arrears a JOIN dbq_store.schedule s USING (name) WHERE owner = monitor AND s.next_at IS NOT NULL) due
  GROUP BY name ORDER BY min(next_at)
$$;

CREATE OR REPLACE FUNCTION dbq_store.schedule_to_change(schedule text) RETURNS dbq_store.schedule LANGUAGE plpgsql AS $$
DECLARE
  s dbq_store.schedule;
BEGIN
  SELECT * INTO s FROM dbq_store.schedule WHERE name = $1 FOR UPDATE;
  IF NOT FOUND THEN
    PERFORM dbq_store.fail(${not_allowed}, format('there is no schedule %s', left(schedule, 100)),
                           'tpmon schedule list shows them. If the definitions have it, run tpmon apply.');
  END IF;
  RETURN s;
END $$;

-- One message now, which is no tick.
CREATE OR REPLACE FUNCTION dbq_store.run_schedule(schedule text, who text, why text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  s dbq_store.schedule := dbq_store.schedule_to_change(schedule);
BEGIN
  PERFORM dbq_store.put_tick(s, date_trunc('second', clock_timestamp()), '{"missed": 0, "manual": true}');
  PERFORM dbq_store.add_to_audit(who, s.queue, 'run schedule ' || s.name, why);
END $$;

-- The ticks of a pause are not missed: they do not happen. Returns whether anything changed.
CREATE OR REPLACE FUNCTION dbq_store.pause_schedule(schedule text, paused boolean, who text, why text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  s dbq_store.schedule := dbq_store.schedule_to_change(schedule);
BEGIN
  IF paused = (s.next_at IS NULL) THEN
    RETURN false;
  END IF;
  PERFORM dbq_store.keep_arrears(s, clock_timestamp());
  UPDATE dbq_store.schedule SET next_at = CASE WHEN NOT paused THEN dbq_store.tick_after(s, greatest(clock_timestamp(), s.last_at)) END
  WHERE name = s.name;
  PERFORM dbq_store.add_to_audit(who, s.queue, CASE WHEN paused THEN 'pause schedule ' ELSE 'resume schedule ' END || s.name, why);
  RETURN true;
END $$;

-- Only a name of the time-zone database will do. PostgreSQL would also take UTC+9, as nine hours west.
CREATE OR REPLACE FUNCTION dbq_store.check_zones(me text, wanted dbq_store.schedule[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  zones text[] := ARRAY(SELECT lower(zone) FROM unnest(wanted) EXCEPT SELECT lower(zone) FROM dbq_store.schedule WHERE owner = me EXCEPT SELECT 'utc');
BEGIN
  IF zones <> '{}' THEN
    zones := ARRAY(SELECT unnest(zones) EXCEPT SELECT lower(name) FROM pg_timezone_names);
    PERFORM dbq_store.fail(${bad_argument}, format('schedule %s has zone %s, which the database does not know', name, zone),
                           'Give a name such as Asia/Tokyo, from pg_timezone_names.')
    FROM unnest(wanted) WHERE lower(zone) = ANY (zones);
  END IF;
END $$;

-- A schedule that changes keeps its pause, and the ticks that have come and not been dealt with.
CREATE OR REPLACE FUNCTION dbq_store.apply_schedules(me text, schedules jsonb) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  now timestamptz := clock_timestamp();
  wanted dbq_store.schedule[] := ARRAY(SELECT w FROM jsonb_populate_recordset(NULL::dbq_store.schedule, schedules) w);
  w dbq_store.schedule;
  old dbq_store.schedule;
BEGIN
  PERFORM dbq_store.check_zones(me, wanted);
  RETURN QUERY DELETE FROM dbq_store.schedule WHERE owner = me AND name NOT IN (SELECT name FROM unnest(wanted))
  RETURNING format('schedule %s: removed', name);
  FOREACH w IN ARRAY wanted LOOP
    SELECT * INTO old FROM dbq_store.schedule WHERE name = w.name;
    IF old.owner <> me THEN
      PERFORM dbq_store.fail(${not_allowed}, format('schedule %s belongs to the definitions of %s', w.name, old.owner), 'Give it another name.');
    END IF;
    CONTINUE WHEN (old.queue, old.timing, old.zone, old.body, old.key, old.missed) IS NOT DISTINCT FROM (w.queue, w.timing, w.zone, w.body, w.key, w.missed);
    SELECT * INTO old FROM dbq_store.schedule WHERE name = w.name FOR UPDATE;
    PERFORM dbq_store.keep_arrears(old, now);
    INSERT INTO dbq_store.schedule AS s
    VALUES (w.name, me, w.queue, w.timing, w.cron, w.every, w.zone, w.body, w.key, w.missed, dbq_store.tick_after(w, now))
    ON CONFLICT (name) DO UPDATE
    SET (queue, timing, cron, every, zone, body, key, missed) = (w.queue, w.timing, w.cron, w.every, w.zone, w.body, w.key, w.missed),
        next_at = CASE WHEN s.next_at IS NOT NULL THEN dbq_store.tick_after(w, greatest(now, s.last_at)) END;
    RETURN NEXT format('schedule %s: %s', w.name, CASE WHEN old.name IS NULL THEN 'added' ELSE 'changed' END);
  END LOOP;
END $$;
