-- Format version 7, the first that was released. Schema dbq is the interface; dbq_store is private to tpmon. See dbq/README.md.

CREATE TYPE dbq.message AS (
  id bigint, queue text, seq bigint, body bytea, key text, dedup text, correlation_id text, reply_to text,
  sender text, put_at timestamptz, attempt integer, job text, record bigint, topic text);

CREATE TABLE dbq_store.manager (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  identity uuid NOT NULL DEFAULT gen_random_uuid(),
  name text,
  definitions text[] NOT NULL DEFAULT '{}',  -- The names of all that have been applied.
  format_version integer NOT NULL DEFAULT 0,
  routines_digest text,
  -- Rises with each change to the catalog. Its row lock puts those changes in commit order.
  revision bigint NOT NULL DEFAULT 0,
  object_revision bigint NOT NULL DEFAULT 1,  -- Rises with each change to the objects, rules, accounts and authorities.
  cluster_access text NOT NULL DEFAULT 'XmitQ' CHECK (cluster_access IN ('XmitQ', 'RQMName')),
  satellite boolean NOT NULL DEFAULT false    -- Set in a resource manager's database.
);
INSERT INTO dbq_store.manager DEFAULT VALUES;

-- The newest revision that an operator was told is in force. Being a sequence, old snapshots can see it.
CREATE SEQUENCE dbq_store.announced_revision MINVALUE 0;

CREATE TABLE dbq_store.queue_group (
  id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
  name text NOT NULL UNIQUE,
  members integer[] NOT NULL DEFAULT '{}'  -- Queue ids in the order of their names, which a key's hash indexes.
);

CREATE TABLE dbq_store.queue (
  id integer PRIMARY KEY,
  name text NOT NULL UNIQUE,
  sequence regclass NOT NULL,
  revision bigint NOT NULL,

  -- From the definitions of its owner. With no owner, only other files' references have named it so far.
  owner text,
  retired boolean NOT NULL DEFAULT false,
  group_name text,
  capacity integer,
  access text NOT NULL CHECK (access IN ('uap', 'user')),
  movable boolean NOT NULL,
  reader_address text,
  -- The resource manager that holds the real queue, when this one only keeps messages on their way to it.
  forward_to text,
  rollback_retry_count integer NOT NULL,
  on_rollback_limit text NOT NULL CHECK (on_rollback_limit IN ('stop', 'dead_letter')),
  fault_level integer NOT NULL,
  inhibit_on_fault boolean NOT NULL,
  inhibit_by_command boolean NOT NULL,
  dedup_window interval NOT NULL,

  -- What rules and operators change.
  reader text,
  service text,
  stop_reason text,
  stop_survives_start boolean NOT NULL DEFAULT false,
  inhibit_reason text,

  by_mqsc boolean NOT NULL DEFAULT false,    -- Its capacity is MQSC's, whichever definitions read it.
  longest integer,                           -- MAXMSGL.
  creator text,                              -- The channel user who made it from a model.
  gateway integer,                           -- For a temporary queue, the monitor that has its connection.
  transmits boolean NOT NULL DEFAULT false,  -- USAGE(XMITQ).
  -- Never stored. Resolving a name sets it to the header that a put by that name must have.
  header jsonb CHECK (header IS NULL),
  history interval                           -- How long it is kept; NULL for none.
);
CREATE INDEX ON dbq_store.queue (revision);
CREATE INDEX ON dbq_store.queue (group_name, service);

-- Ids from 900,000,000 are the system queues', and from 1,000,000,000 the temporary queues'.
CREATE SEQUENCE dbq_store.temporary_id AS integer MINVALUE 1000000000 MAXVALUE 2000000000 CYCLE;
-- A temporary queue leaves its sequence to the next, since dropping one would fail a dump that is under way.
CREATE TABLE dbq_store.spare_sequence (sequence regclass PRIMARY KEY);

-- What each reader's definitions say, kept so that the reader's role can move.
CREATE TABLE dbq_store.service (
  reader text,
  group_name text,
  name text,
  settings jsonb NOT NULL,
  PRIMARY KEY (reader, group_name, name)
);
CREATE TABLE dbq_store.assignment (
  reader text,
  queue_id integer,
  service text NOT NULL,
  priority integer NOT NULL,
  PRIMARY KEY (reader, queue_id)
);

