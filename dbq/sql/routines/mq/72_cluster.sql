-- What the queue managers of a cluster tell one another of their queues.

-- The clusters that an object's CLUSTER or CLUSNL names.
CREATE OR REPLACE FUNCTION dbq_store.clusters_of(attributes jsonb) RETURNS SETOF text STABLE LANGUAGE sql AS $$
  SELECT attributes ->> 'CLUSTER' WHERE attributes ? 'CLUSTER'
  UNION SELECT unnest(string_to_array(o.attributes ->> 'NAMES', ',')) FROM dbq_store.object o
  WHERE o.family = 'NAMELIST' AND o.name = $1 ->> 'CLUSNL'
$$;

CREATE OR REPLACE VIEW dbq_store.advertised_queue AS
SELECT o.name, cluster, o.attributes ->> 'PUT' IS DISTINCT FROM 'DISABLED' AS takes_puts
FROM dbq_store.shown_object o, dbq_store.clusters_of(o.attributes) cluster
WHERE o.family = 'QUEUE' AND o.attributes ?| '{CLUSTER,CLUSNL}' AND NOT starts_with(o.name, 'SYSTEM.DEFAULT.')
  AND (o.kind IN ('QLOCAL', 'QALIAS') OR o.kind = 'QREMOTE' AND o.attributes ? 'RNAME');

-- What a cluster sender may learn over this channel. `queues` is NULL if nothing has changed since it saw `known`.
CREATE OR REPLACE FUNCTION dbq_store.advertise(channel text, wanted json, known text, OUT revision text, OUT shared boolean, OUT queues json)
STABLE LANGUAGE sql AS $$
  WITH shared AS (SELECT cluster FROM dbq_store.object o, dbq_store.clusters_of(o.attributes) cluster
                  WHERE (o.family, o.name) = ('CHANNEL', channel) INTERSECT SELECT json_array_elements_text(wanted))
  SELECT now, EXISTS (SELECT FROM shared), CASE WHEN now <> known THEN (
    SELECT coalesce(json_agg(a ORDER BY name, cluster), '[]') FROM dbq_store.advertised_queue a WHERE cluster IN (TABLE shared)) END
  FROM dbq_store.manager m, concat_ws(' ', m.revision, m.object_revision, encode(sha256(convert_to(wanted::text, 'UTF8')), 'hex')) now
$$;

-- Replaces what a cluster sender's partner had advertised.
CREATE OR REPLACE FUNCTION dbq_store.learn_cluster_queues(sender_id integer, queues json) RETURNS void LANGUAGE sql AS $$
  DELETE FROM dbq_store.cluster_queue c WHERE c.sender_id = $1;
  INSERT INTO dbq_store.cluster_queue
  SELECT name, $1, cluster, takes_puts FROM json_to_recordset(queues) q(name text, cluster text, takes_puts boolean)
  WHERE dbq_store.is_object_name(name) AND dbq_store.is_object_name(cluster) ON CONFLICT DO NOTHING;
$$;
