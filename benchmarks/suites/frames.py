"""`ID3Classifier.fit` and `predict_frame`, against scikit-learn's tree and its one-hot coding."""

from benchmarks.measure import median, run_side
from benchmarks.report import print_results
from benchmarks.suites.bench import DEPTH_8
from benchmarks.workloads import HEADLINE

_SIDES = {"scikit-learn": "frames.sklearn", "id3sql": "frames.id3sql"}


def run(bench, options):
    for workload in HEADLINE:
        for title, settings in {"the defaults": {}, "depth 8": DEPTH_8}.items():
            arguments = {"url": bench.url, "workload": workload, "scale": options.scale, **settings}
            runs = {
                name: [run_side(side, **arguments) for _ in range(bench.repeats)]
                for name, side in _SIDES.items()
            }
            for step in ("fit", "predict"):
                results = {name: median(run[step] for run in each) for name, each in runs.items()}
                print_results(f"A frame of {workload} at {title}: {step}", results)