CREATE TABLE dbq_store.resource_manager (name text PRIMARY KEY, database text NOT NULL);
CREATE TABLE dbq_store.setup_script (reader text, name text, digest bytea NOT NULL, PRIMARY KEY (reader, name));

CREATE SEQUENCE dbq_store.message_id CACHE 64;

-- A row that exists is unread. It is updated only when its service fails.
CREATE TABLE dbq_store.message (
  seq bigint NOT NULL,
  id bigint NOT NULL DEFAULT nextval('dbq_store.message_id'),
  put_at timestamptz NOT NULL DEFAULT statement_timestamp(),
  queue_id integer NOT NULL,
  job_id integer,
  record bigint,
  expires_at timestamptz,
  retry_at timestamptz,
  rollbacks integer,
  deaths integer,  -- Times that a worker died, cause unknown, with this message in flight.
  replays integer,
  sender text NOT NULL DEFAULT session_user,
  job text,
  key text,
  dedup text,
  correlation_id text,
  reply_to text,
  last_error text,
  fault text,  -- It took its worker down. The queue stops when it comes to the head.
  body bytea NOT NULL,
  -- What a channel's client sent beside the body. It is set exactly when the sender is a channel's user, not a role.
  envelope bytea,
  -- On a transmission queue it has `to`, the destination, and `hops`. On a DEADQ it has `dead`, MQ's header fields. A
  -- publication's has its `topic`.
  header jsonb,
  PRIMARY KEY (queue_id, seq)
);
CREATE INDEX ON dbq_store.message (queue_id, correlation_id, seq) WHERE correlation_id IS NOT NULL;
CREATE INDEX ON dbq_store.message (queue_id, expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX ON dbq_store.message (job_id) WHERE job_id IS NOT NULL;

CREATE TABLE dbq_store.delayed (
  queue_id integer NOT NULL,
  due_at timestamptz NOT NULL,
  arrival bigint GENERATED ALWAYS AS IDENTITY,
  id bigint NOT NULL DEFAULT nextval('dbq_store.message_id'),
  put_at timestamptz NOT NULL DEFAULT statement_timestamp(),
  job_id integer,
  record bigint,
  expires_at timestamptz,
  sender text NOT NULL DEFAULT session_user,
  job text,
  key text,
  dedup text,
  correlation_id text,
  reply_to text,
  body bytea NOT NULL,
  header jsonb,
  PRIMARY KEY (queue_id, due_at, arrival)
);
CREATE INDEX ON dbq_store.delayed (job_id) WHERE job_id IS NOT NULL;

-- A body is written once and soon deleted. Compressing it would cost several times as much as storing it.
ALTER TABLE dbq_store.message ALTER COLUMN body SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160);
ALTER TABLE dbq_store.delayed ALTER COLUMN body SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160);

CREATE TABLE dbq_store.dead_letter (
  id bigint PRIMARY KEY DEFAULT nextval('dbq_store.message_id'),
  arrival bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  reason text NOT NULL,
  error text,
  queue text NOT NULL,
  seq bigint,
  put_at timestamptz NOT NULL DEFAULT statement_timestamp(),
  job_id integer,
  record bigint,
  rollbacks integer NOT NULL DEFAULT 0,
  replays integer NOT NULL DEFAULT 0,
  sender text NOT NULL DEFAULT session_user,
  job text,
  key text,
  dedup text,
  correlation_id text,
  reply_to text,
  body bytea NOT NULL,
  envelope bytea,
  header jsonb
);
CREATE UNIQUE INDEX ON dbq_store.dead_letter (arrival);
CREATE INDEX ON dbq_store.dead_letter (job_id) WHERE job_id IS NOT NULL;
CREATE INDEX ON dbq_store.dead_letter (queue, reason, arrival);

