"""The nine steps of the Learn page: for each, what to say, and a function that draws it with its one control."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import streamlit as st

from app import state
from app.components import controls, text
from app.lesson import figures
from app.lesson.lesson import MOST_ROUNDS, Lesson
from app.lesson.snapshots import open_snapshots
from app.server import workers
from app.workers import replays
from hinormer.experiments import Run, duration
from hinormer.explain import Explanation, shorten
from hinormer.plots import CHART_CONFIG

_SECONDS_WITHOUT_ASKING = 15
_KINDS = {"gat": "GAT", "gatv2": "GATv2", "dot": "Dot product"}


@dataclass(frozen=True)
class Step:
    title: str
    part: str
    """Its box in the diagram."""
    idea: str
    equations: tuple[str, ...]
    source: str
    question: str
    answer: str
    draw: Callable[[Run, Lesson], None]


def _show(figure: Any, *lines: str) -> None:
    with st.container(key="figure-lesson"):
        st.plotly_chart(figure, config=CHART_CONFIG | {"displayModeBar": False}, key="lesson", alt="This step, drawn")
    with st.container(key="lesson-numbers"):
        text.paragraphs(" ".join(lines))


def _name(lesson: Lesson, position: int = 0) -> str:
    return shorten(lesson.tokens["name"][position], 40)


def _vector(values: np.ndarray, most: int = 8) -> str:
    return f"({', '.join(f'{value:z.2f}' for value in values[:most])}{', …' * (len(values) > most)})"


def _chances(lesson: Lesson, explanation: Explanation) -> str:
    return lesson.results.task.in_full(explanation.logits)


def _head(lesson: Lesson) -> int:
    heads = range(1, lesson.model.settings.heads + 1)
    return controls.select("show.head", "Head", heads, 1, "Head {}".format, **_BARE, width=120) - 1


_BARE: dict[str, Any] = {"label_visibility": "collapsed"}


def _controls(label: str) -> Any:
    row = st.container(horizontal=True, vertical_alignment="center", gap="medium", key="lesson-controls")
    row.markdown(f"**{label}**", width="content")
    return row


def graph(run: Run, lesson: Lesson) -> None:
    own = lesson.graph
    others = [name for name in own.type_names if name != own.target.node_type]
    with _controls("Show"):
        chosen = controls.several(
            "show.types", "Types", others, others, lambda name: text.plain(shorten(name, 24)), pills=True, **_BARE
        )
    schema = dict.fromkeys(" \u2013 ".join(sorted({edges.source, edges.target})) for edges in own.edge_types)
    around = ", ".join(f"{count:,} {kind}" for kind, count in lesson.neighbours().items() if count) or "none"
    part = "" if len(lesson.drawing[0]) == own.node_count else f" Only a few of {own.node_count:,} nodes are drawn."
    _show(
        figures.network(lesson, [own.target.node_type, *chosen]),
        f"The schema: {shorten('; '.join(schema), 120)}. The neighbours of {_name(lesson)}: {around}.{part}",
    )


def context(run: Run, lesson: Lesson) -> None:
    count = total = len(lesson.numbers)
    if total > 1:
        with _controls("Tokens so far"):
            first_hop = int((lesson.tokens["hop"][:total] <= 1).cummin().sum())
            count = controls.slider("show.tokens", "Tokens so far", range(1, total + 1), first_hop, **_BARE)
    hops = lesson.tokens["hop"][1:count].value_counts().sort_index()
    taken = "".join(f", {number} at hop {hop}" for hop, number in list(hops.items())[:4])
    _show(
        figures.network(lesson, sampled=count),
        f"{_name(lesson)} itself{taken}.",
        f"If attention may read only these tokens: {_chances(lesson, lesson.up_to(count))}.",
    )


def projection(run: Run, lesson: Lesson) -> None:
    shown = lesson.nodes.tolist()
    with _controls("Follow"):
        position = controls.select("show.token", "Token", shown, 0, lambda n: _name(lesson, n), **_BARE)
    x, kind = lesson.features(position), shorten(lesson.tokens["type"][position], 30)
    if x is not None:
        given = f"has {len(x):,} features, x = {_vector(x, 6)}"
    elif lesson.model.settings.structure_encoder == "paths":
        given = "has no features, so x holds its number of links and, in a small type, a one-hot vector"
    else:
        given = "has no features in this run, so x is one-hot, and picks one column of W"
    _show(
        figures.numbers(
            lesson.projected[shown], lesson.tokens["name"][shown], "h: one vector per token", shown.index(position)
        ),
        f"The {kind} {_name(lesson, position)} {given}. It becomes h = {_vector(lesson.projected[position], 4)}.",
    )


def structure(run: Run, lesson: Lesson) -> None:
    settings = lesson.model.settings
    with _controls("Rounds of averaging"):
        rounds = controls.slider("show.rounds", "Rounds of averaging", range(MOST_ROUNDS + 1), 1, **_BARE)
    hops = settings.structure_hops
    if len(lesson.summaries):
        names = "; ".join(shorten(name, 60) for name in lesson.tokens["name"][lesson.summaries[:4]])
        said = f"This run leaves {_name(lesson)} unmixed, and makes each average a token of its own, such as: {names}."
    elif settings.structure_encoder == "none":
        said = f"This run has no structure encoder, so it leaves {_name(lesson)} {_vector(lesson.encoded[0])}."
    else:
        own = f"{settings.structure_encoder}, {hops} hop{'s' * (hops > 1)}"
        said = f"This run's own encoder ({own}) makes {_name(lesson)} {_vector(lesson.encoded[0])}."
    _show(figures.smoothing(lesson, rounds), f"The mean cosine is {lesson.smoothing[2][rounds]:.2f}.", said)


def relations(run: Run, lesson: Lesson) -> None:
    encoder, steps = lesson.model.network.relation, 0
    if encoder:
        with _controls("Steps"):
            steps = controls.slider("show.steps", "Steps", range(len(encoder.steps) + 1), 0, **_BARE)
    values, names = lesson.relation_encoding(steps), lesson.graph.type_names
    weights = (
        f"The weights w of the types in this step: {_vector(encoder.type_weight[steps - 1].numpy())}."
        if encoder and steps
        else ""
    )
    _show(
        figures.numbers(
            values[lesson.nodes], lesson.tokens["name"][lesson.nodes], "r: one vector per token" if steps else names, 0
        ),
        f"For {_name(lesson)}, r = {_vector(values[0])}.",
        weights if encoder else "This run has no relation encoder, so it goes no further than the types.",
    )


def attention(run: Run, lesson: Lesson) -> None:
    own = lesson.model.settings.attention
    kinds = _KINDS if own in _KINDS else {**_KINDS, own: "As released"}
    with _controls("Score"):
        kind = controls.segments("show.score", "Score", kinds, own, kinds.__getitem__, **_BARE)
        head = _head(lesson)
    scores = lesson.feature_scores(kind)[head]
    liked = lesson.shown[scores[np.ix_(lesson.shown, lesson.shown)].argmax(1)]
    count, best = len(set(liked.tolist())), int(scores[0].argmax())
    _show(
        figures.favourites(lesson, scores),
        "A dot marks each query's favourite among those drawn:",
        "all agree on one." if count == 1 else f"there are {count}.",
        f"Of all {len(scores)} tokens, {_name(lesson)} scores {_name(lesson, best)} highest, at {scores[0, best]:.2f}.",
        "Only its row is trained in this layer; the veiled ones just show the formula.",
        "" if kind == own else f"The run was trained with {kinds[own]}; this reuses its weights.",
    )


def bias(run: Run, lesson: Lesson) -> None:
    trained = lesson.model.settings.beta
    with _controls("beta"):
        stops = sorted({trained, 0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0})
        beta = controls.slider("show.beta", "beta", stops, trained, **_BARE)
        head = _head(lesson)
    changed = lesson.explanation.what_if(beta=beta)
    _show(
        figures.two_terms(lesson, changed, head),
        f"Trained with beta = {trained:g}. At {beta:g}, {_name(lesson)} is {_chances(lesson, changed)}.",
        "Both terms are centred, and divided by the temperature."
        if lesson.model.network.relation
        else "This run has no relation encoder.",
    )


def readout(run: Run, lesson: Lesson) -> None:
    with _controls("Keep"):
        residual = controls.toggle("show.residual", "Its own token (the residual)", True)
        attended = controls.toggle("show.attended", "What attention brings", True)
    found = lesson.readout(residual, attended)
    _show(
        figures.numbers(found.vectors.to_numpy(), found.vectors.index, "the vector, in the last layer"),
        f"The linear layer turns the last row into the logits {_vector(found.logits)}.",
        f"Calibrated, {_name(lesson)} is {lesson.results.task.in_full(found.logits)}.",
    )


def training(run: Run, lesson: Lesson) -> None:
    results = lesson.results
    if not replays.is_ready(results):
        seconds = run.metrics["seconds_per_epoch"] * run.metrics["best_epoch"]
        asked = seconds < _SECONDS_WITHOUT_ASKING or replays.is_requested(run.folder)
        if asked or st.button(f"Train it again to film it (about {duration(seconds)})", type="primary"):
            replays.request(run.folder)
            _await_replay(run)
        return
    snapshots, note = state.computed(run, "film", lambda: open_snapshots(results)), ""
    if lesson.explanation.index not in snapshots.nodes.index:
        lesson = Lesson(Explanation(results, int(snapshots.nodes.index[0])))
        note = "The node that you chose was not filmed, so this is another."
    attention = snapshots.attention[[0, -1], snapshots.nodes.index.get_loc(lesson.explanation.index)]
    _show(
        state.computed(run, ("animation", lesson.explanation.index), lambda: figures.training(lesson, snapshots)),
        f"The most that {_name(lesson)} gives one token goes from "
        f"{attention[0].max():.0%} to {attention[1].max():.0%}.",
        note
        if snapshots.exact
        else f"{note} This replay rounds differently from the run, so it ends a little elsewhere.",
    )


@st.fragment(run_every=0.3)
def _await_replay(run: Run) -> None:
    workers.ensure("training")
    if not replays.is_requested(run.folder):
        st.rerun()
    st.caption(":material/hourglass_top: Training it again with the same seed, and filming each epoch…")


STEPS = (
    Step(
        "A heterogeneous graph",
        "graph",
        "Nodes and edges come in **types**. The **schema** says which types can meet. Some nodes of one type have "
        "labels, and the task is to label the rest.",
        (r"G = \{V, E, \mathbf{X}, \phi, \psi\}", r"\phi: V \to T_v, \qquad \psi: E \to T_e"),
        "Sect. 3.1",
        "Hide one type. Which could you least afford to lose, if you had to guess the label?",
        "The one whose nodes are shared mostly within a class. Types are not equally telling, so a model must be "
        "able to tell them apart.",
        graph,
    ),
    Step(
        "Sampling a context",
        "context",
        "Attending to the whole graph would cost too much. So each node reads a short sequence, its **context**: "
        "itself, then its neighbours, hop by hop. Relations take turns, so that no common one crowds out the rest.",
        (r"s(v) = [\,v,\ v_1,\ \dots,\ v_{S-1}\,]",),
        "Sect. 4.1",
        "A GNN needs two layers to hear from hop 2. How many does this Transformer need?",
        "One. Every token is one attention step from the target, however many hops away it lies.",
        context,
    ),
    Step(
        "Projecting each type",
        "projection",
        "Each type has features of its own kind, or none. **One linear layer per "
        "type** brings them all into one space, "
        "where they can be added and compared.",
        (r"\mathbf{h}_v = \mathbf{W}_{\phi(v)}\,\mathbf{x}_v + \mathbf{b}_{\phi(v)}",),
        "Eq. 9",
        "What does W learn for a type whose x is one-hot? Could it handle a node that it has never seen?",
        "A free vector for each node, which is an embedding table. A new node has no column in it.",
        projection,
    ),
    Step(
        "The structure encoder",
        "structure",
        "A sequence has no edges. So a token first **averages its neighbours**. A little of that brings like nodes "
        "together; too much makes all alike, which is **over-smoothing**.",
        (
            r"\mathbf{h}_v^{l} = \mathrm{Aggr}\big(\mathbf{h}_v^{l-1}, \{\mathbf{h}_i^{l-1} : i \in N_v\}\big)",
            r"\mathbf{h}_v^{K} = (\hat{\mathbf{A}}^{K}\mathbf{H})[v, :]",
        ),
        "Eq. 10, and Eq. 11, which is drawn here with self-loops",
        "After how many rounds are the classes easiest to part? Why not simply stack more GNN layers to see further?",
        "After a few. Repeated averaging takes every node towards one vector, so depth buys range at the price of "
        "identity. Attention gets the range without that.",
        structure,
    ),
    Step(
        "The relation encoder",
        "relation",
        "A second, tiny network sees **types only**. It starts from each node's one-hot type and spreads it along the "
        "edges, so that r says what kind of place a node is in.",
        (
            r"\mathbf{r}_v^{0} = \mathrm{onehot}(\phi(v))",
            r"\mathbf{r}_v^{t} = \sum_{u \in N_v} w_{\phi(u)}^{t-1}\, f(\mathbf{r}_u^{t-1})",
        ),
        "Eq. 12. Unless relation_residual is off, each step is added to the last",
        "At step 0, all nodes of a type are equal. What can set two of them apart after one step?",
        "Only the mix of types among their neighbours. Features and labels never enter r.",
        relations,
    ),
    Step(
        "Scoring attention",
        "attention",
        "Each **query** scores each token. GAT adds a number for the query to one for the token, so all queries rank "
        "the tokens alike: it is **static**.",
        (
            r"\text{GAT: } \mathrm{LeakyReLU}(\mathbf{a}^\top [\mathbf{W}\mathbf{h}_i \Vert \mathbf{W}\mathbf{h}_j])",
            r"\text{GATv2: } \mathbf{a}^\top \mathrm{LeakyReLU}(\mathbf{W}[\mathbf{h}_i \Vert \mathbf{h}_j])",
            r"\text{Dot: } (\mathbf{W}_Q\mathbf{h}_i)^\top \mathbf{W}_K\mathbf{h}_j \,/ \sqrt{d}",
        ),
        "Eq. 6, 7 and 3",
        "Switch to GAT. Why must all the dots fall in one column, whatever the weights?",
        "LeakyReLU keeps order, so the token with the largest number wins for every query. GATv2 bends before it "
        "sums, so query and token can interact.",
        attention,
    ),
    Step(
        "Adding the relation bias",
        "bias",
        "A second score says how well two **kinds of place** go together, from their r vectors and from b, which is "
        "learned for **the way that a token was reached**. It is added to the first with the weight **beta**.",
        (
            r"\mathbf{q}_i^R = \mathbf{W}_{QR}\,\mathbf{r}_i, \quad \mathbf{k}_j^R = \mathbf{W}_{KR}\,\mathbf{r}_j",
            r"\hat\alpha_{i,j} = \alpha_{i,j} + \beta\,(\mathbf{q}_i^R \cdot \mathbf{k}_j^R + b_j)",
        ),
        "Eq. 13, which has no b",
        "Slide beta to its end. Which tokens lose their attention? Does the order among the direct ingredients change?",
        "All but those with the highest bias are shut out. Tokens with an equal bias keep their proportions, since it "
        "cancels among them in the softmax.",
        bias,
    ),
    Step(
        "From attention to a prediction",
        "readout",
        "What attention gathers is **added** to the node's own token, and normalised. The first token is then "
        "**read out**, and one linear layer scores the classes.",
        (
            r"\mathbf{H}^l = \mathrm{LN}\big(\mathbf{H}^{l-1} + \mathrm{HeteroMSA}(\mathbf{H}^{l-1}, \mathbf{R})\big)",
            r"\tilde{\mathbf{y}}_v = \mathrm{Linear}\big(\mathbf{H}^{L}[0]\big)",
        ),
        "Eq. 8, 5 and 14",
        "Turn each part off in turn. Is an attention map alone enough to explain this prediction?",
        "No. The residual brings the node's own features past attention, and a token can be read closely and say "
        "little. A reason needs both how much a token is read and what it says.",
        readout,
    ),
    Step(
        "Training",
        "training",
        "Everything starts at random. Gradient descent on the training labels moves **all the weights together**: the "
        "classes drift apart, and attention finds what helps.",
        (r"\mathcal{L} = \sum_{v \in V_{tr}} \mathrm{CrossEnt}(\tilde{\mathbf{y}}_v, \mathbf{y}_v)",),
        "Eq. 15",
        "Nobody tells the model where to look. Why does its attention change at all?",
        "The loss's gradient flows through the softmax, so weight moves to the tokens whose values lower the loss.",
        training,
    ),
)
