"""One forecast, explained: its reasons, a timeline of its events, and what would follow from other events."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from hinormer.errors import SettingsError
from hinormer.explain.base import BaseExplanation
from hinormer.explain.forecasts import words
from hinormer.explain.forecasts.edits import Rows, edited
from hinormer.explain.forecasts.results import Contributions, ForecastResults
from hinormer.explain.reasons import Reason, reasons_table
from hinormer.explain.sentences import for_and_against, listed, value_in_words
from hinormer.explain.what_if import WhatIf
from hinormer.loader.events.contexts import Contexts
from hinormer.loader.events.loader import parts_of
from hinormer.models.events.base import ExampleBatch
from hinormer.nn import hooks

_MOST_CHANGES, _TRIED = 10, 3
_ONLY = np.zeros(1, int)


class ForecastExplanation(BaseExplanation):
    results: ForecastResults

    def __init__(
        self, results: ForecastResults, index: int, changes: WhatIf | None = None, base: Self | None = None
    ) -> None:
        super().__init__(results, index)
        self.changes, self.model = changes or WhatIf(), results.model
        self.base = base or (type(self)(results, index) if self.changes else self)
        """The same without any what-if."""
        database, examples, moments = parts_of(results.graph)
        self.time = pd.Timestamp(examples.times[index], unit="s")
        if self.changes:
            database = edited(database, examples, int(examples.rows[index]), self.changes, self.base.event_rows)
        self.contexts = Contexts(database, self.model.loader.plan, moments[index : index + 1])
        self.batch = ExampleBatch(_ONLY, self.contexts)
        with torch.no_grad(), self._hooked():
            self.logits = self.model(self.batch).logits[0].numpy()

    @contextmanager
    def _hooked(self) -> Iterator[None]:
        changes, networks = self.changes, getattr(self.model, "members", ())
        asked = changes.beta is not None or changes.temperature is not None or changes.without_heads
        if asked and not networks:
            raise SettingsError("Trees have no attention to change. Delete events, or change values.")
        with ExitStack() as stack:
            for network in networks if asked else ():
                stack.enter_context(hooks(network, changes.hooks()))
            yield

    def what_if(self, **changes: Any) -> Self:
        """The same example under the changes, in place of any that this explanation has.

        `without_nodes` are events, each a type and an id as in `reasons`. `values` are the entity's own, by column, or
        an event's, as `TYPE:ID:COLUMN`.
        """
        return self.under(WhatIf(**changes))

    def under(self, changes: WhatIf) -> Self:
        return type(self)(self.results, self.index, changes, self.base)

    @cached_property
    def _found(self) -> Contributions:
        _ = self.results.reference  # which no what-if may touch
        with self._hooked():
            return self.results.contributions(self.batch, self.logits[None], self.focus)

    @property
    def baseline(self) -> float:
        """The margin of the average validation example."""
        return float(self._found.baseline[0])

    def _latest(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each source's number, and the places of its latest rows. Trees read none of them, but summaries of them."""
        for number, history in enumerate(self.contexts.histories):
            places = history.latest(history.source.size or 12 * (not history.source.via))[0]
            yield number, places[places >= 0]

    @cached_property
    def event_rows(self) -> dict[tuple[str, str], Rows]:
        histories = self.contexts.histories
        return {
            (histories[number].source.noun, own_id): (histories[number].source.table, histories[number].members(place))
            for number, places in self._latest()
            for own_id, place in zip(words.event_ids(histories[number], places), places.tolist(), strict=True)
        }

    @cached_property
    def timeline(self) -> pd.DataFrame:
        """The events in its context, the latest first.

        An event's `contribution` is what it adds `as a token` of its own, and its part of the summaries' shares.
        """
        rows, found, first = [], self._found, len(self.contexts.plan.summaries)
        for number, places in self._latest():
            history, size = self.contexts.histories[number], found.events[number].shape[1]
            source, (own, attention) = history.source, np.zeros((2, len(places)))
            if size and found.attention is not None:
                own, attention = found.events[number][0, : len(places)], found.attention[0, first : first + len(places)]
            said = words.events_in_words(self.contexts, number, places, np.zeros(len(places), int))
            about = words.relation_name(self.contexts.database, source), source.noun, 1 + bool(source.via)
            each = words.event_ids(history, places), said, own + self._through_summaries(number, places), own, attention
            rows += [(*about, own_id, *phrase, *numbers) for own_id, phrase, *numbers in zip(*each, strict=True)]
            first += size
        numbers = ["days ago", "contribution", "as a token", "attention"]
        table = pd.DataFrame(rows, columns=["relation", "type", "hop", "id", "name", *numbers])
        table = table.astype(dict.fromkeys(numbers, float))
        seen = pd.Timestamp(self.contexts.moments.seen_until[0], unit="s")
        table.insert(0, "time", (seen - pd.to_timedelta(table["days ago"], unit="D")).dt.round("s"))
        return table.sort_values("days ago", kind="stable", ignore_index=True)

    def _through_summaries(self, number: int, places: np.ndarray) -> np.ndarray:
        found = np.zeros(len(places))
        for summary, share in zip(self.contexts.plan.summaries, self._found.summaries[0], strict=True):
            if summary.source == number:
                rows, parts = words.behind(self.contexts.histories[number], summary)
                found += share * ((places[:, None] == rows) @ parts)
        return found

    @cached_property
    def reasons(self) -> pd.DataFrame:
        """Events (kind `node`), summaries and columns (`column`) and the `rest`. They lead from baseline to margin."""
        database, plan, rows = self.contexts.database, self.contexts.plan, list[tuple[Any, ...]]()
        for summary, share in zip(plan.summaries, self._found.summaries[0].tolist(), strict=True):
            ((name, value),) = words.summary_in_words(self.contexts, summary, _ONLY)
            source = plan.sources[summary.source] if summary.source >= 0 else None
            kind, how = (source.noun, words.relation_name(database, source)) if source else (plan.entity, "its own")
            rows.append(("column", kind, words.topic(database, plan, summary), name, value, share, how))
        events = self.timeline[self.timeline["as a token"] != 0]
        rows += [
            ("node", *row) for row in events[["type", "id", "name", "days ago", "as a token", "relation"]].to_numpy()
        ]
        return reasons_table(_merged(map(Reason._make, rows)), self.margin - self.baseline)

    @property
    def axis_title(self) -> str:
        return self.task.margin_title(self.logits, self.focus)

    def sentences(self) -> list[str]:
        why, _ = for_and_against(self.reasons, self.task.subject(self.focus), lambda rows: "; ".join(rows["name"]))
        said = [self.verdict(), why]
        if self.changes:
            said.append(
                f"{self.changes_in_words()}, {self.task.change_in_words(self.base.logits, self.logits, self.focus)}"
            )
        return said

    def changes_in_words(self) -> str:
        gone = listed([f"{kind} {own_id}" for kind, own_id in self.changes.without_nodes])
        values = listed([f"{name} = {value_in_words(value)}" for name, value in self.changes.values.items()])
        said = (
            " and ".join([f"without {gone}"] * bool(gone) + [f"with {values}"] * bool(values)) or "under this what-if"
        )
        return said[0].upper() + said[1:]

    def counterfactual_in_words(self, found: Self | None) -> str:
        if found is None:
            return f"No way was found to alter the prediction by deleting up to {_MOST_CHANGES} of its events."
        return f"{found.changes_in_words()}, {self.task.change_in_words(self.logits, found.logits, self.focus)}"

    def counterfactual(self, most: int = _MOST_CHANGES) -> Self | None:
        """This example without a few of its own events, such that its prediction alters. None if none is found."""
        likelier = self.task.decide(self.logits[None])[0, self.focus].all() and self.margin > 0
        direction = self.task.weakening(self.margin, self.baseline) * (1 if likelier or len(self.logits) == 1 else -1)
        current = self
        for _ in range(most):
            own = current.timeline.query("hop == 1")
            tried = pd.concat(
                [own.groupby("type").head(1), own.loc[(direction * own["contribution"]).nsmallest(_TRIED).index]]
            )
            nodes = dict.fromkeys(zip(tried["type"], tried["id"], strict=True))
            options = (current.under(current.changes.plus(WhatIf(without_nodes=[node]))) for node in nodes)
            best = max(options, key=lambda option: direction * option.margin, default=current)
            if best is current:
                return None
            if self.task.is_altered(self.logits, (current := best).logits):
                return current
        return None

    def to_json(self) -> dict[str, Any]:
        events = self.timeline.assign(time=self.timeline["time"].astype(str)).to_dict("records")
        why = {"baseline": self.baseline, "margin": self.margin, "reasons": self.reasons.to_dict("records")}
        return self._summary() | why | {"time": str(self.time), "timeline": events}


def _merged(reasons: Iterable[Reason]) -> list[Reason]:
    """Where there are no rows, every summary of them says so. That is one reason."""
    found: dict[tuple[str, str], Reason] = {}
    for row in reasons:
        earlier = found.get(key := (row.name, row.how))
        found[key] = earlier._replace(contribution=earlier.contribution + row.contribution) if earlier else row
    return list(found.values())