CREATE TABLE dbq_store.history (
  id bigint NOT NULL,
  seq bigint,
  record bigint,
  put_at timestamptz NOT NULL,
  at timestamptz NOT NULL,
  forget_at timestamptz NOT NULL,
  attempt integer NOT NULL,
  queue text NOT NULL,
  outcome text NOT NULL,
  key text,
  dedup text,
  sender text,
  job text,
  error text
);
CREATE INDEX ON dbq_store.history (id);
CREATE INDEX ON dbq_store.history (dedup) WHERE dedup IS NOT NULL;
CREATE INDEX ON dbq_store.history (key, at) WHERE key IS NOT NULL;
CREATE INDEX ON dbq_store.history (job, at) WHERE job IS NOT NULL;
CREATE INDEX ON dbq_store.history (forget_at);

CREATE TABLE dbq_store.dedup (
  scope integer,  -- A queue's id, or a group's negated.
  dedup text COLLATE "C",
  expires_at timestamptz NOT NULL,
  sender text COLLATE "C" NOT NULL DEFAULT '',  -- Each channel user has ids of its own. Database roles share ''.
  PRIMARY KEY (scope, dedup, sender)
);
CREATE INDEX ON dbq_store.dedup (expires_at);

-- The runs of numbers that each delete took from a queue, until a census folds them in.
CREATE TABLE dbq_store.removal (first_seq bigint NOT NULL, queue_id integer NOT NULL, last_seq bigint NOT NULL);
CREATE INDEX ON dbq_store.removal (queue_id, first_seq);

CREATE TABLE dbq_store.census (
  queue_id integer,
  number bigint,
  drawn bigint NOT NULL,              -- The census looked at numbers up to this one.
  waiting bigint NOT NULL,            -- Messages that it counted.
  gone bigint NOT NULL,               -- Numbers that will never again be a message.
  counted int8multirange NOT NULL,    -- Holds the number of every message counted.
  uncounted int8multirange NOT NULL,  -- Numbers not seen yet, the open tail among them.
  doubtful int8multirange NOT NULL,   -- Unseen numbers that only `writers` could still commit.
  writers text[] NOT NULL,
  PRIMARY KEY (queue_id, number)
);

CREATE TABLE dbq_store.job (
  id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
  name text NOT NULL UNIQUE,
  file text NOT NULL,
  digest text NOT NULL,
  target text NOT NULL,
  options text NOT NULL,
  queue text,  -- Where a keyless job for a group went; the rest must follow it.
  records bigint NOT NULL,
  submitted bigint NOT NULL DEFAULT 0,
  duplicate bigint NOT NULL DEFAULT 0,
  started_at timestamptz NOT NULL DEFAULT now()
);
-- A job's messages that left without being processed or dead.
CREATE TABLE dbq_store.job_departure (
  job_id integer NOT NULL,
  how text NOT NULL CHECK (how IN ('expired', 'purged', 'forwarded')),
  messages bigint NOT NULL
);
CREATE INDEX ON dbq_store.job_departure (job_id);

-- A monitor is running while it holds the advisory lock of its id.
CREATE TABLE dbq_store.monitor (
  id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
  name text NOT NULL,
  host text NOT NULL,
  pid integer NOT NULL,
  definitions text NOT NULL,
  version text NOT NULL,
  threads integer NOT NULL,
  modules jsonb NOT NULL DEFAULT '[]',
  started_at timestamptz NOT NULL DEFAULT now(),
  end_request text CHECK (end_request IN ('normal', 'no_drain')),
  ended_normally boolean NOT NULL DEFAULT false,
  ended_at timestamptz,
  lacks text[] NOT NULL DEFAULT '{}',       -- The services whose code it cannot find, as GROUP/SERVICE.
  share_revision bigint NOT NULL DEFAULT 0  -- Rises when it gains or loses a queue.
);

-- Which monitor serves each queue. It changes only when monitors or queues come and go.
CREATE TABLE dbq_store.ownership (queue_id integer PRIMARY KEY, monitor_id integer NOT NULL);

-- Set only to give a transaction something to commit, so that it waits for the synchronous standbys.
CREATE SEQUENCE dbq_store.barrier;
-- Drawn by a put that could not notify, as word for the monitors' sweep.
CREATE SEQUENCE dbq_store.silent_puts;

CREATE TABLE dbq_store.audit (
  id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  role text NOT NULL DEFAULT session_user,
  who text NOT NULL,
  queue text,
  action text NOT NULL,
  why text
);

