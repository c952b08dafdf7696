-- The ways to other queue managers.

CREATE OR REPLACE FUNCTION dbq_store.manager_name() RETURNS text STABLE LANGUAGE sql
RETURN (SELECT name FROM dbq_store.manager);

CREATE OR REPLACE FUNCTION dbq_store.manager_attribute(keyword text) RETURNS text STABLE LANGUAGE sql
RETURN (SELECT attributes ->> keyword FROM dbq_store.object WHERE family = 'QMGR');

CREATE OR REPLACE FUNCTION dbq_store.is_object_name(name text) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN name ~ '^[A-Za-z0-9._/%-]{1,48}$';

-- Each sending channel with its transmission queue. A cluster sender has one of its own, so that a member that is down
-- holds up no other.
CREATE OR REPLACE VIEW dbq_store.sending_channel AS
SELECT name, kind, generation, coalesce(started, kind = 'CLUSSDR') AS started, NOT coalesce(started, true) AS stopped,
       CASE kind WHEN 'CLUSSDR' THEN 'SYSTEM.CLUSTER.TRANSMIT.' || name ELSE attributes ->> 'XMITQ' END AS queue
FROM dbq_store.object WHERE family = 'CHANNEL' AND kind IN ('SDR', 'CLUSSDR') AND NOT built_in;

CREATE OR REPLACE VIEW dbq_store.cluster_instance AS
SELECT c.name, c.cluster, c.takes_puts, s.partner, s.channel, q.id AS queue_id,
       s.status = 'RUNNING' AND o.started AND q.inhibit_reason IS NULL AND q.stop_reason IS NULL AS reachable
FROM dbq_store.cluster_queue c JOIN dbq_store.sender_channel s ON s.id = c.sender_id
JOIN dbq_store.sending_channel o ON o.name = s.channel AND o.kind = 'CLUSSDR'
JOIN dbq_store.queue q ON q.name = o.queue AND NOT q.retired;

-- The transmission queues to spread a cluster queue's puts over. With no instance reachable, puts wait for them all.
CREATE OR REPLACE FUNCTION dbq_store.cluster_ways(queue text) RETURNS integer[] STABLE LANGUAGE sql
RETURN (SELECT array_agg(queue_id ORDER BY queue_id) FROM dbq_store.cluster_instance WHERE name = queue AND takes_puts
        GROUP BY reachable ORDER BY reachable DESC LIMIT 1);

-- The transmission queue for a queue manager: the one of its name, that of a channel known to reach it, or DEFXMITQ.
CREATE OR REPLACE FUNCTION dbq_store.route(manager text, OUT queue text, OUT by_cluster boolean) STABLE LANGUAGE sql AS $$
  SELECT queue, by_cluster FROM (
    SELECT name, false, 0 FROM dbq_store.queue WHERE name = manager AND transmits AND NOT retired
    UNION ALL
    SELECT o.queue, o.kind = 'CLUSSDR', 1 FROM dbq_store.sender_channel s JOIN dbq_store.sending_channel o ON o.name = s.channel
    WHERE s.partner = manager
    UNION ALL
    SELECT name, false, 2 FROM dbq_store.manager_attribute('DEFXMITQ') name WHERE name IS NOT NULL
  ) ways(queue, by_cluster, rank) ORDER BY rank, by_cluster DESC, queue LIMIT 1
$$;
