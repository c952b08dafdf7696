import tpmon


def greet(connection: tpmon.Connection, message: tpmon.Message) -> str:
    """Runs once for each message. Its SQL commits together with the message's removal; its result is the reply."""
    name = message.body.decode()
    if name == "nobody":
        raise tpmon.Reject("nobody cannot be greeted")
    connection.execute("INSERT INTO hello.greeted VALUES (%s)", [name])
    return f"Hello, {name}!"


if __name__ == "__main__":
    tpmon.serve(greet)