-- The messages that another database has sent here and may not yet have removed from its own queue. For a channel, `source`
-- is @ and the sender's queue manager, and `queue` is the channel. Each change to a receipt or a shipment is a new row with
-- the next number, so that a held snapshot leaves no version chain to walk.
CREATE TABLE dbq_store.receipt (
  source text,
  queue text,
  seqs bigint[] NOT NULL DEFAULT '{}',
  number bigint NOT NULL DEFAULT 0,
  batch uuid,                          -- The last one that it committed.
  messages bigint NOT NULL DEFAULT 0,  -- In all batches.
  reset boolean NOT NULL DEFAULT false,
  PRIMARY KEY (source, queue, number)
);

-- A message on its way from another database.
CREATE TYPE dbq_store.parcel AS (
  seq bigint, put_at timestamptz, expires_at timestamptz, record bigint, sender text, job text, key text, dedup text,
  correlation_id text, reply_to text, destination text, hops integer, body bytea, envelope bytea, topic text);

-- A sending channel that has been started. It outlives the channel's definition, as its partner's receipt does.
CREATE TABLE dbq_store.sender (
  id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
  channel text NOT NULL UNIQUE,
  partner text,
  partner_identity uuid,
  reset boolean NOT NULL DEFAULT false,
  status text NOT NULL DEFAULT 'INACTIVE',
  reason text,
  details jsonb NOT NULL DEFAULT '{}'  -- More of DISPLAY CHSTATUS.
);

CREATE TABLE dbq_store.shipment (
  sender_id integer,
  number bigint,
  batch uuid,                -- The last one that the partner is known to have.
  messages bigint NOT NULL,
  batches bigint NOT NULL,
  pending uuid,              -- The batch that is in doubt, with its queue and its numbers.
  queue_id integer,
  seqs bigint[],
  PRIMARY KEY (sender_id, number)
);

-- What each cluster sender's partner advertises.
CREATE TABLE dbq_store.cluster_queue (
  name text,
  sender_id integer,
  cluster text NOT NULL,
  takes_puts boolean NOT NULL,
  PRIMARY KEY (name, sender_id)
);
CREATE SEQUENCE dbq_store.cluster_turn;

-- The queues that have been used as a DEADQ. It has no key, so that writers do not wait for one another.
CREATE TABLE dbq_store.dead_queue (queue_id integer NOT NULL);

-- A PING CHANNEL, for a gateway to make.
CREATE TABLE dbq_store.ping (
  id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
  channel text NOT NULL,
  taken boolean NOT NULL DEFAULT false,
  answer jsonb
);

-- An attribute that is absent has the default in definitions/mqsc/kinds.cpp.
CREATE TABLE dbq_store.object (
  family text,  -- The name space, and the OBJTYPE of its authority records.
  name text,
  kind text NOT NULL,
  attributes jsonb NOT NULL DEFAULT '{}',
  started boolean,                        -- By the last START or STOP.
  generation integer NOT NULL DEFAULT 0,  -- Rises with each STOP CHANNEL, or for the queue manager each REFRESH SECURITY.
  built_in boolean NOT NULL DEFAULT false,
  altered_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (family, name)
);

CREATE TABLE dbq_store.channel_rule (
  profile text,
  type text,
  identity text,  -- The values that it matches, in one spelling.
  stem text,      -- What precedes the first range in its address. Only rules with one stem can overlap.
  attributes jsonb NOT NULL,
  PRIMARY KEY (profile, type, identity)
);
CREATE INDEX ON dbq_store.channel_rule (profile, stem) WHERE stem IS NOT NULL;

CREATE TABLE dbq_store.account (name text PRIMARY KEY, password text, groups text[] NOT NULL DEFAULT '{}');

CREATE TABLE dbq_store.authority (
  family text,
  entity text,
  is_group boolean,
  profile text,
  rights text[] NOT NULL,
  -- These three are set for a generic profile: its leading qualifiers with no wildcard, its regular expression, and its precedence.
  prefix text,
  pattern text,
  rank text COLLATE "C",
  PRIMARY KEY (family, entity, is_group, profile)
);
CREATE INDEX ON dbq_store.authority (family, entity, is_group, prefix) WHERE pattern IS NOT NULL;
CREATE INDEX ON dbq_store.authority (family, profile);

