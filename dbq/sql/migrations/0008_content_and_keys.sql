-- Format version 8: one content for every message, roles' own authority, and what a restore must not confuse.

ALTER TABLE dbq_store.manager RENAME satellite TO of_resource_manager;
ALTER TABLE dbq_store.sender RENAME TO sender_channel;

-- The functions and views that the routines' files made.
ALTER TABLE dbq_store.manager ADD COLUMN functions text[] NOT NULL DEFAULT '{}', ADD COLUMN views text[] NOT NULL DEFAULT '{}';

-- Set if it also counts for the database role of that name: the role's oid, and the identifier of its cluster.
ALTER TABLE dbq_store.authority ADD COLUMN role_mark bigint[];
ALTER TABLE dbq_store.account ADD COLUMN role_mark bigint[];
UPDATE dbq_store.authority SET role_mark = ARRAY[oid::bigint, system_identifier] FROM pg_roles, pg_control_system() WHERE rolname = entity;
UPDATE dbq_store.account SET role_mark = ARRAY[oid::bigint, system_identifier] FROM pg_roles, pg_control_system() WHERE rolname = name;

-- What a message keeps wherever it goes. This table has no rows: the three that hold messages inherit its columns, and the
-- routines pass messages around as its type.
CREATE TABLE dbq_store.content (
  id bigint,
  put_at timestamptz,
  expires_at timestamptz,
  ready_at timestamptz,    -- Set if it could not run from its put: when it came due, or was replayed.
  record bigint,
  job_id integer,
  group_id integer,        -- Set if it was put to a group, so that its key decides where it returns to.
  replays integer,
  other_attempts integer,  -- The failed runs that its rollbacks do not count, or no longer do.
  keeps_result boolean,    -- Set if its job keeps what becomes of each record.
  sender text,
  job text,
  key text,
  dedup text,
  correlation_id text,
  reply_to text,
  call uuid,               -- Set if its sender is waiting, and so gets a reply whatever becomes of it.
  header jsonb,
  properties jsonb,
  labels jsonb,            -- What selectors need of its envelope, where that differs from a message which has none.
  envelope bytea,
  body bytea,
  CONSTRAINT has_no_rows CHECK (false) NO INHERIT
);
ALTER TABLE dbq_store.content REPLICA IDENTITY FULL;
ALTER TABLE dbq_store.message ADD COLUMN group_id integer, ADD COLUMN other_attempts integer, ADD COLUMN call uuid,
  ADD COLUMN properties jsonb, ADD COLUMN labels jsonb, ADD COLUMN keeps_result boolean,
  ADD COLUMN ready_at timestamptz;
ALTER TABLE dbq_store.delayed ADD COLUMN group_id integer, ADD COLUMN other_attempts integer, ADD COLUMN replays integer,
  ADD COLUMN envelope bytea, ADD COLUMN call uuid, ADD COLUMN properties jsonb, ADD COLUMN labels jsonb, ADD COLUMN keeps_result boolean,
  ADD COLUMN ready_at timestamptz;
ALTER TABLE dbq_store.dead_letter ADD COLUMN group_id integer, ADD COLUMN other_attempts integer, ADD COLUMN expires_at timestamptz,
  ADD COLUMN call uuid, ADD COLUMN properties jsonb, ADD COLUMN labels jsonb, ADD COLUMN keeps_result boolean,
  ADD COLUMN ready_at timestamptz;
ALTER TYPE dbq.message ADD ATTRIBUTE properties jsonb;
ALTER TABLE dbq_store.message INHERIT dbq_store.content;
ALTER TABLE dbq_store.delayed INHERIT dbq_store.content;
ALTER TABLE dbq_store.dead_letter INHERIT dbq_store.content;
UPDATE dbq_store.dead_letter SET other_attempts = 1 WHERE reason = 'rejected';

-- A message on its way from another database. `seq` is its number there, and `claim` says whose its dedup id is.
DROP TYPE dbq_store.parcel CASCADE;
CREATE TYPE dbq_store.parcel AS (seq bigint, destination text, hops integer, claim jsonb, content dbq_store.content);
-- How a receiving channel treats a batch. `vouched` is the partner's name if a record has matched it. `spent` is the message
-- that has had its retries, or 0 if none gets any.
CREATE TYPE dbq_store.receiving_terms AS (channel text, vouched text, longest integer, use_dead_queue boolean, spent bigint);
CREATE TYPE dbq_store.dead_filter AS (queues text[], job text, reason text, id bigint, words text);

