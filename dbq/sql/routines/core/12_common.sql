-- What every other routine builds on.

-- As make_dynamic_queue() writes it, which still tells once the queue has gone.
CREATE OR REPLACE FUNCTION dbq_store.is_temporary_name(name text) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN name ~ 'TMP[0-9A-F]{20}(@.*)?$';
-- Of the queues that users define. The system queues' ids are above it.
CREATE OR REPLACE FUNCTION dbq_store.last_queue_id() RETURNS integer STABLE LANGUAGE sql
RETURN (SELECT coalesce(max(id), 0) FROM dbq_store.queue WHERE id < 900000000);

-- The role that made the tables. The schemas may be a database administrator's.
CREATE OR REPLACE FUNCTION dbq_store.owner() RETURNS oid STABLE LANGUAGE sql
RETURN (SELECT relowner FROM pg_class WHERE oid = 'dbq_store.manager'::regclass);

-- Whether the role could do whatever the owner can, or is one whose rights the owner was given.
CREATE OR REPLACE FUNCTION dbq_store.is_trusted(role oid) RETURNS boolean STABLE LANGUAGE sql
RETURN pg_has_role(role, dbq_store.owner(), 'MEMBER')
    OR role = (SELECT datdba FROM pg_database WHERE datname = current_database())
    OR role IN (SELECT roleid FROM pg_auth_members WHERE member = dbq_store.owner());

-- For the functions that run as the owner. Inlined, so that the owner's own calls pay for no more.
CREATE OR REPLACE FUNCTION dbq_store.is_owner(role name) RETURNS boolean STABLE LANGUAGE sql
RETURN coalesce(pg_has_role(role, current_user, 'USAGE'), false);

CREATE OR REPLACE FUNCTION dbq_store.bytes(body bytea) RETURNS bytea IMMUTABLE LANGUAGE sql RETURN body;
CREATE OR REPLACE FUNCTION dbq_store.bytes(body text) RETURNS bytea STABLE LANGUAGE sql
RETURN convert_to(body, 'UTF8');
CREATE OR REPLACE FUNCTION dbq_store.bytes(body jsonb) RETURNS bytea STABLE LANGUAGE sql
RETURN convert_to(body::text, 'UTF8');
CREATE OR REPLACE FUNCTION dbq_store.bytes(body json) RETURNS bytea STABLE LANGUAGE sql
RETURN convert_to(body::text, 'UTF8');

-- A frozen listener lets the server's notification queue grow, and a full one fails every commit that notifies.
-- Monitors also poll, so past this share of the queue tpmon does without.
CREATE OR REPLACE FUNCTION dbq_store.notify_limit() RETURNS double precision IMMUTABLE LANGUAGE sql RETURN 0.1;
CREATE OR REPLACE FUNCTION dbq_store.may_notify() RETURNS boolean LANGUAGE sql
RETURN pg_notification_queue_usage() <= dbq_store.notify_limit();
CREATE OR REPLACE FUNCTION dbq_store.notify(channel text, payload text) RETURNS void LANGUAGE sql AS $$
  SELECT pg_notify(channel, payload) WHERE dbq_store.may_notify()
$$;

