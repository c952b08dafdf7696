-- Frozen accounts. An order for one holds that account's orders, whichever of the bank's services posts it.

ALTER TABLE bank.account ADD COLUMN IF NOT EXISTS frozen boolean NOT NULL DEFAULT false;

CREATE OR REPLACE FUNCTION bank.hold_frozen() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM dbq.hold(format('account %s is frozen', OLD.id));
  RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER hold_frozen BEFORE UPDATE OF balance ON bank.account
FOR EACH ROW WHEN (OLD.frozen) EXECUTE FUNCTION bank.hold_frozen();
