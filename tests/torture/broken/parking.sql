-- A key's parked messages come back newest first.
DO $$ BEGIN
  EXECUTE replace(pg_get_functiondef('dbq_store.parked_numbers'::regproc), 'ORDER BY m.seq LIMIT', 'ORDER BY m.seq DESC LIMIT');
END $$;
