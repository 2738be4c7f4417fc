import numpy as np
import pandas as pd
import pytest

import hinormer as hn


@pytest.fixture(scope="session")
def demo_run():
    return hn.train("demo", device="cpu", progress=False)


@pytest.fixture(scope="session")
def customers():
    """Those leave who have stayed away, or complain of a refund, or use one of two bad shops. Age says nothing."""
    rng, count = np.random.default_rng(0), 900
    table = pd.DataFrame(
        {"customer_id": range(count), "Recency": rng.integers(1, 200, count), "age": rng.integers(18, 80, count)}
    )
    table["spend"] = rng.lognormal(4, 1.2, count).round(2)
    table["plan"], table["shop"] = (
        rng.choice(["Basic", "Plus", None], count),
        [f"Shop {'ABCDEFGHIJKL'[n % 12]}x" for n in range(count)],
    )
    table["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=count), "D")
    words = rng.choice([f"{a}{b}o" for a in "bcdfghjklm" for b in ("al", "er", "in", "um", "os", "et")], (count, 6))
    words[:, 0] = np.where(refund := rng.random(count) < 0.2, "refund", words[:, 0])
    table["note"] = [" ".join(row) for row in words]
    table["left"] = np.where((table["Recency"] > 140) | refund | (np.arange(count) % 12 < 2), "yes", "no")
    return table


@pytest.fixture(scope="session")
def churn_run(customers):
    graph = hn.from_tables(customers, "left", links=["shop"], roles={"note": "text"})
    return hn.train(graph, device="cpu", progress=False)
