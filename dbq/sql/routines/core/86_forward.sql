-- Forwarding a queue's messages to its home. dbq/README.md has the argument.

-- At the source: what it knows to have arrived.
CREATE OR REPLACE FUNCTION dbq_store.newest_forwarding(queue_id integer) RETURNS dbq_store.forwarding STABLE LANGUAGE sql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  (SELECT * FROM dbq_store.forwarding f WHERE f.queue_id = $1 ORDER BY f.number DESC LIMIT 1)
  UNION ALL SELECT $1, 0, NULL, 0, NULL LIMIT 1
$$;

CREATE OR REPLACE FUNCTION dbq_store.replace_forwarding(f dbq_store.forwarding) RETURNS void LANGUAGE sql SET enable_seqscan = off AS $$
  DELETE FROM dbq_store.forwarding old WHERE (old.queue_id, old.number) = (f.queue_id, f.number);
  INSERT INTO dbq_store.forwarding VALUES (f.queue_id, f.number + 1, f.batch, f.messages, f.doubt);
$$;

-- Whether the source's memory fits the receipt. It is one batch behind after a failure between the two commits, and the
-- receipt then names what it must not send again, unless a restore has made that a delayed message or a dead letter again.
CREATE OR REPLACE FUNCTION dbq_store.ends_agree(f dbq_store.forwarding, r dbq_store.receipt) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN
  IF f.batch IS NOT DISTINCT FROM r.batch THEN
    RETURN true;
  END IF;
  RETURN r.number >= 0 AND f.batch IS NOT DISTINCT FROM r.known
     AND NOT EXISTS (SELECT FROM dbq_store.delayed d WHERE d.queue_id = f.queue_id AND d.id = ANY (r.ids));
END $$;

-- Why nothing may be sent when the ends disagree, or NULL if all that waits was put after the last batch left.
CREATE OR REPLACE FUNCTION dbq_store.describe_doubt(f dbq_store.forwarding, r dbq_store.receipt) RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE
  queue text := (SELECT name FROM dbq_store.queue WHERE id = f.queue_id);
BEGIN
  IF r.messages < f.messages OR r.sent_at IS NULL THEN
    RETURN format('that database has gone back in time, as after a restore, and lacks the last %s messages that were sent to it%s. '
                  'Put those again, and then run: tpmon resolve -q %s --action send',
                  f.messages - r.messages, ', after ' || date_trunc('second', r.sent_at), queue);
  ELSIF EXISTS (SELECT FROM dbq_store.waiting(f.queue_id, dbq_store.occupied(f.queue_id)) WHERE put_at <= r.sent_at)
        OR EXISTS (SELECT FROM dbq_store.delayed WHERE queue_id = f.queue_id AND put_at <= r.sent_at) THEN
    RETURN format('this database has gone back in time, as after a restore, and its messages put before %s may have arrived already. '
                  'Run tpmon resolve -q %s, with --action skip to make them dead letters or --action send to send them',
                  date_trunc('second', r.sent_at + interval '1 s'), queue);
  END IF;
  RETURN NULL;
END $$;

