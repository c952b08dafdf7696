-- Format version 1. Schema dbq is the interface; dbq_store is private to tpmon. See dbq/README.md.

CREATE TYPE dbq.message AS (
  id bigint, queue text, seq bigint, body bytea, key text, dedup text, correlation_id text, reply_to text,
  sender text, put_at timestamptz, attempt integer, job text, record bigint);

CREATE TABLE dbq_store.manager (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  identity uuid NOT NULL DEFAULT gen_random_uuid(),
  name text,
  definitions text[] NOT NULL DEFAULT '{}',  -- The names of all that have been applied.
  format_version integer NOT NULL DEFAULT 0,
  routines_digest text,
  -- Rises with each change to the catalog. Its row lock puts those changes in commit order.
  revision bigint NOT NULL DEFAULT 0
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
  group_name text NOT NULL,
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
  inhibit_reason text
);
CREATE INDEX ON dbq_store.queue (revision);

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
  PRIMARY KEY (queue_id, due_at, arrival)
);
CREATE INDEX ON dbq_store.delayed (job_id) WHERE job_id IS NOT NULL;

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
  body bytea NOT NULL
);
CREATE UNIQUE INDEX ON dbq_store.dead_letter (arrival);
CREATE INDEX ON dbq_store.dead_letter (job_id) WHERE job_id IS NOT NULL;

CREATE TABLE dbq_store.dedup (
  scope integer,  -- A queue's id, or a group's negated.
  dedup text COLLATE "C",
  expires_at timestamptz NOT NULL,
  PRIMARY KEY (scope, dedup)
);
CREATE INDEX ON dbq_store.dedup (expires_at);

-- The numbers that each delete took from a queue, until a census folds them in.
CREATE TABLE dbq_store.removal (first_seq bigint NOT NULL, queue_id integer NOT NULL, seqs bigint[] NOT NULL);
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
  ended_at timestamptz
);

CREATE TABLE dbq_store.audit (
  id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  role text NOT NULL DEFAULT session_user,
  who text NOT NULL,
  queue text,
  action text NOT NULL,
  why text
);

-- The messages that another database has forwarded here and may not yet have removed from its own queue.
CREATE TABLE dbq_store.receipt (
  source text,
  queue text,
  seqs bigint[] NOT NULL DEFAULT '{}',
  PRIMARY KEY (source, queue)
);