ALTER TABLE dbq_store.subscription ALTER needle DROP EXPRESSION;
DROP INDEX dbq_store.subscription_stem_idx;
CREATE INDEX subscription_by_words ON dbq_store.subscription (hashtext(stem), hashtext(needle));
-- `predicate` is the selector as a JSON path. `deaf_to` is a client whose own publications it does not get, and `sharers`
-- counts the links on one that is not durable. `client` is the container id with which its name starts, or '' for a global name.
ALTER TABLE dbq_store.subscription ADD COLUMN selector text, ADD COLUMN predicate text, ADD COLUMN deaf_to text,
  ADD COLUMN sharers integer NOT NULL DEFAULT 1, ADD COLUMN client text;
-- What a client asks of a subscription. With `replaces`, one of that name which differs is ended first.
CREATE TYPE dbq_store.subscribing_terms AS (filter text, selector text, predicate text, deaf_to text, replaces boolean, client text);
-- For selectors. A sender's own message id may be too long for a B-tree.
CREATE INDEX message_by_id ON dbq_store.message (id);
CREATE INDEX message_by_label ON dbq_store.message (hashtext(labels ->> 'JMSMessageID')) WHERE labels ? 'JMSMessageID';
-- The container ids of the connections that must be alone in having them.
CREATE UNLOGGED TABLE dbq_store.sole_container (digest bytea PRIMARY KEY, gateway integer NOT NULL, connection bigint NOT NULL);
CREATE INDEX ON dbq_store.delayed (queue_id, correlation_id, due_at) WHERE correlation_id IS NOT NULL;

-- A role's ids are shared with the other roles, through `sender`, and with the channel user of its name, through this.
-- Once the id's message has been forwarded, the other two have its queue and how many messages that had sent by then.
ALTER TABLE dbq_store.dedup ADD COLUMN role_sender text COLLATE "C", ADD COLUMN forwarded_from integer, ADD COLUMN forwarded_by bigint;
-- If a call to a service claimed the id: that call, and the status of its reply or `waiting`.
ALTER TABLE dbq_store.dedup ADD COLUMN call uuid, ADD COLUMN outcome text;
CREATE INDEX dedup_of_call ON dbq_store.dedup (call) WHERE call IS NOT NULL;
CREATE UNIQUE INDEX dedup_of_user ON dbq_store.dedup (scope, dedup, coalesce(role_sender, sender));
-- Format 7 did not store an id's role, but its message or that message's history may still name it.
UPDATE dbq_store.dedup d SET role_sender = known.role FROM (
  SELECT DISTINCT ON (i.scope, i.dedup, i.sender) i.scope, i.dedup, i.sender, seen.sender || i.sender AS role
  FROM (SELECT q.name, m.dedup, m.sender, m.put_at FROM dbq_store.message m JOIN dbq_store.queue q ON q.id = m.queue_id
        UNION ALL SELECT q.name, m.dedup, m.sender, m.put_at FROM dbq_store.delayed m JOIN dbq_store.queue q ON q.id = m.queue_id
        UNION ALL SELECT queue, dedup, sender, put_at FROM dbq_store.dead_letter
        UNION ALL SELECT queue, dedup, sender, put_at FROM dbq_store.history) seen(queue, dedup, sender, put_at)
  JOIN dbq_store.queue q ON q.name = seen.queue LEFT JOIN dbq_store.queue_group g ON g.name = q.group_name
  JOIN dbq_store.dedup i ON i.dedup = seen.dedup
    AND (i.scope IN (q.id, -g.id) AND i.sender = '' OR i.scope = 0 AND q.transmits AND starts_with(i.sender, ' to '))
  WHERE NOT EXISTS (SELECT FROM dbq_store.dedup own WHERE (own.scope, own.dedup, own.sender) = (i.scope, i.dedup, seen.sender || i.sender))
  ORDER BY i.scope, i.dedup, i.sender, seen.put_at DESC) known
WHERE (d.scope, d.dedup, d.sender) = (known.scope, known.dedup, known.sender);

-- A publication of all tables refuses a delete from a table that has neither.
ALTER TABLE dbq_store.removal REPLICA IDENTITY FULL;
ALTER TABLE dbq_store.job_departure REPLICA IDENTITY FULL;
ALTER TABLE dbq_store.dead_queue REPLICA IDENTITY FULL;
ALTER TABLE dbq_store.history ADD PRIMARY KEY (id, at, outcome);
DROP INDEX dbq_store.history_id_idx;

