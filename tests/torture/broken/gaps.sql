-- The reader looks only above the highest number that it has passed.
DO $$ BEGIN
  EXECUTE replace(pg_get_functiondef('dbq_store.read'::regproc), 'BEGIN',
                  'BEGIN numbers := coalesce((SELECT int8multirange(r) FROM unnest(numbers) r WHERE NOT without_lock'
                  ' ORDER BY r DESC LIMIT 1), numbers);');
END $$;
