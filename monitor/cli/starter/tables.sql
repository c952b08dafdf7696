-- tpmon runs this file again whenever it changes, so keep each statement safe to repeat.

CREATE SCHEMA IF NOT EXISTS hello;
CREATE TABLE IF NOT EXISTS hello.greeted (name text NOT NULL, at timestamptz NOT NULL DEFAULT now());
