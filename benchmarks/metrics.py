"""What taking the scores from `sklearn.metrics` would add to a whole default run. Its import is nearly all of that.

python benchmarks/metrics.py [DATASET ...]
"""

import sys
from statistics import median

from measure import measure, row

RUN = "import json, hinormer as hn; {first}print(json.dumps(hn.train({dataset!r}, progress=False).metrics['test']))"


def main():
    row("data set", "a run, s", "with sklearn.metrics, s", "times as long")
    for dataset in sys.argv[1:] or ("demo", "dblp"):
        scripts = [RUN.format(first=first, dataset=dataset) for first in ("", "import sklearn.metrics; ")]
        pairs = [[measure("-c", each).seconds for each in scripts] for _ in range(3)]
        ours, theirs = map(median, zip(*pairs, strict=True))
        row(dataset, ours, theirs, theirs / ours)


if __name__ == "__main__":
    main()
