"""Every speed table, by the name that marks its place in the docs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from tools.benchmark import process, scaling
from tools.benchmark.versus import Versus
from tools.tables import Table


def tables(shared: Path) -> dict[str, Callable[[], Table]]:
    versus = Versus(shared)
    return {
        "cpu": versus.cpu,
        "doorway": versus.doorway,
        "counts": versus.counts,
        "delays": versus.delays,
        "api": scaling.api,
        "analyze": partial(scaling.analyze, shared),
        "fisher-speed": partial(scaling.fisher, shared),
        "run": partial(process.run, shared),
        "outputs": partial(process.outputs, shared),
        "reports": process.reports,
    }
