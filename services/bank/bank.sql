-- TPC-B's bank: four branches, each with 10 tellers and 100,000 accounts. Safe to run again.
-- An order is a line of JSON: {"id": 1, "account": 7, "teller": 3, "branch": 1, "amount": -250}

CREATE SCHEMA IF NOT EXISTS bank;

CREATE TABLE IF NOT EXISTS bank.branch (id bigint PRIMARY KEY, balance bigint NOT NULL) WITH (fillfactor = 10);
CREATE TABLE IF NOT EXISTS bank.teller (id bigint PRIMARY KEY, balance bigint NOT NULL) WITH (fillfactor = 10);
CREATE TABLE IF NOT EXISTS bank.account (id bigint PRIMARY KEY, balance bigint NOT NULL) WITH (fillfactor = 90);
CREATE TABLE IF NOT EXISTS bank.history (
  id bigint NOT NULL, account bigint NOT NULL, teller bigint NOT NULL, branch bigint NOT NULL,
  amount bigint NOT NULL, at timestamptz NOT NULL);

INSERT INTO bank.branch SELECT generate_series(1, 4), 0 WHERE NOT EXISTS (SELECT FROM bank.branch);
INSERT INTO bank.teller SELECT generate_series(1, 40), 0 WHERE NOT EXISTS (SELECT FROM bank.teller);
INSERT INTO bank.account SELECT generate_series(1, 400000), 0 WHERE NOT EXISTS (SELECT FROM bank.account);

CREATE OR REPLACE FUNCTION bank.number(payment jsonb, field text) RETURNS bigint LANGUAGE sql
RETURN CASE WHEN jsonb_typeof(payment -> field) = 'number' AND scale((payment -> field)::numeric) = 0
                 AND abs((payment -> field)::numeric) < 1e15 THEN (payment -> field)::bigint END;

-- The service. Its result is the reply: the account's new balance.
-- It could take jsonb, but then a line that is not JSON would be an error to retry, and not a reject.
CREATE OR REPLACE FUNCTION bank.post(line text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  payment jsonb;
  o bank.history;
  new_balance bigint;
BEGIN
  BEGIN
    payment := line;
  EXCEPTION WHEN data_exception THEN
    payment := NULL;
  END;
  o := ROW(bank.number(payment, 'id'), bank.number(payment, 'account'), bank.number(payment, 'teller'),
           bank.number(payment, 'branch'), bank.number(payment, 'amount'), now());
  IF NOT o IS NOT NULL THEN
    PERFORM dbq.reject('the order has no whole number in ' || field)
    FROM unnest('{id,account,teller,branch,amount}'::text[]) field WHERE bank.number(payment, field) IS NULL;
  ELSIF o.teller NOT BETWEEN 1 AND 40 OR (o.teller - 1) / 10 + 1 <> o.branch THEN
    PERFORM dbq.reject(format('branch %s has no teller %s', o.branch, o.teller));
  END IF;
  UPDATE bank.account SET balance = balance + o.amount WHERE id = o.account RETURNING balance INTO new_balance;
  IF NOT FOUND THEN
    PERFORM dbq.reject('there is no account ' || o.account);
  END IF;
  UPDATE bank.teller SET balance = balance + o.amount WHERE id = o.teller;
  UPDATE bank.branch SET balance = balance + o.amount WHERE id = o.branch;
  INSERT INTO bank.history VALUES (o.id, o.account, o.teller, o.branch, o.amount, o.at);
  RETURN new_balance;
END $$;

-- Posts many orders, and updates each row once. It returns the new balance after each order whose account exists.
CREATE OR REPLACE FUNCTION bank.post_orders(ids bigint[], accounts bigint[], tellers bigint[], amounts bigint[]) RETURNS bigint[]
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  balances bigint[];
BEGIN
  WITH o AS (
    SELECT *, (teller - 1) / 10 + 1 AS branch
    FROM unnest(ids, accounts, tellers, amounts) WITH ORDINALITY each(id, account, teller, amount, place)),
  to_accounts AS (
    UPDATE bank.account a SET balance = balance + total
    FROM (SELECT account, sum(amount)::bigint AS total FROM o GROUP BY 1) sums WHERE a.id = account
    RETURNING account, balance - total AS opening),
  to_tellers AS (
    UPDATE bank.teller t SET balance = balance + total
    FROM (SELECT teller, sum(amount)::bigint AS total FROM o GROUP BY 1) sums WHERE t.id = teller),
  to_branches AS (
    UPDATE bank.branch b SET balance = balance + total
    FROM (SELECT branch, sum(amount)::bigint AS total FROM o GROUP BY 1) sums WHERE b.id = branch),
  to_history AS (INSERT INTO bank.history SELECT id, account, teller, branch, amount, now() FROM o)
  SELECT array_agg(balance ORDER BY place) INTO balances FROM (
    SELECT place, opening + sum(amount) OVER (PARTITION BY account ORDER BY place) AS balance FROM o JOIN to_accounts USING (account)) posted;
  RETURN balances;
END $$;

-- The service for a whole batch. Its result has a reply for each order.
-- The monitor halves a batch that fails until the bad order is alone, and bank.post then names its fault.
CREATE OR REPLACE FUNCTION bank.post_all(lines text[]) RETURNS bigint[] LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  balances bigint[];
BEGIN
  IF cardinality(lines) = 1 THEN
    RETURN ARRAY[bank.post(lines[1])];
  END IF;
  SELECT bank.post_orders(array_agg(id), array_agg(account), array_agg(teller), array_agg(amount)) INTO balances
  FROM (SELECT bank.number(payment, 'id'), bank.number(payment, 'account'), bank.number(payment, 'teller'),
               bank.number(payment, 'branch'), bank.number(payment, 'amount')
        FROM unnest(lines::jsonb[]) payment OFFSET 0) o(id, account, teller, branch, amount)
  WHERE teller BETWEEN 1 AND 40 AND (teller - 1) / 10 + 1 = branch;
  IF cardinality(balances) IS DISTINCT FROM cardinality(lines) THEN
    RAISE 'the batch has a bad order';
  END IF;
  RETURN balances;
END $$;

-- The books balance when the four sums agree and no order was posted twice.
CREATE OR REPLACE VIEW bank.books AS
SELECT *, accounts = history AND tellers = history AND branches = history AND postings = orders AS balanced
FROM (SELECT count(*) AS postings, count(DISTINCT id) AS orders, coalesce(sum(amount), 0) AS history FROM bank.history) h,
     (SELECT sum(balance) AS accounts FROM bank.account) a,
     (SELECT sum(balance) AS tellers FROM bank.teller) t,
     (SELECT sum(balance) AS branches FROM bank.branch) b;

-- A sample order, for a teller and an account of its branch.
CREATE OR REPLACE FUNCTION bank.sample_order(id bigint, branch bigint) RETURNS json LANGUAGE sql
RETURN json_build_object('id', id, 'account', (branch - 1) * 100000 + 1 + floor(random() * 100000)::bigint,
                         'teller', (branch - 1) * 10 + 1 + floor(random() * 10)::bigint, 'branch', branch,
                         'amount', floor(random() * 10001)::bigint - 5000);

CREATE OR REPLACE FUNCTION bank.sample_orders(first_id bigint, last_id bigint) RETURNS SETOF json LANGUAGE sql AS $$
  SELECT bank.sample_order(id, id % 4 + 1) FROM generate_series(first_id, last_id) id
$$;
