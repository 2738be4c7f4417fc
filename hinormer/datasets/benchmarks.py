"""The paper's four benchmarks and the other built-ins: where their files are, and the names and credit they lack."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hinormer.data.graph import Graph
from hinormer.datasets.dblp_names import with_titles_and_terms
from hinormer.datasets.download import RemoteFile, fetch
from hinormer.datasets.hgb import read_hgb
from hinormer.datasets.lastfm import read_lastfm
from hinormer.datasets.progress import Progress

_HOST = "https://raw.githubusercontent.com/"
_PM_HGNN = _HOST + "YJJGo/PM-HGNN/0f9d341e77cbec0cea73a2690b479807292179c5/data/"
_RHGIB = _HOST + "csyifan/RHGIB/82946c35f9840258c96ad74250b6222df52dcdd8/data/"
_MAGNN = _HOST + "cynricfu/MAGNN/b8557f58ae04a7fe3e7a9fde64ea87c81b331efe/data/raw/"
_RACE_DATA = _HOST + "TracingInsights/RaceData/7688b1dc932d89374f8693a78fc9687c813e3e55/data/"
_COPY = "The archive is a third party's copy, from github.com/{}."


@dataclass(frozen=True)
class Benchmark:
    description: str
    credit: str
    files: Sequence[RemoteFile]
    read: Callable[[str, Sequence[Path], Progress], Graph]

    def build(self, name: str, progress: Progress) -> Graph:
        graph = self.read(name, [fetch(file, progress) for file in self.files], progress)
        return replace(graph, description=self.description, credit=self.credit)


def _hgb(
    *type_names: str, add_names: Callable[[Graph, Mapping[str, Path]], Graph] | None = None
) -> Callable[[str, Sequence[Path], Progress], Graph]:
    """A reader for an archive, and then whatever files `add_names` needs."""

    def read(name: str, paths: Sequence[Path], progress: Progress) -> Graph:
        graph = read_hgb(paths[0], progress)
        renamed = dict(zip(graph.type_names, type_names, strict=True))
        ends = [(renamed[edges.source], renamed[edges.target]) for edges in graph.edge_types]
        graph = Graph(
            name,
            [replace(nodes, name=renamed[nodes.name]) for nodes in graph.node_types],
            [replace(e, source=a, name=f"{a}-{b}", target=b) for e, (a, b) in zip(graph.edge_types, ends, strict=True)],
            replace(graph.target, node_type=renamed[graph.target.node_type]),
        )
        return add_names(graph, {path.name: path for path in paths[1:]}) if add_names else graph

    return read


def _with_spaces(graph: Graph, _: Mapping[str, Path]) -> Graph:
    named = [replace(n, names=[name.replace("_", " ").strip() for name in n.names or ()]) for n in graph.node_types]
    return replace(graph, node_types=named)


def _archive(folder: str, name: str, sha256: str) -> RemoteFile:
    return RemoteFile(name, folder + name, sha256)


_DBLP_NAMES = {
    "author_label.txt": "0930fc9116caccc64e6a07a54164dfc9d2e21c9ed6e620f464a2b687b6e88281",
    "paper.txt": "61081bcd7fc02db8cd8544cddd20155d3da6145dc3d07f03b5cecb343328ab27",
    "paper_author.txt": "8d5e93dd298b4ab5ac9e800405599a0ccad250f16028efe78b3e7e1ac16fde74",
    "paper_term.txt": "e8f22b835c51b9cd85f4ee7c8158db06f644dcae95660e9e822f69cd1df0ee18",
    "term.txt": "63f9eb972db4c2cae6a9cd0b746f58e5012db87c72f0a25fd5de1b7d8d8eb2e7",
}
_LASTFM = {
    "user_artist.dat": "4303d1dccfd3b8b03c1e34f99710c4d99539c9fa9b54f654e34299efeefbff16",
    "user_user(original).dat": "eb2f3eb5dbee61161923d0231874cce574c33cea8b9f331d912b1642a1cd29ba",
    "artist_tag.dat": "263e61b0a2a5c06c3994540a2cb732dd2c9d8fafcbe44e7a51a6f18e59f618de",
    "train_val_test_idx.npz": "56ae99fd491bbf4089413c4fa4f0f789fe91240a8bac452982d37833a2a21286",
}
_F1 = {
    "circuits.csv": "8a2ac67a0946ac238ddeaa4a212a1f3969f0108527b0213e7a38b3a5c3cba6eb",
    "constructor_results.csv": "6b66c2043114549217254593d149dcbd34054d21cabc19c5ab5aa858c90c7935",
    "constructor_standings.csv": "bc571c293b4b7e76e2048ff481eaacd0169e7b489c98833c2d831d22569eb3f7",
    "constructors.csv": "ae423f6f2d6cd74d5cd594eac0bdec7e1e9be2cda3097eb69f870294a225618c",
    "driver_standings.csv": "14d626a932047b451934de57213e51c3187d942cf25a4ee00da924bb9b74fcf6",
    "drivers.csv": "843a4a0557a70950603f03583508adc32093d0793fdf4fbc4733745d13fdd6b2",
    "pit_stops.csv": "3722760928966f855f35bed396058cdf528180f1b3935dfe16038028e1788d94",
    "qualifying.csv": "e39b6dbeb126f7f90cb6b1b9213e48afcc64c21135050edd1d06a94711024ed2",
    "races.csv": "cd6b704a4c52d5712095fb830082ea010d00ce51ed68c96f5ce9ef164de9de0b",
    "results.csv": "c4bb2f009229f3502728fb7ca9803ef84b2561bdab20ea8b88b81b8ee3c3cf6a",
    "seasons.csv": "940b30eb36e5e1ccd4ec42694f503e6a8efa33b80df3f9e036d7744b23722acf",
    "sprint_results.csv": "d1aaf61c6ba92a3244f98eb7498e0f4a91b8f47a2b65ac7c1054c8cc5f6b726e",
    "status.csv": "c36b1287f2421a288c38b0ce875d6ed04ff26bbda3e06db3d99e12197ea894aa",
}


def _database(name: str, source: Any) -> Graph:
    from hinormer.datasets.tables.build import build
    from hinormer.datasets.tables.propose import propose
    from hinormer.datasets.tables.sources.reading import read_any

    return build(name, tables := read_any(source), propose(tables, "")).graph


def _shop(name: str, paths: Sequence[Path], progress: Progress) -> Graph:
    from hinormer.datasets.shop import shop_tables

    return replace(_database(name, shop_tables()), synthetic=True)


BENCHMARKS = {
    "dblp": Benchmark(
        "Computer scientists, their papers, terms and venues. Predict each author's research area.",
        "From HGB (Lv et al., 2021). The labels are by Ji et al. (2010) and Gao et al. (2009), for academic and "
        "educational use only. Titles and terms are from MAGNN (Fu et al., 2020). " + _COPY.format("YJJGo/PM-HGNN"),
        (
            _archive(_PM_HGNN, "DBLP.zip", "1e0640d29b0d1e413b606cee6cb39d4c4f156967c8a4d51adaac6ff71efebf8f"),
            *(RemoteFile(f"dblp-names/{name}", f"{_MAGNN}DBLP/{name}", sha256) for name, sha256 in _DBLP_NAMES.items()),
        ),
        _hgb("author", "paper", "term", "venue", add_names=with_titles_and_terms),
    ),
    "imdb": Benchmark(
        "Movies, their directors, actors and plot keywords. Predict each movie's genres; it can have several.",
        "From HGB (Lv et al., 2021). " + _COPY.format("YJJGo/PM-HGNN"),
        (_archive(_PM_HGNN, "IMDB.zip", "87805e2ea25debfbbea932578a354312938d12192926d6de6e292741744bcbe7"),),
        _hgb("movie", "director", "actor", "keyword", add_names=_with_spaces),
    ),
    "freebase": Benchmark(
        "Movies, their actors, directors and writers, without names or features. Predict each movie's class.",
        "The Freebase subset of HeCo (Wang et al., 2021). " + _COPY.format("csyifan/RHGIB"),
        (_archive(_RHGIB, "Freebase.zip", "31131ddcb8c7b11160c36db54b2f19d6bc65320751842a9edad83d30f43da4b6"),),
        _hgb("movie", "actor", "director", "writer"),
    ),
    "aminer": Benchmark(
        "Papers, their authors and references, without names or features. Predict each paper's class.",
        "The AMiner subset of HeCo (Wang et al., 2021). " + _COPY.format("YJJGo/PM-HGNN"),
        (_archive(_PM_HGNN, "AMiner.zip", "a83a505da05bb31af60dcda13a0d5c9a4092d85be8860a5f41e23a0b738398d4"),),
        _hgb("paper", "author", "reference"),
    ),
    "lastfm": Benchmark(
        "Listeners, their friends, artists and tags, without names or labels. Predict whom each user listens to.",
        "From Last.fm, by way of HetRec 2011 (Cantador et al.), for non-commercial use. The files and the split are "
        "from MAGNN (Fu et al., 2020).",
        [RemoteFile(f"lastfm/{name}", f"{_MAGNN}LastFM/{name}", sha256) for name, sha256 in _LASTFM.items()],
        lambda name, paths, _: read_lastfm(name, paths),
    ),
    "shop": Benchmark(
        "An invented shop: two years of customers, orders and tickets. Forecast who will leave, or what they spend.",
        "Generated by hinormer. It needs no download.",
        [],
        _shop,
    ),
    "f1": Benchmark(
        "Formula 1 since 1950: drivers, teams, races and results, in 13 tables. Forecast what a driver does next.",
        "From the Ergast database, by way of github.com/TracingInsights/RaceData, which says that it is CC0.",
        [RemoteFile(f"f1/{name}", _RACE_DATA + name, sha256) for name, sha256 in _F1.items()],
        lambda name, paths, _: _database(name, list(paths)),
    ),
}
