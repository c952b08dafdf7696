-- Choosing messages by a selector, which definitions/selector/ has made into a JSON path.

-- What a selector sees of a row of any table of messages. `borrows_id` says that its correlation id is only its message id.
CREATE OR REPLACE FUNCTION dbq_store.selectable(m anyelement) RETURNS jsonb STABLE LANGUAGE sql AS $$
  SELECT jsonb_build_object('properties', coalesce(m.properties, '{}'), 'header', jsonb_strip_nulls(jsonb_build_object(
    'JMSMessageID', m.id::text, 'JMSDeliveryMode', 'PERSISTENT', 'JMSPriority', 4,
    'JMSTimestamp', CASE WHEN octet_length(m.envelope) > 0 THEN 0 ELSE floor(extract(epoch FROM m.put_at) * 1000) END)
    || coalesce(m.labels, '{}') || jsonb_build_object(
    'JMSCorrelationID', CASE WHEN (m.labels ? 'borrows_id') IS NOT TRUE THEN m.correlation_id END,
    'JMSXGroupID', m.key, 'JMSXUserID', coalesce(m.sender, session_user::text), 'dedup', m.dedup)))
$$;

-- A JSON path cannot tell 4 from 4.0, and a division must. This gives 1 for each property that is an integer, and 0 for the rest.
CREATE OR REPLACE FUNCTION dbq_store.whole_numbers(properties jsonb) RETURNS jsonb STABLE LANGUAGE sql
RETURN (SELECT jsonb_build_object('whole', jsonb_object_agg(key, (value ~ '^-?[0-9]+$')::integer)) FROM jsonb_each_text(properties));

-- NULL for unknown.
CREATE OR REPLACE FUNCTION dbq_store.verdict_on(m anyelement, predicate jsonpath) RETURNS boolean STABLE LANGUAGE sql AS $$
  SELECT jsonb_path_match(CASE WHEN strpos(predicate::text, '$."whole"') = 0 THEN dbq_store.selectable(m)
                               ELSE dbq_store.selectable(m) || dbq_store.whole_numbers(m.properties) END, predicate, silent => true)
$$;

CREATE OR REPLACE FUNCTION dbq_store.is_selected(m anyelement, predicate jsonpath) RETURNS boolean STABLE LANGUAGE sql AS $$
  SELECT dbq_store.verdict_on(m, predicate) IS TRUE
$$;

-- The lowest of these numbers whose messages may have one of the ids, found through their indexes.
CREATE OR REPLACE FUNCTION dbq_store.numbers_with_ids(
  queue_id integer, numbers int8multirange, correlation_ids text[], message_ids text[], most integer) RETURNS bigint[] STABLE LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN ARRAY(
    SELECT found.seq FROM unnest(correlation_ids) wanted, unnest(ARRAY[$1, -$1]) place, LATERAL (
      SELECT m.seq FROM dbq_store.message m
      WHERE m.queue_id = place AND m.correlation_id = wanted AND m.seq >= lower(numbers) AND numbers @> m.seq
      ORDER BY m.queue_id, m.correlation_id, m.seq LIMIT most) found
    UNION
    SELECT found.seq FROM unnest(message_ids) wanted, LATERAL (
      SELECT m.queue_id, m.seq FROM dbq_store.message m WHERE m.id = CASE WHEN wanted ~ '^[0-9]{1,18}$' THEN wanted::bigint END
      UNION ALL
      SELECT m.queue_id, m.seq FROM dbq_store.message m
      WHERE m.labels ? 'JMSMessageID' AND hashtext(m.labels ->> 'JMSMessageID') = hashtext(wanted) OFFSET 0) found
    WHERE abs(found.queue_id) = $1 AND numbers @> found.seq
    ORDER BY 1 LIMIT most);
END $$;

-- Those of the numbers that are not messages in the caller's snapshot, and may yet be. The census has ruled out all but a few.
CREATE OR REPLACE FUNCTION dbq_store.still_to_come(queue_id integer, numbers int8multirange) RETURNS int8multirange STABLE LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  numbers := numbers * (SELECT c.uncounted + CASE WHEN c.dormant = 0 THEN '{}' ELSE (
    SELECT coalesce(range_agg(span), '{}') FROM dbq_store.dormant d, unnest(d.seqs) span WHERE d.queue_id = $1) END
    FROM dbq_store.newest_census($1) c);
  numbers := numbers - dbq_store.to_ranges(ARRAY(SELECT seq FROM dbq_store.waiting_or_parked($1, numbers)));
  RETURN numbers - (SELECT coalesce(range_agg(run), '{}') FROM dbq_store.removals($1, numbers));
END $$;

-- One step of a selective receiver, which looks at up to 1,000 of the messages that it has not seen. `rest` is what it has still
-- not seen, and if that is only the tail, `clear_through` is the number before. All of it comes from one snapshot.
CREATE OR REPLACE FUNCTION dbq_store.select_next(
  queue_id integer, unseen int8multirange, predicate jsonpath, correlation_ids text[], message_ids text[],
  OUT chosen bigint[], OUT rest int8multirange, OUT saw_all boolean, OUT clear_through bigint, OUT revision bigint)
STABLE LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  most constant integer := 1000;
  numbers int8multirange := coalesce(unseen * dbq_store.every_number(queue_id), '{}');
  seqs bigint[];
  passed int8multirange;
BEGIN
  revision := (SELECT q.revision FROM dbq_store.queue q WHERE q.id = queue_id);
  IF correlation_ids || message_ids = '{}' THEN
    seqs := dbq_store.first_numbers(queue_id, numbers, most);
  ELSE
    seqs := dbq_store.numbers_with_ids(queue_id, numbers, correlation_ids, message_ids, most);
  END IF;
  chosen := ARRAY(SELECT m.seq FROM dbq_store.numbered(queue_id, seqs) m WHERE dbq_store.is_selected(m, predicate));
  saw_all := cardinality(seqs) < most;
  passed := numbers * int8multirange(int8range(0, seqs[most] + 1));
  rest := numbers - passed + coalesce(dbq_store.still_to_come(queue_id, passed), '{}');
  clear_through := CASE WHEN rest = int8multirange(range_merge(rest)) THEN lower(rest) - 1 END;
END $$;
