"""A run, as users hold it: its state and scores, and the way in to every analysis."""

import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hinormer.config import as_typed, links_in
from hinormer.data.cards import card
from hinormer.errors import DataError, ImportNotice, RunError
from hinormer.experiments.named import Named
from hinormer.experiments.progress_bar import ProgressBar
from hinormer.tasks import task_of
from hinormer.tasks.base import Level, Task
from hinormer.tasks.scores import Score
from hinormer.training.catalog import reads_contexts
from hinormer.workspace.outputs import write_output, writing_output
from hinormer.workspace.records import Spec, State, Status
from hinormer.workspace.runs import RunFolder

if TYPE_CHECKING:
    import pandas as pd

    from hinormer.data.graph import Graph
    from hinormer.datasets.tables.sources.reading import Source
    from hinormer.explain.link import LinkExplanation
    from hinormer.explain.links import LinkResults
    from hinormer.explain.new_rows import NewRows
    from hinormer.explain.relations import Relations
    from hinormer.explain.results import Results


class Run(Named):
    """Methods import what they need when called, so that listing runs loads neither torch nor pandas."""

    folder: RunFolder

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.id = folder, folder.id
        self._results: Results | LinkResults | None = None

    def __repr__(self) -> str:
        metrics = self.folder.metrics()
        score = f", {self.spec.test_name} {self.task.headline(metrics['test'])}" if metrics else ""
        return f"<Run {self.id}: {self.spec.model} ({self.spec.preset}) on {self.spec.dataset}, {self.status}{score}>"

    def _repr_html_(self) -> str:
        spec, state, metrics = self.spec, self.folder.state(), self.folder.metrics()
        title = f"Run {self.id}: {spec.model} ({spec.preset}) on {spec.dataset}, {state.status}"
        changes = "".join(f", {key}={value}" for key, value in spec.overrides.items())
        if not metrics:
            return card(title, [f"Seed {spec.seed}{changes}.", state.message])
        kept = f"Kept epoch {metrics['best_epoch']} of {metrics['epochs']}, after {metrics['training_seconds']:.1f} s."
        table = self.task.score_table(metrics).iloc[:, : 1 + len(self.task.scores)]
        rows = [(name, *map(Score.text, self.task.scores, values)) for name, *values in table.to_numpy()]
        lines = [f"Seed {spec.seed}{changes}. {kept}", self.task.verdict(metrics), *spec.notes]
        return card(title, lines, list(table), rows)

    @property
    def title(self) -> str:
        spec = self.spec
        changes = ", ".join(f"{key}={as_typed(value)}" for key, value in spec.overrides.items())
        preset, seed = spec.preset * (spec.preset != "default"), f"seed {spec.seed}" * bool(spec.seed)
        return " · ".join(filter(None, [spec.dataset, spec.model, preset, changes, seed]))

    @property
    def reads_contexts(self) -> bool:
        """Whether it labels nodes with HINormer's network, which what-ifs, `relations` and `faithfulness` look into."""
        return self.task.level == "node" and reads_contexts(self.spec.model)

    @property
    def spec(self) -> Spec:
        return self.folder.spec

    @property
    def task(self) -> type[Task]:
        return task_of(self.spec)

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.spec.settings)

    @property
    def status(self) -> Status:
        return self.folder.state().status

    @property
    def metrics(self) -> dict[str, Any]:
        """`train`, `validation` and `test` scores, the task's floor and breakdown, epochs and times."""
        metrics = self.folder.metrics()
        if metrics is None:
            raise RunError(f"Run {self.id} is {self.status} and has no results. Let it finish, or resume it.")
        return metrics

    @property
    def stored(self) -> "Results | LinkResults":
        from hinormer.explain.links import LinkResults
        from hinormer.explain.results import Results

        by_level: dict[str, type[Results | LinkResults]] = {"node": Results, "edge": LinkResults}
        # A resumed run has new results.
        if self._results is None or self._results.metrics != self.metrics:
            self._results = by_level[self.task.level](self.folder, self.metrics)
        return self._results

    def _at(self, level: Level, needed: str) -> Any:
        if self.task.level != level:
            raise RunError(f"Run {self.id} {self.task.does}, and this needs one that {needed}.")
        return self.stored

    @property
    def results(self) -> "Results":
        return self._at("node", "classifies nodes or predicts numbers")

    @property
    def links(self) -> "LinkResults":
        return self._at("edge", "predicts links. To predict links, train with the setting links")

    @property
    def graph(self) -> "Graph":
        """For a run that predicts links, without the held-out ones."""
        return self.stored.graph

    def summary(self) -> dict[str, Any]:
        """What `hinormer runs --json` prints for it."""
        spec, state = self.spec, self.folder.state()
        try:
            metrics = self.folder.metrics() or {}
        except DataError as error:  # one damaged run must not break the list of all
            state, metrics = State(Status.FAILED, str(error)), {}
        return {
            "id": self.id,
            "name": self.name,
            "note": self.note,
            "status": state.status,
            "message": state.message,
            **{
                key: getattr(spec, key)
                for key in ("dataset", "model", "preset", "overrides", "seed", "created", "notes")
            },
            "task": self.task.name,
            "links": links_in(spec.settings),
            **{
                key: metrics.get(key)
                for key in (
                    "epochs",
                    "seconds_per_epoch",
                    "training_seconds",
                    "validation",
                    "test",
                    "pr_auc",
                    "plain_model",
                    "popularity",
                )
            },
        }

    def history(self) -> "pd.DataFrame":
        """Losses and validation scores, one row per epoch."""
        from hinormer.explain.scores import history_table

        return history_table(self.folder)

    def confusion(self) -> "pd.DataFrame":
        """Test nodes, by label (rows) and prediction (columns)."""
        return self._view("confusion")

    def predicted_against_true(self) -> "pd.DataFrame":
        """Of a number: up to 2,000 test nodes, with their labels, predictions and intervals."""
        return self._view("predicted_against_true")

    def _view(self, figure: str) -> "pd.DataFrame":
        for view in self.stored.views():
            if view.figure == figure:
                return view.table
        raise RunError(f"Run {self.id} {self.task.does}, so it has no table of {figure.replace('_', ' ')}.")

    def predictions(self) -> "pd.DataFrame":
        """One row per target node, with probabilities or an interval. For links, each source's ten best new ones."""
        return self.stored.predictions()

    def embeddings(self, node_type: str | None = None) -> "pd.DataFrame":
        """[nodes, width], indexed by id. A run that does not learn from labels also has them for other types."""
        kind = self.stored.embedded_type(node_type)
        vectors = self.stored.embeddings_by_type[kind]
        return self.stored.embedding_table(vectors, range(len(vectors)), kind)

    def clusters(self, count: int | None = None, node_type: str | None = None) -> "pd.DataFrame":
        """Each node's k-means cluster. By default there are as many as classes, or 8."""
        from hinormer.explain.similarity import clusters

        return clusters(self.stored, count, node_type)

    def recommend(self, node: str | int, count: int = 10, new_only: bool = True) -> "pd.DataFrame":
        """A node's likeliest new links. Unless `new_only`, the held-out test links are ranked too, and marked."""
        import numpy as np

        from hinormer.data.lookup import find_target

        return self.links.recommend(np.array([find_target(self.graph, node)]), count, new_only)

    def new_rows(self, rows: "Source", decimal: str | None = None, dates: str | None = None) -> "NewRows":
        """Score rows like those that the graph was imported from, with no retraining. They can be explained too.

        Their rows in other tables come with them: in a dict of DataFrames, several files, a zip or a database. What is
        left out comes as `hn.ImportNotice` warnings.
        """
        from hinormer.datasets.tables.sources.reading import read_any
        from hinormer.explain.new_rows import NewRows

        scored = NewRows(self.results, read_any(rows), decimal, dates)
        for line in scored.notices:
            warnings.warn(line, ImportNotice, stacklevel=2)
        return scored

    def explain(self, node: str | int, link: str | int | None = None, **what_if: Any) -> Any:
        """Explain the prediction for a node, given by id or name.

        HINormer and the Transformer give an `Explanation`, under the changes that `WhatIf` lists. The other models give
        a `NetworkExplanation`. Where HINormer predicts links, it explains the one to `link`, or the likeliest new one.
        """
        from hinormer.data.lookup import find_among, find_target

        index = find_target(self.graph, node)
        if link is None and self.task.level == "node":
            return self.explain_index(index, **what_if)
        if link is not None:
            return self.explain_link(index, int(find_among(self.links.destinations, link)), **what_if)
        if (best := self.recommend(node, 1)).empty:
            raise RunError(f"'{node}' is linked to everything already, so there is no new link to explain.")
        return self.explain_link(index, int(best.index[0]), **what_if)

    def explain_link(self, index: int, end: int, **what_if: Any) -> "LinkExplanation":
        from hinormer.explain.link import LinkExplanation
        from hinormer.explain.what_if import WhatIf

        return LinkExplanation(self.links, index, end, WhatIf(**what_if))

    def explain_index(self, index: int, **what_if: Any) -> Any:
        from hinormer.explain.network import NetworkExplanation
        from hinormer.explain.node import Explanation
        from hinormer.explain.what_if import WhatIf

        changes = WhatIf(**what_if)
        if self.reads_contexts or changes:
            return Explanation(self.results, index, changes)
        return NetworkExplanation(self.results, index)

    def browse(self, nodes: Iterable[str | int] | None = None) -> Any:
        """In Jupyter: sliders for the node, layer, head and beta, over the attention map."""
        from hinormer.data.lookup import find_target
        from hinormer.plots.browser import attention_browser

        picked = (int(index) for kind in self.task.picks for index in self.results.pick(kind, 5))
        indices, own = [find_target(self.graph, node) for node in nodes] if nodes else picked, self.graph.target_nodes
        names = {str(own.ids[index]): own.name_of(index) for index in indices}
        return attention_browser(self.explain, names, self.results.hinormer.settings.model_dump())

    def notebook(self) -> bytes:
        """A Jupyter notebook that repeats it."""
        from hinormer.experiments.notebook import for_run

        return for_run(self.id, self.spec, self.folder.metrics(), self.reads_contexts, self.folder.unfinished_note())

    def pick(self, kind: str = "confident errors", count: int = 20) -> "pd.DataFrame":
        """Nodes worth explaining: `confident errors`, `uncertain`, `correct` or `at random`.

        For a number the first three are `largest errors`, `most extreme` and `within the interval`.
        """
        return self.stored.table(self.stored.pick(kind, count))

    def nearest(self, node: str | int, count: int = 10) -> "pd.DataFrame":
        """The targets with the most similar embeddings."""
        from hinormer.data.lookup import find_target
        from hinormer.explain.similarity import nearest

        return nearest(self.stored, find_target(self.graph, node), count)

    def relations(self) -> "Relations":
        """Relation bias and attention by pair of types."""
        from hinormer.explain.relations import relations

        return relations(self.results)

    def importance(self, by: str = "column", most_nodes: int = 100) -> "pd.DataFrame":
        """Each `column`, `metapath` or `type`, by the mean size of its contribution over a sample of test nodes."""
        from hinormer.explain.importance import importance

        return importance(self.results, by, most_nodes)

    def errors(self, by: str = "label") -> "pd.DataFrame":
        """The test score among the nodes of each `label`, `degree`, or value of one of their columns."""
        from hinormer.explain.errors import errors

        return errors(self.results, by)

    def faithfulness(self, most_nodes: int = 500) -> "pd.DataFrame":
        """Scores as tokens are removed by effect, by attention and at random."""
        from hinormer.explain.faithfulness import faithfulness

        return faithfulness(self.results, most_nodes)

    def layout(
        self, method: str = "umap", stage: str | None = None, with_neighbours: bool = False, **options: Any
    ) -> "pd.DataFrame":
        """Up to 5,000 nodes with coordinates. `stage` is `input`, `structure` or `layer N`; `Layout` has the rest."""
        from hinormer.explain.layout import Layout
        from hinormer.explain.stages import Sample

        sample = Sample(self.stored, with_neighbours)
        return sample.placed(Layout(method, **options).points(self.folder, sample.vectors(stage)))

    def cluster_quality(self, stage: str | None = None) -> dict[str, float] | None:
        """Silhouette, NMI and ARI of the test nodes, in the full space."""
        from hinormer.explain.similarity import cluster_quality
        from hinormer.explain.stages import Sample

        return cluster_quality(Sample(self.stored), stage)

    def save_predictions(self, path: str | Path, *, overwrite: bool = False) -> None:
        """As .csv, .parquet, or .txt for an HGB submission.

        Like every method that writes a file, it replaces only hinormer's own unchanged output, unless `overwrite`.
        """
        from hinormer.explain.export import write_predictions

        write_predictions(self.stored, Path(path), overwrite)

    def save_report(self, path: str | Path, *nodes: str | int, overwrite: bool = False) -> None:
        """One HTML file that opens offline. It explains `nodes`, or a few telling ones."""
        from hinormer.data.lookup import find_target
        from hinormer.plots.report import report

        page = report(self.stored, [find_target(self.graph, node) for node in nodes])
        write_output(Path(path), page.encode(), overwrite)

    def export(self, path: str | Path, *, overwrite: bool = False) -> None:
        """One .zip with the run and its graph, labels included, for `hn.import_run` on any machine."""
        from hinormer.experiments.archive import write_archive

        if Path(path).suffix.lower() != ".zip":
            raise DataError(f"A run is exported as a zip. End '{Path(path).name}' in .zip.")
        with writing_output(Path(path), overwrite) as scratch:
            write_archive(self.folder, scratch)

    def resume(self, device: str | None = None, progress: bool = True) -> "Run":
        """Train on, here and now, from the last checkpoint."""
        with self.folder.claimed_to_resume():
            self.check_same_code()
            self._train(device, progress)
        return self

    def check_same_code(self) -> None:
        from hinormer.training.specs import check_same_code

        check_same_code(self.folder.title, self.spec, single_run=True)

    def _train(self, device: str | None, progress: bool) -> None:
        from hinormer.training.pipeline import execute

        with ProgressBar(progress) as bar:
            execute(self.folder, partial(bar.epoch, self.id, self.spec), device)

    @classmethod
    def start(cls, spec: Spec, progress: bool = True) -> "Run":
        """Train a new run, here and now."""
        from hinormer.training.pipeline import check_device

        check_device(spec)
        with RunFolder.created(spec) as folder:
            run = cls(folder)
            run._train(None, progress)
        return run

    def cancel(self) -> None:
        """Stop it after the current epoch. It keeps its best weights, and can be resumed."""
        self.folder.cancel()

    def delete(self) -> None:
        self.folder.delete()
