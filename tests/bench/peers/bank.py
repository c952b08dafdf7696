"""Debit-credit in Python. Usage: bank.py [QUEUES BATCH]

With no argument it is tpmon's service. With them, it is the loop that people write, until those queues are empty.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg


def post(connection, body):
    order = json.loads(body)
    connection.execute(
        "UPDATE bank.account SET balance = balance + %(amount)s WHERE id = %(account)s RETURNING balance", order
    ).fetchone()
    connection.execute("UPDATE bank.teller SET balance = balance + %(amount)s WHERE id = %(teller)s", order)
    connection.execute("UPDATE bank.branch SET balance = balance + %(amount)s WHERE id = %(branch)s", order)
    connection.execute(
        "INSERT INTO bank.history VALUES (%(id)s, %(account)s, %(teller)s, %(branch)s, %(amount)s, now())", order
    )


def consume(queue):
    with psycopg.connect() as connection:
        while rows := connection.execute("SELECT * FROM take(%s, %s)", [queue, int(sys.argv[2])]).fetchall():
            for (body,) in rows:
                post(connection, body)
            connection.commit()


if len(sys.argv) > 1:
    list(ThreadPoolExecutor(int(sys.argv[1])).map(consume, range(1, int(sys.argv[1]) + 1)))
else:
    import tpmon

    tpmon.serve(lambda connection, message: post(connection, message.body))
