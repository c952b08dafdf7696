"""A Python service whose ORM shares the monitor's transaction. A body is like {"account": "a-42", "amount": 100}."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import psycopg
import sqlalchemy
import tpmon
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.base import PGDialect
from sqlalchemy.orm import Session, declarative_base
from sqlalchemy.pool import StaticPool

Base: Any = declarative_base()


class Account(Base):
    __tablename__ = "account"
    id = sqlalchemy.Column(sqlalchemy.Text, primary_key=True)
    balance = sqlalchemy.Column(sqlalchemy.BigInteger)


class InsideService(PGDialect):
    """psycopg 3 for SQLAlchemy 1.4, on a connection whose transaction only the monitor's library ends."""

    driver = "psycopg"
    default_paramstyle = "pyformat"
    supports_statement_cache = True

    @classmethod
    def dbapi(cls) -> Any:
        return psycopg

    def do_commit(self, connection: Any) -> None:
        pass

    def do_rollback(self, connection: Any) -> None:
        pass

    def do_close(self, connection: Any) -> None:
        pass


registry.register("postgresql.inside_service", __name__, "InsideService")


@lru_cache(maxsize=256)
def engine_on(connection: tpmon.Connection) -> Any:
    """Its transactions are savepoints in the monitor's."""
    engine = sqlalchemy.create_engine("postgresql+inside_service://", creator=lambda: connection, poolclass=StaticPool)
    steps = {"begin": "SAVEPOINT orm", "commit": "RELEASE orm", "rollback": "ROLLBACK TO orm; RELEASE orm"}
    for event, sql in steps.items():
        sqlalchemy.event.listen(engine, event, lambda _, sql=sql: connection.execute(sql))
    return engine


@contextmanager
def session_on(connection: tpmon.Connection) -> Iterator[Any]:
    """It commits when the block ends, and that stands once the message's transaction commits."""
    with Session(engine_on(connection)) as session:
        yield session
        session.commit()


def withdraw(connection: tpmon.Connection, message: tpmon.Message) -> str:
    order = json.loads(message.body)
    with session_on(connection) as session:
        account = session.get(Account, order["account"], with_for_update=True)
        if account is None:
            raise tpmon.Reject("no such account")
        account.balance -= order["amount"]
        session.flush()
        if account.balance < 0:
            raise tpmon.Reject("not enough in the account")
        return str(account.balance)


if __name__ == "__main__":
    tpmon.serve(withdraw)