-- How a function that runs as the schema's owner learns who called it. The check runs where the argument is made,
-- so a caller can give no name but its own.
CREATE DOMAIN dbq_store.caller AS name CHECK (VALUE = current_user);

-- A gateway writes its row only when a roll call asks it to.
CREATE SEQUENCE dbq_store.roll_call;
CREATE TABLE dbq_store.gateway (monitor_id integer PRIMARY KEY, answered bigint NOT NULL, report jsonb NOT NULL);

-- A topic's path is its string with a '/' in front, so that the root's is empty. A durable subscription also has a row
-- in dbq_store.object.
CREATE TABLE dbq_store.subscription (
  name text PRIMARY KEY,
  filter text NOT NULL,
  stem text NOT NULL,            -- The path before its first wildcard.
  pattern text,                  -- With a wildcard: the regular expression for paths below the stem.
  destination text NOT NULL,
  managed boolean NOT NULL,
  subscriber text,               -- The channel user who made it.
  temporary_id integer UNIQUE,   -- Its queue, if it is not durable.
  multicast boolean NOT NULL DEFAULT false,  -- It hears the group, so its queue gets only what was not sent there.
  made_at timestamptz NOT NULL DEFAULT now(),
  -- Its last run of plain text, which rules out most topics before the pattern is compiled.
  needle text GENERATED ALWAYS AS (coalesce(substring(filter FROM '([^/+#]+)[/+#]*$'), '')) STORED
);
-- These strings can be too long for a B-tree.
CREATE INDEX ON dbq_store.subscription USING hash (stem);
CREATE INDEX ON dbq_store.subscription (subscriber) WHERE temporary_id IS NULL;
CREATE INDEX object_topic_path ON dbq_store.object USING hash (
  (CASE name WHEN 'SYSTEM.BASE.TOPIC' THEN '' WHEN 'SYSTEM.DEFAULT.TOPIC' THEN NULL ELSE '/' || (attributes ->> 'TOPICSTR') END))
  WHERE family = 'TOPIC';
CREATE INDEX ON dbq_store.object (name) WHERE family = 'TOPIC' AND attributes ?| '{MCAST,COMMINFO}';

INSERT INTO dbq_store.object (family, name, kind, attributes) VALUES
  ('QMGR', '', 'QMGR', '{}'),
  ('QUEUE', 'SYSTEM.DEFAULT.ALIAS.QUEUE', 'QALIAS', '{}'),
  ('QUEUE', 'SYSTEM.DEFAULT.MODEL.QUEUE', 'QMODEL', '{}'),
  ('QUEUE', 'SYSTEM.DEFAULT.REMOTE.QUEUE', 'QREMOTE', '{}'),
  ('QUEUE', 'SYSTEM.MQEXPLORER.REPLY.MODEL', 'QMODEL', '{}'),
  ('QUEUE', 'SYSTEM.MQSC.REPLY.QUEUE', 'QMODEL', '{}'),
  ('QUEUE', 'SYSTEM.DURABLE.MODEL.QUEUE', 'QMODEL', '{"DEFTYPE": "PERMDYN", "MAXDEPTH": "999999999", "MAXMSGL": "8388608"}'),
  ('QUEUE', 'SYSTEM.NDURABLE.MODEL.QUEUE', 'QMODEL', '{"MAXDEPTH": "100000", "MAXMSGL": "8388608"}'),
  ('CHANNEL', 'SYSTEM.AUTO.SVRCONN', 'SVRCONN', '{}'),
  ('CHANNEL', 'SYSTEM.AUTO.RECEIVER', 'RCVR', '{}'),
  ('CHANNEL', 'SYSTEM.DEF.AMQP', 'AMQP', '{}'),
  ('CHANNEL', 'SYSTEM.DEF.CLUSRCVR', 'CLUSRCVR', '{}'),
  ('CHANNEL', 'SYSTEM.DEF.CLUSSDR', 'CLUSSDR', '{}'),
  ('CHANNEL', 'SYSTEM.DEF.RECEIVER', 'RCVR', '{}'),
  ('CHANNEL', 'SYSTEM.DEF.REQUESTER', 'RQSTR', '{}'),
  ('CHANNEL', 'SYSTEM.DEF.SENDER', 'SDR', '{}'),
  ('CHANNEL', 'SYSTEM.DEF.SERVER', 'SVR', '{}'),
  ('CHANNEL', 'SYSTEM.DEF.SVRCONN', 'SVRCONN', '{}'),
  ('CLNTCONN', 'SYSTEM.DEF.CLNTCONN', 'CLNTCONN', '{}'),
  ('LISTENER', 'SYSTEM.DEFAULT.LISTENER.TCP', 'LISTENER', '{}'),
  ('LISTENER', 'SYSTEM.LISTENER.TCP.1', 'LISTENER', '{}'),
  ('AUTHINFO', 'SYSTEM.DEFAULT.AUTHINFO.IDPWOS', 'AUTHINFO', '{}'),
  ('TOPIC', 'SYSTEM.BASE.TOPIC', 'TOPIC', '{"PUB": "ENABLED", "SUB": "ENABLED", "DURSUB": "YES", "USEDLQ": "YES", "MCAST": "DISABLED"}'),
  ('TOPIC', 'SYSTEM.DEFAULT.TOPIC', 'TOPIC', '{}'),
  ('SUB', 'SYSTEM.DEFAULT.SUB', 'SUB', '{}'),
  ('COMMINFO', 'SYSTEM.DEFAULT.COMMINFO.MULTICAST', 'COMMINFO', '{}'),
  ('NAMELIST', 'SYSTEM.DEFAULT.NAMELIST', 'NAMELIST', '{}'),
  ('PROCESS', 'SYSTEM.DEFAULT.PROCESS', 'PROCESS', '{}'),
  ('SERVICE', 'SYSTEM.DEFAULT.SERVICE', 'SERVICE', '{}');
