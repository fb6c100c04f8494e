"""What every suite is handed."""

import sys
from dataclasses import dataclass

from benchmarks.databases import scratch_table
from benchmarks.loading import load
from benchmarks.measure import median, run_side
from benchmarks.workloads import Workload

DEPTH_8 = {"max_depth": 8, "min_samples_leaf": 20}


@dataclass(frozen=True)
class Bench:
    url: str
    workloads: dict[str, Workload]
    repeats: int

    def loaded(self, name):
        """The workload, with its tables in the database; None where its data set is absent."""
        if name not in self.workloads:
            print(f"Skipping {name}: its file is not in ../shared/data.", file=sys.stderr)
            return None
        load(self.url, self.workloads[name])
        return self.workloads[name]

    def time(self, function, **arguments):
        arguments = {"url": self.url} | arguments
        return median(run_side(function, **arguments) for _ in range(self.repeats))

    def time_into(self, function, **arguments):
        """Time a side that writes a table, which is new at each repeat."""

        def once():
            with scratch_table(self.url) as into:
                return run_side(function, url=self.url, into=into, **arguments)

        return median(once() for _ in range(self.repeats))

    def time_training(self, side, workload, **arguments):
        return self.time(
            f"{side}.train",
            table=workload.table,
            test_table=workload.test_table,
            target=workload.target,
            **arguments,
        )
