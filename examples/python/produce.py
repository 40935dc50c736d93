"""Sends an issue, and a finding about it that raises a concern."""

import os

from codec import Codec
from confluent_kafka import KafkaError, KafkaException, Message, Producer

BROKERS = os.environ.get("PORTENT_BROKERS", "127.0.0.1:9092")
TOPIC = os.environ.get("PORTENT_TOPIC_PREFIX", "portent") + ".events"
REPO = "acme/shop"

# An event with an id counts once, however often it is sent.
issue = {
    "id": "shop-101-opened",
    "repo": REPO,
    "issueId": "101",
    "title": "An empty cart has a total of -1",
    "body": "total() in shop/cart.py returns -1 for an empty cart. It should return 0.",
}
finding = {
    "id": "shop-101-review",
    "repo": REPO,
    "issueId": "101",
    "severity": "critical",
    "title": "A refund can be paid twice",
}


def on_delivery(error: KafkaError | None, message: Message) -> None:
    if error:
        raise KafkaException(error)
    print(f"sent to {message.topic()}[{message.partition()}]@{message.offset()}")


# One topic, one key and idempotence keep the finding behind its issue.
# With more than one request in flight, a change of leader can lose a record.
producer = Producer(
    {"bootstrap.servers": BROKERS, "enable.idempotence": True, "max.in.flight": 1, "delivery.timeout.ms": 30_000}
)
producer.produce(TOPIC, key=REPO, value=Codec("work_item").encode(issue), on_delivery=on_delivery)
producer.produce(TOPIC, key=REPO, value=Codec("finding").encode(finding), on_delivery=on_delivery)
producer.flush()