-- At the source, given the target's receipt: what to tell the target, or the doubt that forbids it. `terms` has the next
-- receipt, and in `kept` the numbers of the messages that the target has already. If `restored`, the source must first
-- commit resume_forwarding().
CREATE OR REPLACE FUNCTION dbq_store.prepare_forward(queue_id integer, receipt json, seqs bigint[], OUT terms json, OUT doubt text,
                                                     OUT restored boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  r dbq_store.receipt := json_populate_record(NULL::dbq_store.receipt, receipt);
  f dbq_store.forwarding := dbq_store.newest_forwarding(queue_id);
  headers json;
  kept bigint[];
BEGIN
  headers := dbq_store.consignment(queue_id, seqs);
  restored := NOT dbq_store.ends_agree(f, r);
  IF restored THEN
    doubt := dbq_store.describe_doubt(f, r);
    IF doubt IS NOT NULL THEN
      RETURN;
    END IF;
    f.batch := r.batch;
  END IF;
  -- After a restore a number is drawn again, but an id never is. A receipt of format 7 has no ids.
  kept := ARRAY(SELECT m.seq FROM unnest(r.seqs, r.ids) had(seq, id), dbq_store.numbered(queue_id, ARRAY[had.seq]) m
                WHERE m.id = coalesce(had.id, m.id));
  SELECT json_build_object('kept', kept, 'seqs', array_agg(m.seq), 'ids', array_agg(m.id), 'known', f.batch,
                           'sent_at', clock_timestamp(), 'headers', headers)
  INTO terms FROM dbq_store.numbered(queue_id, ARRAY(SELECT unnest(kept) UNION SELECT unnest(seqs))) m;
END $$;

-- At the target: the parcels' contents, less those whose dedup ids came here first by another way.
CREATE OR REPLACE FUNCTION dbq_store.without_duplicates(q dbq_store.queue, parcels dbq_store.parcel[]) RETURNS dbq_store.content[]
LANGUAGE plpgsql AS $$
DECLARE
  p dbq_store.parcel;
  m dbq_store.content;
  dropped bigint[] := '{}';
BEGIN
  -- In the order in which a put claims ids.
  FOR p IN SELECT * FROM unnest(parcels) WHERE claim IS NOT NULL AND (content).dedup IS NOT NULL
           ORDER BY (content).dedup COLLATE "C", seq LOOP
    m := p.content;
    CONTINUE WHEN dbq_store.claim_on_arrival(q, m, p.claim);
    dropped := dropped || p.seq;
    PERFORM dbq_store.reply_to_duplicate(m, NULL) WHERE m.call IS NOT NULL;
    m.id := nextval('dbq_store.message_id');
    INSERT INTO dbq_store.history SELECT * FROM dbq_store.history_row(q, m, NULL, 0, 'duplicate', NULL, clock_timestamp());
  END LOOP;
  RETURN ARRAY(SELECT content FROM unnest(parcels) WHERE seq <> ALL (dropped));
END $$;

-- At the target: puts the messages that have no receipt yet, and writes the next one. Returns what the source is to remember.
CREATE OR REPLACE FUNCTION dbq_store.receive_forwarded(
  source text, queue text, terms json, bodies bytea[], envelopes bytea[], OUT batch uuid, OUT messages bigint) LANGUAGE plpgsql AS $$
DECLARE
  q dbq_store.queue := dbq_store.find_queue(queue);
  r dbq_store.receipt;
  kept bigint[] := ARRAY(SELECT json_array_elements_text(terms -> 'kept')::bigint);
  its_group integer := (SELECT id FROM dbq_store.queue_group WHERE name = q.group_name);
  fresh dbq_store.parcel[] := ARRAY(SELECT p FROM dbq_store.unpack(terms -> 'headers', bodies, envelopes, NULL, NULL, its_group) p
                                    WHERE p.seq <> ALL (kept));
BEGIN
  IF q.forward_to IS NOT NULL THEN
    PERFORM dbq_store.fail(${unknown_name}, format('queue %s is not at home in that database either', queue),
                           'Run tpmon apply with definitions that agree on its resource manager.');
  END IF;
  r := json_populate_record(dbq_store.lock_receipt(source, queue), terms);
  r.batch := gen_random_uuid();
  r.messages := r.messages + cardinality(fresh);
  PERFORM dbq_store.pass_on(q, dbq_store.without_duplicates(q, fresh), 0);
  PERFORM dbq_store.write_receipt(r);
  batch := r.batch;
  messages := r.messages;
END $$;

-- At the source, with the batch's removal.
CREATE OR REPLACE FUNCTION dbq_store.note_forwarded(queue_id integer, seqs bigint[], batch uuid, messages bigint) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  SELECT dbq_store.note_ids_forwarded($1, seqs, messages);
  SELECT dbq_store.replace_forwarding(($1, f.number, $3, $4, NULL)) FROM dbq_store.newest_forwarding($1) f;
$$;

-- The source takes the receipt's batch as its own, so that the next receipt fits none of its backups.
CREATE OR REPLACE FUNCTION dbq_store.adopt_receipt(queue_id integer, receipt json) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.note_forwarded($1, '{}', r.batch, r.messages) FROM json_populate_record(NULL::dbq_store.receipt, receipt) r
$$;

CREATE OR REPLACE FUNCTION dbq_store.resume_forwarding(queue_id integer, receipt json) RETURNS void LANGUAGE sql AS $$
  SELECT dbq_store.adopt_receipt(id, receipt),
         dbq_store.add_to_audit('the monitor', name, 'forward again', 'this database was restored, and all that waits is newer')
  FROM dbq_store.queue WHERE id = queue_id
$$;

CREATE OR REPLACE FUNCTION dbq_store.note_doubt(queue_id integer, receipt json) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  f dbq_store.forwarding := dbq_store.newest_forwarding(queue_id);
BEGIN
  IF f.doubt::text IS DISTINCT FROM receipt::text THEN
    f.doubt := receipt;
    PERFORM dbq_store.replace_forwarding(f);
    PERFORM dbq_store.forget_lost_ids(queue_id, (receipt ->> 'messages')::bigint);
  END IF;
END $$;

-- For a queue that has nothing to forward, so that no batch would show that its home has gone back in time. The caller read
-- `number` here before it read the receipt. Returns the doubt if it is a new one.
CREATE OR REPLACE FUNCTION dbq_store.compare_receipt(queue_id integer, number bigint, receipt json) RETURNS text
LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
  r dbq_store.receipt := json_populate_record(NULL::dbq_store.receipt, receipt);
  f dbq_store.forwarding;
BEGIN
  PERFORM pg_advisory_xact_lock(dbq_store.queue_lock(), queue_id);
  f := dbq_store.newest_forwarding(queue_id);
  IF f.number <> number OR r.messages >= f.messages OR f.doubt IS NOT NULL THEN
    RETURN NULL;
  END IF;
  PERFORM dbq_store.note_doubt(queue_id, receipt);
  RETURN dbq_store.describe_doubt(f, r);
END $$;

-- An operator's decision. With `set_aside`, what may have arrived already becomes dead letters. Returns how many did, or NULL
-- if there is no doubt in this database.
CREATE OR REPLACE FUNCTION dbq_store.resolve_forwarding(queue text, set_aside boolean, who text, why text) RETURNS bigint
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  q dbq_store.queue := (SELECT t FROM dbq_store.queue t WHERE t.name = queue AND t.forward_to IS NOT NULL);
  cause text := 'it may have been forwarded before this database was restored';
  f dbq_store.forwarding;
  r dbq_store.receipt;
  seqs bigint[] := '{}';
  ids bigint[] := '{}';
BEGIN
  PERFORM pg_advisory_xact_lock(dbq_store.queue_lock(), q.id);
  f := dbq_store.newest_forwarding(q.id);
  r := json_populate_record(r, f.doubt);
  IF f.doubt IS NULL THEN
    RETURN NULL;
  ELSIF set_aside AND (r.messages < f.messages OR r.sent_at IS NULL) THEN
    PERFORM dbq_store.fail(${in_use}, 'there is nothing to skip: ' || dbq_store.describe_doubt(f, r));
  ELSIF set_aside THEN
    WITH gone AS (DELETE FROM dbq_store.delayed d WHERE queue_id = q.id AND put_at <= r.sent_at RETURNING d)
    SELECT ARRAY(SELECT dbq_store.store_dead_letter(d::dbq_store.content, q.name, NULL, 'skipped', cause)
                 FROM gone ORDER BY (d).due_at, (d).arrival) INTO ids;
    PERFORM dbq_store.count_delayed(q.id, -cardinality(ids));
    PERFORM dbq_store.count_dead(ids, 1);
    PERFORM dbq_store.record_dead_history(ids, 'skipped', cause);
    seqs := ARRAY(SELECT seq FROM dbq_store.waiting(q.id, dbq_store.occupied(q.id)) WHERE put_at <= r.sent_at);
  END IF;
  IF cardinality(seqs) > 0 THEN
    PERFORM dbq_store.note_failure(q.id, seqs[1], cause, false, false, NULL);
    PERFORM dbq_store.make_dead_letters(q.id, seqs, 'skipped', cause);
    PERFORM dbq_store.remove(q.id, seqs);
  END IF;
  PERFORM dbq_store.adopt_receipt(q.id, f.doubt);
  PERFORM dbq_store.add_to_audit(who, q.name, CASE WHEN set_aside THEN format('resolve: skip %s', cardinality(seqs || ids)) ELSE 'resolve: send' END, why);
  RETURN cardinality(seqs || ids);
END $$;