UPDATE dbq_store.object SET built_in = true;

DO $$
DECLARE
  queue_id integer := 900000000;
  queue_name text;
BEGIN
  FOREACH queue_name IN ARRAY '{SYSTEM.DEFAULT.LOCAL.QUEUE, SYSTEM.ADMIN.COMMAND.QUEUE, SYSTEM.ADMIN.CHANNEL.EVENT,
    SYSTEM.ADMIN.QMGR.EVENT, SYSTEM.DEAD.LETTER.QUEUE, SYSTEM.ADMIN.PERFM.EVENT, SYSTEM.ADMIN.CONFIG.EVENT,
    SYSTEM.ADMIN.COMMAND.EVENT, SYSTEM.ADMIN.TRACE.ACTIVITY.QUEUE, SYSTEM.CLUSTER.TRANSMIT.QUEUE,
    SYSTEM.DEFAULT.INITIATION.QUEUE, SYSTEM.ADMIN.PUBSUB.EVENT}'::text[]
  LOOP
    queue_id := queue_id + 1;
    EXECUTE format('CREATE SEQUENCE dbq_store.seq_%s CACHE 1', queue_id);
    INSERT INTO dbq_store.queue (id, name, sequence, revision, by_mqsc, capacity, longest, access, movable,
                                 rollback_retry_count, on_rollback_limit, fault_level, inhibit_on_fault,
                                 inhibit_by_command, dedup_window)
    VALUES (queue_id, queue_name, ('dbq_store.seq_' || queue_id)::regclass, 0, true, 5000, 4194304, 'user', true,
            5, 'stop', 1, false, true, '7 days');
    INSERT INTO dbq_store.census VALUES (queue_id, 1, 0, 0, 0, '{}', '{[1,9223372036854775807)}', '{}', '{}');
  END LOOP;
END $$;

INSERT INTO dbq_store.channel_rule (profile, type, identity, attributes) VALUES
  ('SYSTEM.ADMIN.SVRCONN', 'ADDRESSMAP', '*',
   '{"ADDRESS": "*", "USERSRC": "CHANNEL", "DESCR": "Default rule that admits administration tools"}'),
  ('SYSTEM.*', 'ADDRESSMAP', '*',
   '{"ADDRESS": "*", "USERSRC": "NOACCESS", "DESCR": "Default rule that shuts the SYSTEM channels"}'),
  ('*', 'BLOCKUSER', '', '{"USERLIST": "*MQADMIN", "DESCR": "Default rule that keeps privileged users out"}');
