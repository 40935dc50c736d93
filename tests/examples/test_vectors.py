"""Every language agrees with tests/vectors/encodings.jsonl, and so does what a server journals."""

import json
import time
from contextlib import closing
from datetime import datetime
from typing import Any

import pytest
from codec import Codec
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from support import BROKERS, JAVA, PATIENCE_SECONDS, ROOT, SEND_VECTORS, output

Vector = dict[str, Any]

FILE = ROOT / "tests/vectors/encodings.jsonl"
VECTORS: list[Vector] = [json.loads(line) for line in FILE.read_bytes().splitlines()]
EVENTS = [it for it in VECTORS if it["schema"] != "concern_signal.avsc"]


def codec_of(vector: Vector) -> Codec:
    return Codec(vector["schema"].removesuffix(".avsc"))


def fields_of(vector: Vector) -> dict[str, Any]:
    """JSON and Avro differ in the times and the metadata."""
    fields = dict(vector["json"])
    for name in fields.keys() & {"time", "createdAt"}:
        fields[name] = datetime.fromisoformat(fields[name])
    if "metadata" in fields:
        fields["metadata"] = json.dumps(fields["metadata"], ensure_ascii=False, separators=(",", ":"))
    return fields


@pytest.mark.parametrize("vector", VECTORS, ids=lambda it: it["name"])
def test_python_writes_and_reads_the_bytes(vector: Vector) -> None:
    codec, fields = codec_of(vector), fields_of(vector)
    assert codec.encode(fields).hex() == vector["hex"]
    decoded = codec.decode(bytes.fromhex(vector["hex"]))
    assert {name: decoded[name] for name in fields} == fields


def test_python_refuses_an_unknown_field_and_another_schema() -> None:
    with pytest.raises(ValueError, match="tittle"):
        codec_of(EVENTS[0]).encode(fields_of(EVENTS[0]) | {"tittle": "A slip"})
    with pytest.raises(ValueError, match="not an Avro single object"):
        Codec("concern_signal").decode(bytes.fromhex(EVENTS[0]["hex"]))


def test_java_writes_and_reads_the_bytes() -> None:
    assert output([*JAVA, "CheckVectors", str(FILE)], {}) == f"{len(VECTORS)}\n"


def journal(prefix: str, count: int) -> list[bytes]:
    """The first events of the journal, as Portent encoded them, but for the settings that seed a workspace."""
    codec, deadline = Codec("journal_record"), time.monotonic() + PATIENCE_SECONDS
    events: list[bytes] = []
    with closing(Consumer({"bootstrap.servers": BROKERS, "group.id": prefix, "enable.auto.commit": False})) as consumer:
        consumer.assign([TopicPartition(f"{prefix}.journal", 0, OFFSET_BEGINNING)])
        while len(events) < count:
            assert time.monotonic() < deadline, f"the journal has {len(events)} events, not {count}"
            if (message := consumer.poll(0.2)) is not None:
                event = codec.decode(message.value() or b"")["event"]
                if not event.startswith(Codec("settings").header):
                    events.append(event)
    return events


def test_the_json_from_typescript_and_the_bytes_are_journaled_as_the_same_events(on_kafka: dict[str, str]) -> None:
    receipt = json.loads(output(SEND_VECTORS, on_kafka, "\n".join(map(json.dumps, EVENTS))))
    assert (receipt["accepted"], receipt["warnings"]) == (len(EVENTS), [])

    # A repeat of an id reaches the journal too.
    prefix = on_kafka["PORTENT_TOPIC_PREFIX"]
    producer = Producer({"bootstrap.servers": BROKERS, "enable.idempotence": True})
    for vector in EVENTS:
        producer.produce(f"{prefix}.events", bytes.fromhex(vector["hex"]))
    assert producer.flush(PATIENCE_SECONDS) == 0

    for vector, event in zip(EVENTS * 2, journal(prefix, 2 * len(EVENTS)), strict=True):
        # The journal fills these in.
        if "id" not in vector["json"]:
            codec = codec_of(vector)
            event = codec.encode(codec.decode(event) | {"id": None, "time": None})
        assert event.hex() == vector["hex"], vector["name"]
