"""The CPU seconds of a whole default run, with our AdamW and with PyTorch's unchanged one, which imports the compiler.

python benchmarks/optimiser.py [DATASET ...]
"""

import os
import sys
import tempfile
from statistics import median

from measure import measure, row

RUN = """
import sys, time, torch, hinormer
from hinormer.training import optimiser

if sys.argv[2] == "stock":
    optimiser.AdamW = torch.optim.AdamW
hinormer.train(sys.argv[1], device="cpu", progress=False)
print(time.process_time())
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as workspace:
        os.environ["HINORMER_HOME"] = workspace
        row("data set", "ours, s", "stock, s", "times as long")
        for dataset in sys.argv[1:] or ("demo", "dblp"):
            measure("-c", RUN, dataset, "ours")  # fills the data cache
            turns = [[measure("-c", RUN, dataset, kind).output for kind in ("ours", "stock")] for _ in range(3)]
            ours, stock = map(median, zip(*turns, strict=True))
            row(dataset, ours, stock, stock / ours)
