"""Reading the runs of earlier format versions. Their files stay as they are, and are translated as they are read."""

import re
from dataclasses import replace

from hinormer.workspace.files import Arrays
from hinormer.workspace.records import Spec

# Version 2 holds HINormer's weights under the names of `hinormer.nn.HINormer`. The first pattern that fits is used.
_WEIGHTS_SINCE_2 = {
    r"tokens\.structure\.project\.": "network.structure.weights.",
    r"tokens\.structure\.": "network.structure.",
    r"tokens\.paths\.by_type\.": "network.structure.features.",
    r"tokens\.labels\.by_type\.": "network.structure.labels.",
    r"tokens\.": "network.structure.",
    r"(?=identity$)": "network.structure.",
    r"(?=(relation|layers|predict)\.)": "network.",
}


# Version 1 knew none of these, and its runs are as if they were off.
_SETTINGS_SINCE_2 = {"fair_context": False, "summary_tokens": False, "relation_edges": False}


def upgrade_spec(spec: Spec) -> Spec:
    if spec.format_version >= 2 or spec.model not in ("hinormer", "transformer"):
        return spec
    return replace(spec, settings=_SETTINGS_SINCE_2 | spec.settings)


def upgrade(arrays: Arrays, spec: Spec) -> Arrays:
    """A run's artifacts, weights or checkpoint, under today's names.

    Names that are today's already pass unchanged, since an old run that is resumed writes those.
    """
    if spec.format_version >= 2 or spec.model not in ("hinormer", "transformer", "sehgnn"):
        return arrays
    arrays = {"folds" if name == "views" else name: array for name, array in arrays.items()}
    if spec.model == "sehgnn":
        return arrays
    if "model.identity" in arrays:
        # An optimiser's state goes by each parameter's place, and a link model's first two have changed places.
        first_two = re.compile(r"(optimiser\..*\.)([01])")
        arrays = {
            f"{match[1]}{1 - int(match[2])}" if (match := first_two.fullmatch(name)) else name: array
            for name, array in arrays.items()
        }
    return {_renamed(name): array for name, array in arrays.items()}


def _renamed(name: str) -> str:
    for old, new in _WEIGHTS_SINCE_2.items():
        if match := re.match(rf"(model\.|best\.)?{old}", name):  # a checkpoint holds two sets of weights
            return f"{match[1] or ''}{new}{name[match.end() :]}"
    return name