-- For a forwarder's receipt: the ids that go with `seqs`, the batch that the source last knew to have arrived, and the
-- source's time at the newest batch.
ALTER TABLE dbq_store.receipt ADD COLUMN ids bigint[], ADD COLUMN known uuid, ADD COLUMN sent_at timestamptz;
-- The source's side of that. Each change is a new row with the next number.
CREATE TABLE dbq_store.forwarding (
  queue_id integer,
  number bigint,
  batch uuid,
  messages bigint NOT NULL,
  doubt json,  -- A receipt that does not fit these, and waits for an operator's decision.
  PRIMARY KEY (queue_id, number)
);

-- Where the counters, and where the queues' sequences, were last found not to be behind the tables.
CREATE SEQUENCE dbq_store.counters_place MINVALUE -9223372036854775808;
CREATE SEQUENCE dbq_store.queues_place MINVALUE -9223372036854775808;
-- It is only ever locked, which unlike an advisory lock no other role can do.
CREATE TABLE dbq_store.repair (unused boolean PRIMARY KEY);
ALTER TABLE dbq_store.manager ADD COLUMN made_at timestamptz NOT NULL DEFAULT now();
UPDATE dbq_store.manager SET made_at = least(made_at, (SELECT min(at) FROM dbq_store.audit));

-- Each set of files that has been applied under a name. The newest is in force.
CREATE TABLE dbq_store.deployment (
  reader text,
  digest text,
  place text NOT NULL,               -- The host and path of the definitions.
  written_at timestamptz NOT NULL,   -- When the newest of the files was changed.
  applied_at timestamptz NOT NULL,
  PRIMARY KEY (reader, digest)
);

ALTER TABLE dbq_store.monitor
  ADD COLUMN starved jsonb NOT NULL DEFAULT '{}',  -- By queue id, what each that has waited long to be served waits for.
  ADD COLUMN worker_died_at timestamptz,
  ADD COLUMN deaths_in_a_row integer NOT NULL DEFAULT 0,  -- Of its worker, each within 10 s of the one before.
  DROP CONSTRAINT monitor_end_request_check, ADD CHECK (end_request IN ('when_empty', 'normal', 'no_drain'));

-- An integer or a uuid that stands for its text. The domain ranks the functions that take one below those that take text.
CREATE TYPE dbq.identifier AS (text text);
CREATE DOMAIN dbq.target AS text;

