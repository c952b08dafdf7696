-- The removal commits by itself, ahead of the service's SQL.
CREATE EXTENSION dblink;
CREATE FUNCTION public.run_apart(statement text) RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = public AS $$
BEGIN
  IF 'apart' <> ALL (coalesce(dblink_get_connections(), '{}')) THEN
    PERFORM dblink_connect('apart', format('host=%s dbname=%s user=%s', current_setting('unix_socket_directories'),
                                           current_database(), current_user));
  END IF;
  PERFORM dblink_exec('apart', statement);
END $$;
CREATE OR REPLACE FUNCTION dbq_store.remove(queue_id integer, seqs bigint[], resumed boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM public.run_apart(format(
    'DELETE FROM dbq_store.message WHERE ctid = ANY (ARRAY(SELECT ctid FROM dbq_store.message'
    ' WHERE queue_id IN (%1$s, -%1$s) AND seq = ANY (%2$L) FOR UPDATE SKIP LOCKED))', queue_id, seqs));
  DELETE FROM dbq_store.message m WHERE m.queue_id IN (remove.queue_id, -remove.queue_id) AND m.seq = ANY (seqs);
  INSERT INTO dbq_store.removal SELECT seq, queue_id, seq FROM unnest(seqs) seq;
END $$;
CREATE OR REPLACE FUNCTION dbq.remove_one_as_monitor(queue_id integer, seq bigint, resumed boolean) RETURNS void
LANGUAGE sql AS 'SELECT dbq_store.remove($1, ARRAY[$2])';
