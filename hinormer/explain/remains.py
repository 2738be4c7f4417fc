"""A sentence about what a what-if leaves in place."""

from hinormer.explain.node import Explanation
from hinormer.explain.sentences import a_margin


def what_remains(explanation: Explanation) -> str:
    """What the tokens that a what-if removed still contribute."""
    settings, removed = explanation.model.settings, explanation.tokens[explanation.removed]
    if removed.empty:
        return ""
    reach = 0 if settings.structure_encoder == "none" else settings.structure_hops
    routes = [f"the structure encoder ({reach} hops)"] if reach else []
    if settings.neighbour_labels:
        routes.append(f"neighbours' labels ({settings.label_hops} hops)")
        reach = max(reach, settings.label_hops)
    if not routes:
        return "This run has no structure encoder, so a removed token's features no longer reach the prediction."
    nodes = removed.drop_duplicates(["type", "id"])
    return (
        f"Removing a token only hides it from attention. {(nodes['hop'] <= reach).sum()} "
        f"of the {len(nodes)} removed nodes "
        f"are near enough to be mixed into the target's own token through {' and '.join(routes)}. "
        f"That token alone gives {a_margin(explanation.task, explanation.margin_alone)}; "
        f"with the remaining context it is {explanation.task.margin_text(explanation.margin)}."
    )
