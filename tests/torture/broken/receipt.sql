-- The receiver says that it has nothing of a batch in doubt.
ALTER FUNCTION dbq_store.agree_with_sender RENAME TO sound_agree;
CREATE FUNCTION dbq_store.agree_with_sender(text, text, uuid, uuid, bigint, boolean)
RETURNS TABLE (fence bigint, taken integer, received bigint, identity uuid) LANGUAGE sql AS $$
  SELECT * FROM dbq_store.sound_agree($1, $2, $3, NULL, $5, true)
$$;
