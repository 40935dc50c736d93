"""docker-compose.yml follows the manual's advice for a lone broker. No test here can run Docker."""

import re

import yaml
from support import ROOT


def test_the_controller_is_apart_and_misses_the_broker_before_it_is_back() -> None:
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    controller, broker = services["controller"]["environment"], services["kafka"]["environment"]
    assert (controller["KAFKA_PROCESS_ROLES"], broker["KAFKA_PROCESS_ROLES"]) == ("controller", "broker")
    [seconds] = re.findall(r"^sleep (\d+) ", services["kafka"]["command"][-1])
    assert int(seconds) * 1000 > controller["KAFKA_BROKER_SESSION_TIMEOUT_MS"]
