-- Format version 7: the history of what became of each message, and indexes for a large catalog.

ALTER TABLE dbq_store.queue ADD COLUMN history interval;  -- How long it is kept; NULL for none.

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

CREATE INDEX ON dbq_store.queue (group_name, service);
CREATE INDEX ON dbq_store.dead_letter (queue, reason, arrival);

DROP FUNCTION IF EXISTS dbq_store.read, dbq_store.raise_event;
