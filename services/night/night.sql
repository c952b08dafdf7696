-- A bank's night: it credits the transfers of a Zengin file, and then charges each payer once for those that were credited.

CREATE SCHEMA IF NOT EXISTS night;
CREATE TABLE IF NOT EXISTS night.account (id text PRIMARY KEY, balance numeric NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS night.posting (
  job text, record bigint, payer text NOT NULL, account text NOT NULL, amount numeric NOT NULL, PRIMARY KEY (job, record));
CREATE TABLE IF NOT EXISTS night.settlement (
  job text, payer text, transfers bigint NOT NULL, amount numeric NOT NULL, PRIMARY KEY (job, payer));

-- The body has the fields that the zengin layout names. The reply goes into the job's results.
CREATE OR REPLACE FUNCTION night.post(m dbq.message) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  transfer jsonb := convert_from(m.body, 'UTF8');
  amount numeric := transfer ->> 'amount';
BEGIN
  UPDATE night.account SET balance = balance + amount WHERE id = transfer ->> 'account';
  IF NOT FOUND THEN
    PERFORM dbq.reject('there is no account ' || (transfer ->> 'account'));
  END IF;
  INSERT INTO night.posting VALUES (m.job, m.record, transfer ->> 'payer_code', transfer ->> 'account', amount);
  RETURN format('credited %s to %s', amount, transfer ->> 'name');
END $$;

-- It gets one message, once every transfer of the job has been credited or rejected.
CREATE OR REPLACE FUNCTION night.settle(counts jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF (SELECT count(*) FROM night.posting WHERE job = counts ->> 'job') <> (counts ->> 'processed')::bigint THEN
    RAISE 'the postings of job % do not match its count', counts ->> 'job';
  END IF;
  INSERT INTO night.settlement SELECT job, payer, count(*), sum(amount) FROM night.posting WHERE job = counts ->> 'job' GROUP BY 1, 2;
END $$;

-- The rest makes up the example's accounts and its file.
INSERT INTO night.account SELECT '0001-100-1-' || lpad(n::text, 7, '0') FROM generate_series(1, 1000) n ON CONFLICT DO NOTHING;

-- Two payers' batches. Transfer 3 is for an account that does not exist.
CREATE OR REPLACE FUNCTION night.sample_file(transfers integer) RETURNS SETOF text LANGUAGE sql AS $$
  WITH transfer AS (
    SELECT n, 1 + (2 * n > transfers)::integer AS payer, 1000 + n * 37 % 90000 AS amount,
           CASE n WHEN 3 THEN 9999999 ELSE 1 + n * 7 % 1000 END AS account
    FROM generate_series(1, transfers) n)
  SELECT rpad(line, 120) FROM (
    SELECT DISTINCT payer, 0, '1210' || lpad(payer::text, 10, '0') || rpad('ｶ)ｻﾝﾌﾟﾙ' || payer, 40) || '03010001' || rpad('ｻﾝﾌﾟﾙ', 15)
                              || '100' || rpad('ﾎﾝﾃﾝ', 15) || '10000000' FROM transfer
    UNION ALL
    SELECT payer, n, '20001' || rpad('ｻﾝﾌﾟﾙ', 15) || '100' || rpad('ﾎﾝﾃﾝ', 19) || '1' || lpad(account::text, 7, '0')
                     || rpad('ｳｹﾄﾘﾆﾝ' || account, 30) || lpad(amount::text, 10, '0') || '0' FROM transfer
    UNION ALL
    SELECT payer, transfers + 1, '8' || lpad(count(*)::text, 6, '0') || lpad(sum(amount)::text, 12, '0') FROM transfer GROUP BY payer
    UNION ALL SELECT 3, 0, '9') lines(payer, place, line)
  ORDER BY payer, place
$$;
