"""Services for tpmon. A handler runs once for each message, inside the transaction that removes it."""

from ._message import Connection, Handler, Hold, Message, Reject, Reply, Retry, cancel, put
from ._serve import serve

__all__ = ["Connection", "Handler", "Hold", "Message", "Reject", "Reply", "Retry", "cancel", "put", "serve"]
