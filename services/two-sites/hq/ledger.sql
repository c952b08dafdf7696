CREATE TABLE IF NOT EXISTS ledger (entry bigint GENERATED ALWAYS AS IDENTITY, amount bigint NOT NULL);

CREATE OR REPLACE FUNCTION deposit(amount text) RETURNS text LANGUAGE sql AS $$
  INSERT INTO ledger (amount) VALUES (amount::bigint) RETURNING 'posted ' || amount
$$;
