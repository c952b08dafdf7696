-- The receiver says that it has nothing of a batch in doubt.
ALTER FUNCTION dbq_store.greet RENAME TO sound_greet;
CREATE FUNCTION dbq_store.greet(text, text, uuid, uuid, bigint, boolean)
RETURNS TABLE (fence bigint, taken integer, received bigint, identity uuid) LANGUAGE sql AS $$
  SELECT * FROM dbq_store.sound_greet($1, $2, $3, NULL, $5, true)
$$;
