"""An invented shop with two years of orders, for trying forecasts with no download.

Each customer buys at a pace of their own until they leave, which late deliveries and support tickets make likelier.
`status` and `lifetime_total` are those of the last day, as in a real database, so they give the future away.
"""

from typing import Any

import numpy as np
import pandas as pd

_DAYS, _FIRST_DAY = 730, np.datetime64("2023-01-01")
_NAMES = "Ada Ben Cleo Dev Eli Fay Gus Hana Ivo June Kai Lena Milo Nia Omar Pia Quin Rosa Sam Tess"
_SURNAMES = "Abara Berg Chen Diaz Evans Fox Gill Haas Ito Jung Khan Lund Mori Novak Okafor Park Reyes Silva Toth Weiss"
_GOODS = {"coffee": 9.0, "tea": 6.0, "cocoa": 7.0, "mugs": 14.0, "grinders": 48.0}


def shop_tables(customers: int = 1500, seed: int = 0) -> dict[str, pd.DataFrame]:
    """`customers`, `products`, `orders`, `order_lines` and `tickets`. There are about 75 rows for each customer."""
    rng = np.random.default_rng(seed)
    joined = np.sort(rng.integers(-200, _DAYS - 60, customers).clip(0))
    plan = rng.choice(["basic", "plus"], customers, p=[0.7, 0.3])
    gap = rng.lognormal(np.log(17), 0.6, customers) * np.where(plan == "plus", 0.75, 1)
    unreliable, appetite = rng.beta(1, 6, customers), rng.lognormal(0, 0.5, customers)

    # All customers take their next order together, until each has left or the history ends.
    made, who, day, staying = [], np.arange(customers), joined + rng.random(customers), np.ones(customers, bool)
    while len(who):
        late = rng.random(len(who)) < unreliable[who]
        complained = rng.random(len(who)) < np.where(late, 0.5, 0.03)
        made.append((who, day, late, complained))
        leaves = rng.random(len(who)) < 0.012 + 0.1 * late + 0.2 * complained
        staying[who[leaves]] = False
        day = day + rng.gamma(3, gap[who] / 3)
        who, day = who[going := ~leaves & (day < _DAYS)], day[going]
    orders: list[Any] = [np.concatenate(each) for each in zip(*made, strict=True)]
    who, day, late, complained = (each[np.argsort(orders[1])] for each in orders)

    def moments(days: np.ndarray) -> np.ndarray:
        return _FIRST_DAY + (days * 1440).astype("timedelta64[m]").astype("timedelta64[s]")

    kinds = rng.choice(list(_GOODS), max(40, customers // 50))
    prices = (np.array([_GOODS[kind] for kind in kinds]) * rng.lognormal(0, 0.3, len(kinds))).round(2)
    of_order = np.repeat(np.arange(len(who)), 1 + rng.poisson(2.2 * appetite[who]))
    product, quantity = (rng.random(len(of_order)) ** 2 * len(kinds)).astype(int), rng.geometric(0.6, len(of_order))
    told = np.flatnonzero(complained & (day + 3 < _DAYS))
    first, middle, last = (rng.choice(names.split(), customers) for names in (_NAMES, _NAMES, _SURNAMES))
    columns = {
        "customers": {
            "customer_id": np.arange(1, customers + 1),
            "name": [f"{a} {b[0]}. {c}" for a, b, c in zip(first, middle, last, strict=True)],
            "joined": _FIRST_DAY + joined.astype("timedelta64[D]"),
            "birth_date": _FIRST_DAY - rng.integers(18 * 365, 75 * 365, customers).astype("timedelta64[D]"),
            "plan": plan,
            "status": np.where(staying, "active", "closed"),
            "lifetime_total": np.bincount(who[of_order], quantity * prices[product], customers).round(2),
        },
        "products": {"product_id": np.arange(1, len(kinds) + 1), "category": kinds, "list_price": prices},
        "orders": {
            "order_id": np.arange(1, len(who) + 1),
            "customer_id": who + 1,
            "ordered_at": moments(day),
            "channel": rng.choice(["web", "app", "phone"], len(who), p=[0.5, 0.4, 0.1]),
            "promised_days": rng.integers(1, 4, len(who)) + late * rng.integers(3, 9, len(who)),
        },
        "order_lines": {
            "order_id": of_order + 1,
            "product_id": product + 1,
            "quantity": quantity,
            "price": prices[product],
        },
        "tickets": {
            "ticket_id": np.arange(1, len(told) + 1),
            "customer_id": who[told] + 1,
            "created_at": moments(day[told] + rng.uniform(0.5, 3, len(told))),
            "topic": np.where(late[told], "slow delivery", rng.choice(["billing", "damaged"], len(told))),
        },
    }
    return {name: pd.DataFrame(own) for name, own in columns.items()}
