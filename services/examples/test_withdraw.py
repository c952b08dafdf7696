"""A handler is a plain function, so its test needs no monitor. libpq's variables, such as PGHOST, name the database."""

import unittest

import psycopg
import tpmon
from withdraw import Account, session_on, withdraw


class Withdraw(unittest.TestCase):
    def setUp(self) -> None:
        self.connection = psycopg.connect()
        # Nothing is committed.
        self.addCleanup(self.connection.close)
        self.connection.execute("CREATE TEMP TABLE account AS SELECT 'a-42' AS id, 1000::bigint AS balance")

    def test_it_replies_with_the_balance(self) -> None:
        self.assertEqual(withdraw(self.connection, tpmon.Message(b'{"account": "a-42", "amount": 100}')), "900")

    def test_an_overdraft_is_rejected(self) -> None:
        with self.assertRaisesRegex(tpmon.Reject, "not enough"):
            withdraw(self.connection, tpmon.Message(b'{"account": "a-42", "amount": 1001}'))

    def test_the_orm_can_roll_back(self) -> None:
        with session_on(self.connection) as session:
            session.get(Account, "a-42").balance = 0
            session.flush()
            session.rollback()
        self.assertEqual(self.connection.execute("SELECT balance FROM account").fetchall(), [(1000,)])
