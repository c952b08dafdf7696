"""The frames that Qpid JMS and go-amqp send, from Proton."""

from proton import UNDESCRIBED, Array, Data, Described, Endpoint, Message, Terminus, byte, symbol, ulong
from proton.reactor import Container, LinkOption

from topics import Topics

SELECTOR, NO_LOCAL = ulong(0x468C00000004), ulong(0x468C00000003)
QUEUE, TOPIC, TEMPORARY_TOPIC = byte(0), byte(1), byte(3)


class Node(LinkOption):
    """What a JMS consumer's source says, or a producer's target."""

    def __init__(self, *capabilities, selector=None, no_local=False, durable=False, browse=False, dynamic=False):
        self.capabilities, self.durable, self.browse, self.dynamic = capabilities, durable, browse, dynamic
        self.filters = {symbol("jms-selector"): Described(SELECTOR, selector)} if selector else {}
        if no_local:
            self.filters[symbol("no-local")] = Described(NO_LOCAL, "NoLocalFilter{}")

    def apply(self, link):
        node = link.source if link.is_receiver else link.target
        node.dynamic = self.dynamic
        if self.capabilities:
            node.capabilities.put_object(Array(UNDESCRIBED, Data.SYMBOL, *map(symbol, self.capabilities)))
        if self.filters:
            node.filter.put_dict(self.filters)
        if self.durable:
            node.durability, node.expiry_policy = Terminus.DELIVERIES, Terminus.EXPIRE_NEVER
        if self.durable or self.browse:
            node.distribution_mode = Terminus.DIST_MODE_COPY


class NoSource(LinkOption):
    def apply(self, link):
        link.source.type = Terminus.UNSPECIFIED


def addressed(body, address, kind, **fields):
    return Message(body, address=address, annotations={symbol("x-opt-jms-dest"): kind}, **fields)


class Jms(Topics):
    def client(self, client_id, sole=True, **options):
        container = Container()
        container.container_id = client_id
        desired = [symbol("sole-connection-for-container")] if sole else []
        return self.connect(container=container, desired_capabilities=desired, **options)

    @staticmethod
    def unsubscribe(client, name):
        """Returns the address that the subscription had."""
        link = client.container.create_receiver(client.conn, name=name, options=NoSource())
        client.wait(lambda: link.remote_source.address or link.state & Endpoint.REMOTE_CLOSED)
        link.close()
        client.wait(lambda: link.state & Endpoint.REMOTE_CLOSED)
        return link.remote_condition.description if link.remote_condition else link.remote_source.address

    @staticmethod
    def take(client, receiver):
        messages = client.drain(receiver)
        for _ in messages:
            receiver.accept()
        return [each.body for each in messages]
