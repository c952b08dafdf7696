-- Format version 6: topics and subscriptions. A publication's header has its `topic`.

ALTER TYPE dbq.message ADD ATTRIBUTE topic text CASCADE;
ALTER TYPE dbq_store.parcel ADD ATTRIBUTE topic text;

-- Set in a resource manager's database, which has none of the queue manager's subscriptions.
ALTER TABLE dbq_store.manager ADD COLUMN satellite boolean NOT NULL DEFAULT false;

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

-- These were stored unchecked while they had no effect. A SUB that was only stored starts at its next DEFINE or ALTER.
UPDATE dbq_store.object o SET attributes = attributes - ARRAY(
  SELECT key FROM jsonb_each_text(o.attributes) WHERE NOT CASE
    WHEN key = ANY ('{PORT,MCHBINT,MONINT,MSGHIST}') THEN value ~ '^[0-9]{1,9}$'
    WHEN key = ANY ('{PUB,SUB,MCAST,BRIDGE}') THEN value IN ('ENABLED', 'DISABLED', 'ONLY')
    WHEN key = ANY ('{DURSUB,USEDLQ}') THEN value IN ('YES', 'NO') ELSE true END)
WHERE family IN ('TOPIC', 'COMMINFO');
UPDATE dbq_store.object SET attributes = '{"PUB": "ENABLED", "SUB": "ENABLED", "DURSUB": "YES", "USEDLQ": "YES",
                                           "MCAST": "DISABLED"}' || attributes
WHERE (family, name) = ('TOPIC', 'SYSTEM.BASE.TOPIC');

INSERT INTO dbq_store.object (family, name, kind, attributes, built_in) VALUES
  ('QUEUE', 'SYSTEM.DURABLE.MODEL.QUEUE', 'QMODEL', '{"DEFTYPE": "PERMDYN", "MAXDEPTH": "999999999", "MAXMSGL": "8388608"}', true),
  ('QUEUE', 'SYSTEM.NDURABLE.MODEL.QUEUE', 'QMODEL', '{"MAXDEPTH": "100000", "MAXMSGL": "8388608"}', true)
ON CONFLICT DO NOTHING;

CREATE SEQUENCE dbq_store.seq_900000012 CACHE 1;
WITH made AS (
  INSERT INTO dbq_store.queue (id, name, sequence, revision, by_mqsc, capacity, longest, access, movable,
                               rollback_retry_count, on_rollback_limit, fault_level, inhibit_on_fault,
                               inhibit_by_command, dedup_window)
  VALUES (900000012, 'SYSTEM.ADMIN.PUBSUB.EVENT', 'dbq_store.seq_900000012', 0, true, 5000, 4194304, 'user', true,
          5, 'stop', 1, false, true, '7 days')
  ON CONFLICT DO NOTHING RETURNING id)
INSERT INTO dbq_store.census SELECT id, 1, 0, 0, 0, '{}', '{[1,9223372036854775807)}', '{}', '{}' FROM made;

DROP FUNCTION IF EXISTS dbq_store.read, dbq_store.deliver, dbq_store.receive_batch;