-- Text that has no UTF-8 form is now refused, since tpmon's programs cannot read it. What is stored becomes \x and hex.
CREATE FUNCTION dbq_store.readable(given text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM convert_to(given, 'UTF8');
  RETURN given;
EXCEPTION WHEN untranslatable_character OR character_not_in_repertoire THEN
  RETURN E'\\x' || encode(convert_to(given, getdatabaseencoding()), 'hex');
END $$;
DO $$
DECLARE
  place record;
BEGIN
  FOR place IN SELECT * FROM unnest('{message,delayed,dead_letter,history}'::text[]) relation,
                             unnest('{key,dedup,correlation_id}'::text[]) field
               WHERE getdatabaseencoding() <> 'UTF8' AND (relation, field) <> ('history', 'correlation_id') LOOP
    EXECUTE format('UPDATE dbq_store.%1$I SET %2$I = dbq_store.readable(%2$I) WHERE %2$I <> dbq_store.readable(%2$I)',
                   place.relation, place.field);
  END LOOP;
END $$;
DROP FUNCTION dbq_store.readable;

-- Format 7 did not say how a message was put. One on its key's own queue, or on a queue that its group has lost, is
-- taken to have come through the group.
DO $$
DECLARE
  place record;
BEGIN
  FOR place IN SELECT * FROM (VALUES ('message', 'm.queue_id = q.id'), ('delayed', 'm.queue_id = q.id'),
                                     ('dead_letter', 'm.queue = q.name')) places(relation, is_on) LOOP
    EXECUTE format($sql$
      UPDATE dbq_store.%I m SET group_id = g.id FROM dbq_store.queue q JOIN dbq_store.queue_group g ON g.name = q.group_name
      WHERE %s AND m.key IS NOT NULL AND (q.id <> ALL (g.members) OR q.id = g.members[
        1 + ('x' || encode(substr(sha256(convert_to(m.key, 'UTF8')), 1, 4), 'hex'))::bit(32)::bigint
            %% nullif(cardinality(g.members), 0)])$sql$, place.relation, place.is_on);
  END LOOP;
END $$;

-- Order by key. dbq/README.md has the argument.
ALTER TABLE dbq_store.queue
  ADD COLUMN ordering text CHECK (ordering = 'key'),  -- NULL when the whole queue keeps one order.
  ADD COLUMN max_held_keys integer,
  ADD COLUMN stop_seq bigint,                         -- The message that stopped a queue which is ordered by key.
  DROP CONSTRAINT queue_on_rollback_limit_check,
  ADD CHECK (on_rollback_limit IN ('stop', 'dead_letter', 'hold'));

-- A parked message has its queue's id negated, which takes it out of the reader's way, and has here the key that it waits under.
ALTER TABLE dbq_store.message ADD COLUMN parked_under text COLLATE "C";
-- The expression keeps the planner from choosing the primary key for a search by key.
CREATE INDEX message_parked ON dbq_store.message ((-queue_id), parked_under, seq) WHERE parked_under IS NOT NULL;

-- Removals of parked or scattered messages. A census finds them by their tickets, since it may have left their numbers behind.
CREATE TABLE dbq_store.ticketed_removal (
  ticket bigint GENERATED ALWAYS AS IDENTITY,
  queue_id integer,
  seqs int8multirange NOT NULL,
  PRIMARY KEY (queue_id, ticket)
);
ALTER TABLE dbq_store.census
  ADD COLUMN parked_from bigint NOT NULL DEFAULT 1,   -- No message has a lower number, parked or not.
  ADD COLUMN tickets_from bigint NOT NULL DEFAULT 0;  -- Every lower ticket has been folded in.
UPDATE dbq_store.census SET parked_from = lower(counted + uncounted);

-- Numbers that a census did not see, and that only a transaction which was open then can still commit.
CREATE TABLE dbq_store.dormant (queue_id integer, census bigint, seqs int8multirange NOT NULL, PRIMARY KEY (queue_id, census));
ALTER TABLE dbq_store.census DROP COLUMN doubtful, DROP COLUMN writers,
  ADD COLUMN dormant bigint NOT NULL DEFAULT 0,  -- How many such numbers there are.
  ADD COLUMN writers bigint[],                   -- If there are any: the xids of those transactions,
  ADD COLUMN writers_since bigint[];             -- and the first census that found each one open.

-- A row is here only for a moment, so that its deferred trigger takes a census when the transaction commits.
CREATE UNLOGGED TABLE dbq_store.census_request (queue_id integer NOT NULL);
ALTER TABLE dbq_store.census_request REPLICA IDENTITY FULL;

CREATE TABLE dbq_store.held_key (
  queue_id integer,
  key text COLLATE "C",
  held_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  held_by text NOT NULL CHECK (held_by IN ('operator', 'service', 'rollback_limit')),
  cause text NOT NULL,
  seq bigint,  -- The message that failed.
  PRIMARY KEY (queue_id, key)
);

-- These two speak only to a dispatcher that is running. A crash or a failover empties them, which tells it to start afresh.
CREATE UNLOGGED TABLE dbq_store.dispatcher (queue_id integer PRIMARY KEY, token uuid NOT NULL);
CREATE UNLOGGED TABLE dbq_store.released_key (queue_id integer, key text, PRIMARY KEY (queue_id, key));

-- For a service with a rate: a sequence that holds the time of its next free call.
ALTER TABLE dbq_store.service ADD COLUMN pace regclass;

-- Services in other processes. A monitor signs their tokens with its secret, and replaces them when the generation changes.
ALTER TABLE dbq_store.monitor ADD COLUMN secret uuid NOT NULL DEFAULT gen_random_uuid();
ALTER TABLE dbq_store.service ADD COLUMN generation bigint NOT NULL DEFAULT 0;
-- What a token says. `horizon` is above every transaction that had ended when the monitor read the messages.
CREATE TYPE dbq_store.attempt AS (
  monitor_id integer, queue_id integer, revision bigint, number integer, horizon xid, dispatcher uuid, seqs bigint[],
  follows bigint);  -- A message whose commit has only been reported.

-- A job's end, and its results.
ALTER TABLE dbq_store.job
  ADD COLUMN keeps_results boolean NOT NULL DEFAULT false,
  ADD COLUMN then_queue text,                          -- Where its end is told.
  ADD COLUMN told_at timestamptz,
  ADD COLUMN cancelled_at timestamptz,
  ADD COLUMN late_replays bigint NOT NULL DEFAULT 0;   -- Dead letters replayed after that.
-- Its target with any alias resolved, which decides who may see it.
ALTER TABLE dbq_store.job ADD COLUMN resolved_target text;
UPDATE dbq_store.job SET resolved_target = target;
CREATE INDEX job_replayed_late ON dbq_store.job (id) WHERE late_replays > 0;
CREATE INDEX job_untold ON dbq_store.job (id) WHERE then_queue IS NOT NULL AND told_at IS NULL;
ALTER TABLE dbq_store.job_departure DROP CONSTRAINT job_departure_how_check,
  ADD CHECK (how IN ('expired', 'purged', 'forwarded', 'cancelled', 'set aside'));
DROP INDEX dbq_store.message_job_id_idx, dbq_store.delayed_job_id_idx;
CREATE INDEX message_of_job ON dbq_store.message (job_id, record) WHERE job_id IS NOT NULL;
CREATE INDEX delayed_of_job ON dbq_store.delayed (job_id, record) WHERE job_id IS NOT NULL;
CREATE TYPE dbq_store.job_record AS (job_id integer, record bigint, keeps_result boolean, error text);
-- Only what no other table tells. A record that is in none of them was processed and had no reply.
CREATE TABLE dbq_store.job_result (
  record bigint NOT NULL,
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  job_id integer NOT NULL,
  outcome text NOT NULL,
  reply bytea,
  error text
);
CREATE INDEX ON dbq_store.job_result (job_id);
ALTER TABLE dbq_store.job_result REPLICA IDENTITY FULL;

-- Delayed messages are cancelled by these.
CREATE INDEX delayed_by_id ON dbq_store.delayed (id);
CREATE INDEX delayed_by_dedup ON dbq_store.delayed (dedup) WHERE dedup IS NOT NULL;

-- A count is the sum of its changes. `kind` is `delayed`, with a queue's id, or a dead letter's reason, with its queue's name.
CREATE TABLE dbq_store.tally (kind text NOT NULL, subject text NOT NULL, change bigint NOT NULL);
CREATE INDEX ON dbq_store.tally (kind, subject);
ALTER TABLE dbq_store.tally REPLICA IDENTITY FULL;
INSERT INTO dbq_store.tally SELECT 'delayed', queue_id::text, count(*) FROM dbq_store.delayed GROUP BY 2
UNION ALL SELECT reason, queue, count(*) FROM dbq_store.dead_letter GROUP BY 1, 2;
CREATE INDEX dead_letter_of_job ON dbq_store.dead_letter (job, arrival) WHERE job IS NOT NULL;

-- Set on a queue that keeps a history, whose searches also find what is waiting. Other queues' puts write none of these indexes.
ALTER TABLE dbq_store.message ADD COLUMN in_history boolean;
UPDATE dbq_store.message SET in_history = true WHERE queue_id IN (SELECT id FROM dbq_store.queue WHERE history IS NOT NULL);
CREATE INDEX message_by_key ON dbq_store.message (key) WHERE in_history AND key IS NOT NULL;
CREATE INDEX message_by_dedup ON dbq_store.message (dedup) WHERE in_history AND dedup IS NOT NULL;
CREATE INDEX message_by_job ON dbq_store.message (job) WHERE in_history AND job IS NOT NULL;
CREATE INDEX delayed_by_key ON dbq_store.delayed (key) WHERE key IS NOT NULL;
CREATE INDEX delayed_by_job ON dbq_store.delayed (job) WHERE job IS NOT NULL;

CREATE INDEX ON dbq_store.queue (forward_to) WHERE forward_to IS NOT NULL;
CREATE INDEX ON dbq_store.audit (at);
CREATE INDEX ON dbq_store.audit (queue, id);

-- `weekdays` count from Sunday's 0. With `either_day`, a day needs to be in only one of those and `days`.
CREATE TYPE dbq_store.cron AS (
  minutes integer[], hours integer[], days integer[], months integer[], weekdays integer[], either_day boolean);
CREATE TABLE dbq_store.schedule (
  name text PRIMARY KEY,
  owner text NOT NULL,
  queue text NOT NULL,
  timing text NOT NULL,  -- As it was written. One of the next two is set.
  cron dbq_store.cron,
  every interval,
  zone text NOT NULL,
  body text NOT NULL,
  key text,
  missed text NOT NULL CHECK (missed IN ('once', 'all', 'skip')),

  next_at timestamptz,   -- Its first tick that has not been dealt with. NULL while it is paused.
  last_at timestamptz,   -- The tick of its last message.
  untold bigint NOT NULL DEFAULT 0  -- Ticks that were skipped since then.
);
CREATE INDEX ON dbq_store.schedule (owner, next_at);
-- Ticks that had come, and not been dealt with, when a schedule's timing changed or it was paused.
CREATE TABLE dbq_store.schedule_arrears (
  name text NOT NULL REFERENCES dbq_store.schedule ON DELETE CASCADE,
  until timestamptz NOT NULL,
  next_at timestamptz NOT NULL,
  cron dbq_store.cron,
  every interval,
  zone text NOT NULL,
  PRIMARY KEY (name, until)
);

-- What support staff look for.
CREATE INDEX dead_letter_by_key ON dbq_store.dead_letter (key) WHERE key IS NOT NULL;
CREATE INDEX dead_letter_by_dedup ON dbq_store.dead_letter (dedup) WHERE dedup IS NOT NULL;
ALTER TABLE dbq_store.queue ADD COLUMN history_bodies interval;  -- How long its history keeps bodies and replies; NULL for none.
ALTER TABLE dbq_store.history ADD COLUMN body bytea, ADD COLUMN forget_body_at timestamptz;
CREATE INDEX ON dbq_store.history (forget_body_at) WHERE forget_body_at IS NOT NULL;
-- Apart from the history's row, since a service may reply before its message is removed or after. `id` is the request's.
CREATE TABLE dbq_store.kept_reply (
  id bigint,
  at timestamptz,
  forget_at timestamptz NOT NULL,
  call uuid,
  status text NOT NULL,
  properties jsonb,
  body bytea NOT NULL,
  PRIMARY KEY (id, at)
);
CREATE INDEX ON dbq_store.kept_reply (call) WHERE call IS NOT NULL;
CREATE INDEX ON dbq_store.kept_reply (forget_at);
-- A message as it was before an operator gave it another body or key. It is kept as long as the audit log.
CREATE TABLE dbq_store.original (
  id bigint,
  at timestamptz DEFAULT clock_timestamp(),
  put_at timestamptz NOT NULL,
  seq bigint,
  record bigint,
  attempt integer NOT NULL,
  queue text NOT NULL,
  note text NOT NULL,
  key text,
  dedup text,
  sender text,
  job text,
  body bytea NOT NULL,
  PRIMARY KEY (id, at)
);

-- What each service did on each queue in the `span` that starts `at`. A monitor's run writes only its own rows, and writes
-- their totals, so a write that is repeated counts nothing twice.
CREATE TABLE dbq_store.figures (
  at timestamptz,
  queue text,
  service text,
  run uuid,
  span interval NOT NULL DEFAULT '1 min',
  processed bigint NOT NULL,
  rejected bigint NOT NULL,
  failed bigint NOT NULL,
  rollbacks bigint NOT NULL,
  holds bigint NOT NULL,
  stops bigint NOT NULL,
  transactions bigint NOT NULL,
  wait_us bigint NOT NULL,
  longest_wait_us bigint NOT NULL,
  service_us bigint NOT NULL,
  longest_service_us bigint NOT NULL,
  PRIMARY KEY (at, queue, service, run)
);
CREATE INDEX figures_by_minute ON dbq_store.figures (at) WHERE span = '1 min';

-- These change their results or their arguments' names. Only other private functions depend on them.
DROP FUNCTION IF EXISTS dbq_store.notify, dbq_store.fail, dbq_store.check_body_type, dbq_store.fail_unknown,
  dbq_store.check_snapshot, dbq_store.admit, dbq_store.fail_missing,
  dbq_store.check_gettable, dbq_store.tell_gateways, dbq_store.objects_changed, dbq_store.demand,
  dbq_store.demand_reply, dbq_store.demand_put, dbq_store.demand_subscriber, dbq_store.service_functions,
  dbq_store.share_out, dbq_store.put_batch, dbq_store.put_one, dbq_store.consignment,
  dbq_store.read, dbq_store.replay, dbq_store.apply_queues, dbq_store.is_chosen, dbq_store.on_dead_queues,
  dbq_store.wake_reader, dbq_store.multicast_terms, dbq_store.open_address CASCADE;
