"""A made-up graph that is small enough to read whole, for teaching."""

import numpy as np

from hinormer.data import EdgeType, Graph, NodeType, Target

TASTES = ("spicy", "rich", "savoury")
# In each cuisine the first three dishes train, the fourth validates, and the last two are tested.
_DISHES = {
    "Italian": (
        ("Margherita", "tomato basil cheese", "baking", (0, 2, 1)),
        ("Risotto", "rice cheese onion", "simmering", (0, 2, 2)),
        ("Pesto pasta", "noodles basil cheese", "simmering", (0, 2, 1)),
        ("Caprese", "tomato basil cheese", "slicing", (0, 1, 1)),
        ("Lasagne", "noodles tomato cheese", "baking", (0, 2, 2)),
        ("Minestrone", "beans tomato basil", "simmering", (0, 0, 1)),
    ),
    "Japanese": (
        ("Sushi", "rice seaweed fish", "slicing", (0, 0, 2)),
        ("Ramen", "noodles soy seaweed", "simmering", (1, 1, 2)),
        ("Tempura", "fish soy onion", "frying", (0, 2, 1)),
        ("Onigiri", "rice seaweed", "simmering", (0, 0, 1)),
        ("Yakisoba", "noodles soy onion", "frying", (0, 1, 2)),
        ("Sashimi", "fish soy", "slicing", (1, 0, 2)),
    ),
    "Mexican": (
        ("Tacos", "tortilla chilli onion", "frying", (2, 1, 1)),
        ("Burrito", "tortilla beans rice", "simmering", (1, 2, 1)),
        ("Salsa", "tomato chilli onion", "slicing", (2, 0, 0)),
        ("Enchiladas", "tortilla chilli cheese", "baking", (2, 2, 1)),
        ("Quesadilla", "tortilla cheese", "frying", (1, 2, 1)),
        ("Ceviche", "fish chilli onion", "slicing", (2, 0, 1)),
    ),
}

SETTINGS = {
    "hidden_dim": 8, "heads": 2, "context_size": 9, "context_fanout": 2, "structure_hops": 2, "neighbour_labels": False,
    "vote_loss": 0.0, "dropout": 0.0, "beta": 0.25, "epochs": 60, "patience": 60, "lr": 0.02, "batch_size": None,
    "weight_decay": 0.0, "weight_averaging": 0.0,
}  # fmt: skip
"""The preset `default` without neighbours' labels, and narrow enough for every number to be shown."""


def kitchen() -> Graph:
    dishes = [dish for own in _DISHES.values() for dish in own]
    names = [dish[0] for dish in dishes]
    node_types = [NodeType("dish", names, names, np.array([dish[3] for dish in dishes], np.float32), None, TASTES)]
    edge_types = []
    for place, kind, verb in ((1, "ingredient", "contains"), (2, "technique", "is made by")):
        pairs = [(number, word) for number, dish in enumerate(dishes) for word in str(dish[place]).split()]
        words = list(dict.fromkeys(word for _, word in pairs))
        node_types.append(NodeType(kind, words, words))
        edge_types.append(EdgeType("dish", verb, kind, np.array([(n, words.index(word)) for n, word in pairs]).T))
    cuisine, turn = np.divmod(np.arange(len(dishes)), 6)
    train, validation, test = (np.flatnonzero(chosen) for chosen in (turn < 3, turn == 3, turn > 3))
    target = Target("dish", list(_DISHES), cuisine[:, None] == np.arange(3), False, train, test, validation)
    about = f"Eighteen dishes, made up for teaching. A dish's features say how {', '.join(TASTES)} it is."
    return Graph("kitchen", node_types, edge_types, target, about, synthetic=True)
