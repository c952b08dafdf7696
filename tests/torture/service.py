"""The torture's Python service. The message NAME/crash takes its process down, the first time."""

import os

import tpmon


def serve(connection, m):
    token = m.body.decode()
    connection.execute("SELECT apply_apart(%s, %s, %s, %s, %s)", [os.getpid(), m.queue, m.key, token, m.attempt])
    if token.endswith("/crash") and not os.path.exists("crashed/" + token):
        os.makedirs("crashed/" + token)
        with open("crashes", "a") as crashes:
            crashes.write(f"{m.queue} {m.seq}\n")
        os.abort()


tpmon.serve(serve)
