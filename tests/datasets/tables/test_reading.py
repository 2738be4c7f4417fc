"""A file, as people really save it, gives the clean file's graph or a message that names the cause."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from hinormer.datasets.tables import values
from hinormer.datasets.tables.sources import archives, reading
from hinormer.errors import DataError


def read(name, content):
    return reading.read_uploads([(name, content)])


def csv(table, **options):
    return table.to_csv(index=False, **options)


def respelled(table, **columns):
    return csv(table.assign(**{name: table[name].map(change) for name, change in columns.items()}))


def saved(write):
    content = io.BytesIO()
    write(content)
    return content.getvalue()


def zipped(members):
    def write(content):
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in members.items():
                archive.writestr(name, text)

    return saved(write)


def workbook(table):
    def write(content):
        with pd.ExcelWriter(content, engine="xlsxwriter") as book:
            pd.DataFrame({"Notes": ["Exported in May", "Ask Ann"]}).to_excel(book, sheet_name="About", index=False)
            table.to_excel(book, sheet_name="Sheet1", index=False, startrow=2, startcol=1)
            book.sheets["Sheet1"].write(0, 0, "All our films")

    return saved(write)


DATES = "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %B %Y", "%b %d, %Y", "%Y/%m/%d", "%d-%b-%y", "%Y-%m-%dT00:00:00Z"
VARIANTS = {
    "semicolons and decimal commas": lambda t: csv(t, sep=";", decimal=","),
    "tabs": lambda t: csv(t, sep="\t"),
    "BOM": lambda t: csv(t).encode("utf-8-sig"),
    "UTF-16": lambda t: csv(t, sep="\t").encode("utf-16"),
    "cp1252": lambda t: csv(t).encode("cp1252"),
    "CRLF": lambda t: csv(t, lineterminator="\r\n"),
    "blank rows": lambda t: "\n" + csv(t).replace("\n", "\n\n,,,\n"),
    "title": lambda t: "Films, all of them\nExported:,2024-05-01\n\n" + csv(t),
    "Excel's hint": lambda t: "sep=;\n" + csv(t, sep=";"),
    "units and a total": lambda t: csv(t).replace("\n", "\n,,,,EUR,people,,,\n", 1) + "Total,,,,5,7,,,\n",
    "header twice": lambda t: csv(t[:30]) + csv(t[30:]),
    "stray spaces": lambda t: respelled(
        t, director=" {}\u00a0".format, genre="{} ".format, tags=lambda x: x.replace("|", " | ")
    ),
    "header case": lambda t: csv(t.rename(columns=lambda name: f" {name.replace('_', ' ').upper()} ")),
    "a label's case": lambda t: csv(t.assign(genre=t["genre"].where(t.index % 9 > 0, t["genre"].str.upper()))),
    "thousands and currency": lambda t: respelled(t, price="${:,.2f}".format, votes="{:,}".format),
    "continental thousands": lambda t: respelled(t, price=lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,"))),
    "index column": lambda t: t.to_csv(),
    "lists in brackets": lambda t: respelled(t, tags=lambda x: str(x.split("|"))),
    **{f"dates as {layout}": lambda t, layout=layout: csv(t, date_format=layout) for layout in DATES},
    "mixed dates": lambda t: csv(
        t.assign(released=[d.strftime(DATES[3 + n % 5]) for n, d in enumerate(t["released"])])
    ),
    "serial dates": lambda t: respelled(t, released=lambda day: (day - pd.Timestamp("1899-12-30")).days),
    "compact dates": lambda t: csv(t, date_format="%Y%m%d"),
    "films.xlsx": workbook,
    "films.parquet": lambda t: t.assign(tags=t["tags"].str.split("|")).to_parquet(),
    "films.zip": lambda t: zipped({"../../up/films.csv": csv(t), "__MACOSX/._films.csv": "\0", "README.txt": "Hi"}),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_it_gives_the_clean_files_graph(films, built, contents, variant, tmp_path):
    name = variant if variant.startswith("films.") else "other.csv"
    assert contents(built(VARIANTS[variant](films), name=name).graph) == contents(built(csv(films)).graph)
    assert {path.name for path in tmp_path.rglob("*")} == {name, "films.csv"}


def test_a_data_frame_gives_it_too(films, built, contents):
    assert contents(built(films.set_index("film_id")).graph) == contents(built(csv(films)).graph)


def reader(cells, role, semicolons=False, **options):
    separator = ";" if semicolons else "\t"
    (table,) = read("t.csv", f"x{separator}y\n".encode() + "".join(f"{c}{separator}a\n" for c in cells).encode())
    return values.Reader(table, {"x": role}, options.get("decimal"), options.get("dates"))


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=6), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_in_any_convention(cents, marks):
    cells = [f"{each / 100:,.2f}".translate(str.maketrans(",.", marks)) for each in cents]
    assert reader(cells, "number").numbers("x") == pytest.approx(np.array(cents) / 100)


@given(
    st.lists(st.dates(pd.Timestamp("1970").date(), pd.Timestamp("2060").date()), min_size=1, max_size=5),
    st.sampled_from(DATES),
)
def test_dates_are_right_or_refused(dates, layout):
    try:
        found = reader([date.strftime(layout) for date in dates], "date").seconds("x")
    except DataError as error:
        found = str(error)
        assert layout in DATES[:2]
        assert max(date.day for date in dates) <= 12
    else:
        assert found.tolist() == [pd.Timestamp(date).timestamp() for date in dates]


@given(st.lists(st.text("aé€ñ$,;|“ß\"'", min_size=1, max_size=5).map("x{}".format), min_size=2, max_size=6), st.data())
def test_text_survives_any_encoding_and_separator(cells, data):
    separator, encoding = (
        data.draw(st.sampled_from(",;\t")),
        data.draw(st.sampled_from(["utf-8", "utf-16", "utf-8-sig"])),
    )
    content = csv(pd.DataFrame({"id": range(len(cells)), "a": cells, "b": "z"}), sep=separator).encode(encoding)
    assert read("t.csv", content)[0].cells["a"].tolist() == cells


def test_what_is_ambiguous_is_refused_until_the_user_says():
    with pytest.raises(DataError, match=r"rows 2, 3 \('1,234'\).*thousands or decimals"):
        reader(["1,234", "5,678"], "number").numbers("x")
    with pytest.raises(DataError, match="thousands or decimals"):
        reader(["1.234", "7"], "number", semicolons=True).numbers("x")
    with pytest.raises(DataError, match=r"row 4 .*mixes decimal"):
        reader(["1.5", "2.5", "3,5"], "number").numbers("x")
    with pytest.raises(DataError, match=r"'01/02/2024'.*day or the month first"):
        reader(["01/02/2024", "03/04/2024"], "date").seconds("x")
    with pytest.raises(DataError, match="mixes day-first and month-first"):
        reader(["13/02/2024", "02/13/2024"], "date").seconds("x")
    assert reader(["1,234", "(5)", "10%"], "number", decimal=",").numbers("x").tolist() == [1.234, -5, 0.1]
    assert reader(["01/02/2024"], "date", dates="month-first").seconds("x")[0] == pd.Timestamp("2024-01-02").timestamp()


def far_corner(content):
    with xlsxwriter.Workbook(content) as book:
        book.add_worksheet().write(1_048_575, 16_383, "x")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b"\n ,\n", "is empty"),
        ("t.csv", b"a,b\n", "no rows"),
        ("t.csv", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "may be a picture"),
        ("t.csv", b"1,2\n3,4\n", "numbers only"),
        ("t.csv", b"a,A\n1,2\n", "two columns called 'a'"),
        ("t.csv", b"a,b\n1,x\n2,y\n3,Smith, John\n", r"row 4 \('John'\): column 3 has no name"),
        ("t.csv", b'a,b\n1,"x\n2,y\n', "must be in quotes"),
        ("t.csv", (",".join(f"c{n}" for n in range(2001)) + "\n").encode() * 2, "limit is 2,000"),
        ("t.xlsx", b"not a workbook", "not a workbook"),
        ("t.xlsx", saved(far_corner), "limit"),
        ("t.parquet", b"PAR1", "not a whole Parquet"),
        ("t.zip", zipped({"a.png": "x"}), "holds 0 tables"),
        ("t.zip", zipped({"a.csv": "a,b\n1,2"})[:-9], "cut short"),
        ("t.pdf", b"%PDF", "no table that can be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_message_that_names_the_cause(name, content, message):
    with pytest.raises(DataError, match=message):
        read(name, content)


def test_sizes_are_refused_before_anything_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    monkeypatch.setattr(zipfile.ZipFile, "read", lambda *_: pytest.fail("unpacked"))
    with pytest.raises(DataError, match="unpacks to more than"):
        read("t.zip", zipped({"a.csv": "0" * 2000}))
    monkeypatch.setattr(archives, "MAX_FILE_BYTES", 3)
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    with pytest.raises(DataError, match="larger than the limit"):
        reading.read_any(tmp_path / "t.csv")
