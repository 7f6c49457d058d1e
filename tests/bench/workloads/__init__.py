"""Every module here adds its list `WORKLOADS` to the benchmark."""

from importlib import import_module
from pkgutil import iter_modules

from model import Workload

# The report's order. Any other module follows these.
FIRST = ["delivery", "jobs", "latency", "delayed", "durable", "retained", "idle", "neighbour"]

WORKLOADS: list[Workload] = [
    workload
    for name in dict.fromkeys(FIRST + [module.name for module in iter_modules(__path__)])
    for workload in import_module(f"{__name__}.{name}").WORKLOADS
]
