import io
import zipfile
from dataclasses import replace

import pytest

import hinormer as hn
from hinormer.experiments.published import published
from hinormer.experiments.recipes import RECIPES
from hinormer.experiments.reproduce import plan_reproduction


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("name", RECIPES)
def test_every_table_has_distinct_rows_for_either_preset(small, name, preset):
    points = plan_reproduction(name, [(small, None)], preset).points
    assert len({point.labels["row"] for point in points}) == len(points)
    # Figure 4's four curves meet at the preset.
    assert len({point.spec.design for point in points}) == len(points) - 3 * (name == "sensitivity")


def test_each_row_of_the_ablation_lacks_what_it_says(experiments):
    ablation = experiments["ablation"]
    parts = {}
    for number, point in enumerate(ablation.plan.points):
        model = ablation.runs(number)[0].results.model.network
        has = (
            model.structure.paths,
            model.relation,
            model.structure.labels,
            [*model.layers[0].feed_forward.parameters()],
        )
        parts[point.labels["row"]] = "".join(letter for letter, part in zip("SRLF", has, strict=True) if part)
    assert parts == {
        "HINormer": "SRL",
        "no neighbours' labels": "SR",
        "no structure encoder": "RL",
        "no relation encoder": "SL",
        "neither encoder": "L",
        "vanilla Transformer": "F",
    }
    assert "published" not in ablation.report()
    assert any("not in its text" in note for note in ablation.notes())


def test_ours_and_the_published_figures_stay_apart(home, small, quick, tmp_path):
    """The graph only borrows DBLP's name, so that there is something published to show."""
    table = hn.reproduce("Table 4", [replace(small, name="dblp")], repeat=1, models=["hinormer"], **quick)
    row = table.report().set_index("row").loc["HINormer-GAT"]
    assert row["published"] == "94.54 ± 0.20 / 94.05 ± 0.21"
    assert row["ours"].startswith(f"{100 * table.runs(0)[0].metrics['test']['micro_f1']:.2f} / ")
    table.save(tmp_path / "table.md")
    written = (tmp_path / "table.md").read_text(encoding="utf-8")
    assert "| published: HINormer-GAT | 94.54" in written
    assert "published: HINormer-Released" not in written
    assert "another split" in written
    assert (published("table2", "gtn", "aminer"), published("table2", "gtn", "demo")) == ("out of memory", "")


def test_the_submission_holds_a_file_for_each_seed(home, small, quick, tmp_path):
    made = hn.reproduce("hgb", [replace(small, name="imdb")], **quick)
    archive = zipfile.ZipFile(io.BytesIO(made.submission()))
    assert archive.namelist() == [f"IMDB_{number}.txt" for number in range(1, 6)]
    made.runs()[2].save_predictions(tmp_path / "third.txt")
    assert archive.read("IMDB_3.txt") == (tmp_path / "third.txt").read_bytes()

    timing = hn.reproduce("timing", [small], models=["hinormer"], progress=False).report()
    assert float(timing["epoch, s"][0]) > 0 < float(timing["inference, s"][0])
