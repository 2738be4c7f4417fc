"""This checkout's speed beside another's, in turns: an epoch of `paper`, and a whole `default` process.

    python benchmarks/side_by_side.py path/to/other/checkout [--datasets dblp,imdb] [--repeat 3]

Times are CPU seconds, and each is the median of the turns. An epoch is the difference between a longer run and a
shorter one, over the epochs between them, so that starting up does not count.
"""

import argparse
import os
import tempfile
from pathlib import Path
from statistics import median

from measure import DATASETS, measure, row

RUN = """
import sys, time
sys.path.insert(0, sys.argv[1])
import hinormer

def seconds(**settings):
    started = time.process_time()
    hinormer.train(sys.argv[2], device="cpu", progress=False, **settings)
    return time.process_time() - started

if sys.argv[3] == "paper":
    _, short, long = (seconds(preset="paper", epochs=epochs) for epochs in (1, 2, 8))
    print((long - short) / 6)
else:
    seconds()
    print(time.process_time())
"""


def seconds(checkout, workspace, dataset, preset):
    os.environ["HINORMER_HOME"] = workspace
    return measure("-c", RUN, checkout, dataset, preset).output


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path)
    parser.add_argument("--datasets", default=",".join(DATASETS))
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    if not (arguments.other / "hinormer" / "__init__.py").exists():
        parser.error(f"{arguments.other} is not a checkout of hinormer.")

    row("data set", "what", "the other, s", "this, s", "times as long")
    with tempfile.TemporaryDirectory() as theirs, tempfile.TemporaryDirectory() as ours:
        sides = (arguments.other.resolve(), theirs), (Path(__file__).resolve().parents[1], ours)
        for dataset in arguments.datasets.split(","):
            for side in sides:
                seconds(*side, dataset, "default")  # fills the data cache
            for preset, what in (("paper", "`paper` epoch"), ("default", "whole `default` process")):
                turns = [[seconds(*side, dataset, preset) for side in sides] for _ in range(arguments.repeat)]
                other, this = map(median, zip(*turns, strict=True))
                row(dataset, what, other, this, this / other)


if __name__ == "__main__":
    main()
