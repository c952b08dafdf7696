-- The home puts again what its receipt says that it has.
ALTER FUNCTION dbq_store.receive_forwarded RENAME TO sound_receive;
CREATE FUNCTION dbq_store.receive_forwarded(source text, queue text, terms json, bodies bytea[], envelopes bytea[],
                                  OUT batch uuid, OUT messages bigint) LANGUAGE sql AS $$
  SELECT * FROM dbq_store.sound_receive($1, $2, ($3::jsonb || '{"kept": []}')::json, $4, $5)
$$;
