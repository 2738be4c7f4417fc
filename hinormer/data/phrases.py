"""Metapaths in words, as seen from the node that they start at: "venues of its papers"."""

from collections.abc import Sequence

from hinormer.data.paths import Metapath, Relation

_LONGEST_SPELLED_OUT = 3


def plural(noun: str) -> str:
    if noun.endswith(("person", "people")):
        return f"{noun[:-6]}people"
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    if noun.endswith("s") and not noun.endswith(("ss", "us")):
        return noun
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def a(noun: str) -> str:
    return f"{'an' if noun[:1] in 'aeio' else 'a'} {noun}"


def in_words(path: Metapath, type_names: Sequence[str]) -> str:
    if not path.steps:
        return "it"
    last, before = path.steps[-1], path.shortened
    things = plural(type_names[last.end])
    if len(path.steps) > _LONGEST_SPELLED_OUT:
        return f"{things}{_which(last)} via {' → '.join(type_names[step.end] + _which(step) for step in before.steps)}"
    if before.steps and (there := before.steps[-1]).edge_type == last.edge_type and there.forward != last.forward:
        shared = a(type_names[last.start]) + _which(there)
        return f"{things} that share {shared} with {in_words(before.shortened, type_names)}"
    return (
        f"{things}{_which(last)} of {in_words(before, type_names)}" if before.steps else f"its {things}{_which(last)}"
    )


def _which(step: Relation) -> str:
    """What tells a step from the others between the same types."""
    plain, notes = step.plain or step, []
    if plain.arrow != "→":
        notes.append(
            step.name.removesuffix(" (reverse)") + ", incoming" * (step.start == step.end and not step.forward)
        )
    if step.plain:
        notes.append(f"weighted by {step.arrow.removeprefix(plain.arrow)[1:-1]}")
    return f" ({', '.join(notes)})" if notes else ""