CREATE OR REPLACE FUNCTION dbq_store.fail(code text, message text, hint text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF hint IS NULL THEN
    RAISE EXCEPTION USING ERRCODE = code, MESSAGE = message;
  END IF;
  RAISE EXCEPTION USING ERRCODE = code, MESSAGE = message, HINT = hint;
END $$;

-- Whoever owns a type can give it a cast, and a put would run that as the schema's owner. So this must pass, in an
-- earlier statement, before dbq_store.bytes() sees a caller's value.
CREATE OR REPLACE FUNCTION dbq_store.check_body_type(given regtype) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  base regtype := (SELECT typbasetype FROM pg_catalog.pg_type WHERE oid = given AND typtype = 'd');
BEGIN
  IF base IS NOT NULL THEN
    PERFORM dbq_store.check_body_type(base);
  ELSIF given <> ALL ('{text,bytea,jsonb,json,varchar,bpchar,name}'::regtype[]) THEN
    PERFORM dbq_store.fail(${bad_argument}, format('a message body cannot be of type %s', given),
                           'Cast it to text, bytea, json or jsonb.');
  END IF;
END $$;

-- Inlined, so that these types pay for no call.
CREATE OR REPLACE FUNCTION dbq_store.is_usual_body_type(given regtype) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN given = ANY ('{text,bytea,jsonb}'::regtype[]);

CREATE OR REPLACE FUNCTION dbq_store.fail_unknown(noun text, name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  queue text := (SELECT q.name FROM dbq_store.queue q WHERE q.name = upper(fail_unknown.name) AND NOT q.retired);
  in_group text := (SELECT min(g.name) FROM dbq_store.queue_group g
                    WHERE upper(g.name) = upper(fail_unknown.name) AND g.members <> '{}');
BEGIN
  PERFORM dbq_store.fail(${unknown_name}, format('%s %s does not exist', noun, coalesce(left(name, 100), 'NULL')), CASE
    WHEN queue IS NOT NULL AND (noun = 'queue' OR in_group IS NULL) THEN format('Did you mean queue %s?', queue)
    WHEN in_group IS NOT NULL THEN format('Did you mean group %s?', in_group)
    ELSE 'eedbqls lists the queues. If the definitions have it, run tpmon apply.' END);
END $$;

-- A message there runs with its sender's authority, so it takes none that were meant for another queue.
CREATE OR REPLACE FUNCTION dbq_store.is_command_queue(q dbq_store.queue) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN q.name = ${command_queue};

-- Queues of one pool have the same service. NULL for a queue that no monitor serves.
CREATE OR REPLACE FUNCTION dbq_store.pool_of(q dbq_store.queue) RETURNS text STABLE LANGUAGE sql
RETURN CASE WHEN q.service IS NOT NULL OR q.forward_to IS NOT NULL THEN concat(q.group_name, '/', q.service) END;

-- The text, with an escape for each character that the database's encoding lacks.
CREATE OR REPLACE FUNCTION dbq_store.storable(characters bytea[], prefix text DEFAULT E'\\x') RETURNS text
STABLE LANGUAGE plpgsql AS $$
DECLARE
  utf8 bytea;
  stored text := '';
BEGIN
  FOREACH utf8 IN ARRAY characters LOOP
    BEGIN
      stored := stored || convert_from(utf8, 'UTF8');
    EXCEPTION WHEN untranslatable_character THEN
      stored := stored || prefix || encode(utf8, 'hex');
    END;
  END LOOP;
  RETURN stored;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.find_queue(queue text) RETURNS dbq_store.queue LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue;
BEGIN
  SELECT * INTO q FROM dbq_store.queue WHERE name = find_queue.queue;
  IF NOT FOUND THEN
    PERFORM dbq_store.fail_unknown('queue', queue);
  END IF;
  RETURN q;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.find_group(queue_group text) RETURNS dbq_store.queue_group
LANGUAGE plpgsql AS $$
DECLARE
  g dbq_store.queue_group;
BEGIN
  SELECT * INTO g FROM dbq_store.queue_group WHERE name = find_group.queue_group AND cardinality(members) > 0;
  IF NOT FOUND THEN
    PERFORM dbq_store.fail_unknown('group', queue_group);
  END IF;
  RETURN g;
END $$;

CREATE OR REPLACE FUNCTION dbq_store.queues_of(target text, is_group boolean) RETURNS SETOF dbq_store.queue
STABLE LANGUAGE sql AS $$
  SELECT * FROM dbq_store.queue WHERE (is_group AND group_name = target AND NOT retired) OR (NOT is_group AND name = target)
$$;

CREATE OR REPLACE FUNCTION dbq_store.announced() RETURNS bigint LANGUAGE sql
RETURN coalesce(pg_sequence_last_value('dbq_store.announced_revision'), 0);

-- Raises if the transaction's snapshot predates a stop or an inhibit that an operator was told is in force.
-- A dump reads sequences later than rows, so a restored announcement may be ahead of a row that nothing has replaced.
CREATE OR REPLACE FUNCTION dbq_store.check_snapshot() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF NOT (SELECT dbq_store.announced() <= revision OR xmax = 0 FROM dbq_store.manager) THEN
    PERFORM dbq_store.fail(${out_of_date}, 'the state of a queue changed after this transaction took its snapshot',
                           'Run the transaction again.');
  END IF;
END $$;

-- Whether the whole transaction has one snapshot. Inlined, so that the usual isolation level pays for no call.
CREATE OR REPLACE FUNCTION dbq_store.keeps_snapshot() RETURNS boolean STABLE LANGUAGE sql
RETURN current_setting('transaction_isolation') <> 'read committed';

-- A queue's messages with the given numbers, in order: one index scan per range, run lazily, so that a LIMIT
-- around the call ends the work. The planner inlines this function.
CREATE OR REPLACE FUNCTION dbq_store.waiting(queue_id integer, numbers int8multirange)
RETURNS SETOF dbq_store.message STABLE LANGUAGE sql AS $$
  SELECT m.* FROM unnest(numbers) span, LATERAL (
    SELECT * FROM dbq_store.message m
    WHERE m.queue_id = waiting.queue_id AND m.seq >= lower(span) AND m.seq < upper(span)
    ORDER BY m.seq OFFSET 0) m
$$;

-- The same with the parked ones, in no order.
CREATE OR REPLACE FUNCTION dbq_store.waiting_or_parked(queue_id integer, numbers int8multirange)
RETURNS SETOF dbq_store.message STABLE LANGUAGE sql AS $$
  SELECT * FROM dbq_store.waiting(queue_id, numbers) UNION ALL SELECT * FROM dbq_store.waiting(-queue_id, numbers)
$$;

-- The lowest of these numbers that are messages, parked or not, in order.
CREATE OR REPLACE FUNCTION dbq_store.first_numbers(queue_id integer, numbers int8multirange, most bigint) RETURNS bigint[]
STABLE LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN ARRAY(
    (SELECT m.seq FROM dbq_store.waiting(first_numbers.queue_id, numbers) m LIMIT most) UNION ALL
    (SELECT m.seq FROM dbq_store.waiting(-first_numbers.queue_id, numbers) m LIMIT most) ORDER BY 1 LIMIT most);
END $$;

-- What a message is ordered with. One that has no key is ordered with no other.
CREATE OR REPLACE FUNCTION dbq_store.order_key(key text, id bigint) RETURNS text IMMUTABLE LANGUAGE sql
RETURN coalesce(key, '(message ' || id::text || ')');

-- Only such a queue has parked messages.
CREATE OR REPLACE FUNCTION dbq_store.is_served_by_key(queue_id integer) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN EXISTS (SELECT FROM dbq_store.queue q WHERE q.id = queue_id AND q.ordering IS NOT NULL AND q.service IS NOT NULL);
END $$;

-- An operator's change, as the history notes it.
CREATE OR REPLACE FUNCTION dbq_store.by_whom(who text, why text) RETURNS text IMMUTABLE LANGUAGE sql
RETURN 'by ' || who || coalesce(': ' || why, '');
