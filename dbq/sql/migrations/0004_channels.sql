-- Format version 4: MQSC objects, channel authentication, users and authorities.

-- What a channel's client sent beside the body. It is set exactly when the sender is a channel's user, not a role.
ALTER TABLE dbq_store.message ADD COLUMN envelope bytea;
ALTER TABLE dbq_store.dead_letter ADD COLUMN envelope bytea;

-- Each channel user has dedup ids of its own. Database roles share the sender ''.
ALTER TABLE dbq_store.dedup ADD COLUMN sender text COLLATE "C" NOT NULL DEFAULT '',
  DROP CONSTRAINT dedup_pkey, ADD PRIMARY KEY (scope, dedup, sender);

ALTER TABLE dbq_store.queue
  ALTER COLUMN group_name DROP NOT NULL,
  ADD COLUMN by_mqsc boolean NOT NULL DEFAULT false,  -- Its capacity is MQSC's, whichever definitions read it.
  ADD COLUMN longest integer,                         -- MAXMSGL.
  ADD COLUMN creator text,                            -- The channel user who made it from a model.
  ADD COLUMN gateway integer;                         -- For a temporary queue, the monitor that has its connection.

-- Ids from 900,000,000 are the system queues', and from 1,000,000,000 the temporary queues'.
CREATE SEQUENCE dbq_store.temporary_id AS integer MINVALUE 1000000000 MAXVALUE 2000000000 CYCLE;
-- A temporary queue leaves its sequence to the next, since dropping one would fail a dump that is under way.
CREATE TABLE dbq_store.spare_sequence (sequence regclass PRIMARY KEY);

-- An attribute that is absent has the default in definitions/mqsc/kinds.cpp.
CREATE TABLE dbq_store.object (
  family text,  -- The name space, and the OBJTYPE of its authority records.
  name text,
  kind text NOT NULL,
  attributes jsonb NOT NULL DEFAULT '{}',
  started boolean,                        -- By the last START or STOP.
  generation integer NOT NULL DEFAULT 0,  -- Rises with each STOP CHANNEL, or for the queue manager each REFRESH SECURITY.
  built_in boolean NOT NULL DEFAULT true,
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

-- Rises with each change to the objects, rules, accounts and authorities.
ALTER TABLE dbq_store.manager ADD COLUMN object_revision bigint NOT NULL DEFAULT 1;

-- A gateway writes its row only when a roll call asks it to.
CREATE SEQUENCE dbq_store.roll_call;
CREATE TABLE dbq_store.gateway (monitor_id integer PRIMARY KEY, answered bigint NOT NULL, report jsonb NOT NULL);

DROP FUNCTION IF EXISTS dbq_store.read, dbq_store.put_one, dbq_store.put_batch, dbq_store.put_chunk;

INSERT INTO dbq_store.object (family, name, kind, attributes) VALUES
  ('QMGR', '', 'QMGR', '{}'),
  ('QUEUE', 'SYSTEM.DEFAULT.ALIAS.QUEUE', 'QALIAS', '{}'),
  ('QUEUE', 'SYSTEM.DEFAULT.MODEL.QUEUE', 'QMODEL', '{}'),
  ('QUEUE', 'SYSTEM.DEFAULT.REMOTE.QUEUE', 'QREMOTE', '{}'),
  ('QUEUE', 'SYSTEM.MQEXPLORER.REPLY.MODEL', 'QMODEL', '{}'),
  ('QUEUE', 'SYSTEM.MQSC.REPLY.QUEUE', 'QMODEL', '{}'),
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
  ('TOPIC', 'SYSTEM.BASE.TOPIC', 'TOPIC', '{}'),
  ('TOPIC', 'SYSTEM.DEFAULT.TOPIC', 'TOPIC', '{}'),
  ('SUB', 'SYSTEM.DEFAULT.SUB', 'SUB', '{}'),
  ('COMMINFO', 'SYSTEM.DEFAULT.COMMINFO.MULTICAST', 'COMMINFO', '{}'),
  ('NAMELIST', 'SYSTEM.DEFAULT.NAMELIST', 'NAMELIST', '{}'),
  ('PROCESS', 'SYSTEM.DEFAULT.PROCESS', 'PROCESS', '{}'),
  ('SERVICE', 'SYSTEM.DEFAULT.SERVICE', 'SERVICE', '{}');
ALTER TABLE dbq_store.object ALTER COLUMN built_in SET DEFAULT false;
-- Definitions may have taken one of these names already.
DELETE FROM dbq_store.object WHERE family = 'QUEUE' AND name IN (SELECT name FROM dbq_store.queue);

DO $$
DECLARE
  queue_id integer := 900000000;
  queue_name text;
BEGIN
  FOREACH queue_name IN ARRAY '{SYSTEM.DEFAULT.LOCAL.QUEUE, SYSTEM.ADMIN.COMMAND.QUEUE, SYSTEM.ADMIN.CHANNEL.EVENT,
    SYSTEM.ADMIN.QMGR.EVENT, SYSTEM.DEAD.LETTER.QUEUE, SYSTEM.ADMIN.PERFM.EVENT, SYSTEM.ADMIN.CONFIG.EVENT,
    SYSTEM.ADMIN.COMMAND.EVENT, SYSTEM.ADMIN.TRACE.ACTIVITY.QUEUE, SYSTEM.CLUSTER.TRANSMIT.QUEUE,
    SYSTEM.DEFAULT.INITIATION.QUEUE}'::text[]
  LOOP
    queue_id := queue_id + 1;
    CONTINUE WHEN queue_name IN (SELECT name FROM dbq_store.queue);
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

-- In earlier formats, the use of schema dbq let a role put to, get from and list every queue. Those roles keep that.
INSERT INTO dbq_store.authority
SELECT DISTINCT 'QUEUE', CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee)::text END, true, '**',
       '{dsp,get,put}'::text[], '', '^.*$', 'ae'
FROM pg_namespace, aclexplode(nspacl)
WHERE nspname = 'dbq' AND privilege_type = 'USAGE' AND grantee <> nspowner
  AND (SELECT format_version FROM dbq_store.manager) > 0;
GRANT USAGE ON SCHEMA dbq TO PUBLIC;
