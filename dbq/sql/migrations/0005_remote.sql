-- Format version 5: channels between queue managers, and clusters.

-- On a transmission queue it has `to`, the destination, and `hops`. On a DEADQ it has `dead`, MQ's header fields.
ALTER TABLE dbq_store.message ADD COLUMN header jsonb;
ALTER TABLE dbq_store.delayed ADD COLUMN header jsonb;
ALTER TABLE dbq_store.dead_letter ADD COLUMN header jsonb;

ALTER TABLE dbq_store.queue
  ADD COLUMN transmits boolean NOT NULL DEFAULT false,  -- USAGE(XMITQ).
  -- Never stored. Resolving a name sets it to the header that a put by that name must have.
  ADD COLUMN header jsonb CHECK (header IS NULL);
UPDATE dbq_store.queue q SET transmits = true FROM dbq_store.object o
WHERE (o.family, o.name) = ('QUEUE', q.name) AND o.attributes ->> 'USAGE' = 'XMITQ' AND q.group_name IS NULL;

-- These were stored unchecked while they had no effect.
UPDATE dbq_store.object o SET attributes = attributes - ARRAY(
  SELECT key FROM jsonb_each_text(o.attributes)
  WHERE key = ANY ('{BATCHSZ,BATCHLIM,SHORTRTY,SHORTTMR,LONGRTY,LONGTMR,MRRTY,MRTMR}') AND value !~ '^[0-9]{1,9}$')
WHERE family = 'CHANNEL';

ALTER TABLE dbq_store.manager ADD COLUMN cluster_access text NOT NULL DEFAULT 'XmitQ'
  CHECK (cluster_access IN ('XmitQ', 'RQMName'));

-- A message on its way from another database.
CREATE TYPE dbq_store.parcel AS (
  seq bigint, put_at timestamptz, expires_at timestamptz, record bigint, sender text, job text, key text, dedup text,
  correlation_id text, reply_to text, destination text, hops integer, body bytea, envelope bytea);

-- For a channel, `source` is @ and the sender's queue manager, and `queue` is the channel. Each change to a receipt
-- or a shipment is a new row with the next number, so that a held snapshot leaves no version chain to walk.
ALTER TABLE dbq_store.receipt
  ADD COLUMN number bigint NOT NULL DEFAULT 0,
  ADD COLUMN batch uuid,                          -- The last one that it committed.
  ADD COLUMN messages bigint NOT NULL DEFAULT 0,  -- In all batches.
  ADD COLUMN reset boolean NOT NULL DEFAULT false,
  DROP CONSTRAINT receipt_pkey, ADD PRIMARY KEY (source, queue, number);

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

DROP FUNCTION IF EXISTS dbq_store.read, dbq_store.open_link, dbq_store.receive, dbq_store.gateway_news;
