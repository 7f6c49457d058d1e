"""Retained values, beside Mosquitto's."""

from model import Ratio, Row, Samples, Unit, Workload, on
from rig import Rig

UPDATE = Row("updating 10,000 retained values", Unit.RATE, [Ratio(5, ["mosquitto"])], page=True)
RECALL = Row("100,000 values to a new subscriber", Unit.RATE, [Ratio(5, ["mosquitto"])], page=True)
UPDATE_MEMORY = Row("memory per retained value, of 10,000", Unit.BYTES, [Ratio(1, ["mosquitto"])])
RECALL_MEMORY = Row("memory per retained value, of 100,000", Unit.BYTES, [Ratio(1, ["mosquitto"])])


def update(rig: Rig, system: str) -> Samples:
    topics = rig.scaled(10_000)
    with rig.server(system) as server:
        figures = server.load("retain", topics=topics, count=50 * topics)
    return {UPDATE: figures.rate(), UPDATE_MEMORY: figures.growth(topics)}


def recall(rig: Rig, system: str) -> Samples:
    topics = rig.scaled(100_000)
    with rig.server(system) as server:
        empty = server.load("retain", topics=topics, count=topics)["rss_before"]
        figures = server.load("recall", topics=topics, count=topics)
    figures["rss_before"] = empty
    return {RECALL: figures.rate(), RECALL_MEMORY: figures.growth(topics)}


WORKLOADS = [
    Workload(
        "retained",
        [UPDATE, RECALL, UPDATE_MEMORY, RECALL_MEMORY],
        on(["mqd", "mosquitto"], update) + on(["mqd", "mosquitto"], recall),
        rounds=5,
    )
]
