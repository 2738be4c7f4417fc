"""Titles and terms for HGB's DBLP, which names only its authors and venues, from MAGNN's copy of the raw data."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from hinormer.data.graph import Graph


def with_titles_and_terms(graph: Graph, files: Mapping[str, Path]) -> Graph:
    # HGB keeps the papers of labelled authors, in the order of their raw ids.
    written = np.loadtxt(files["paper_author.txt"], np.int64)
    papers = np.unique(written[np.isin(written[:, 1], list(_by_id(files["author_label.txt"]))), 0])
    titles, words = _by_id(files["paper.txt"]), _by_id(files["term.txt"])

    # HGB merged word forms, so terms and raw words are paired, one to one, by how far their papers overlap (Jaccard).
    used = np.loadtxt(files["paper_term.txt"], np.int64)
    used = used[np.isin(used[:, 0], papers)]
    raw = sp.csr_array((np.ones(len(used)), (np.searchsorted(papers, used[:, 0]), used[:, 1])))
    pairs = next(edges.pairs for edges in graph.edge_types if (edges.source, edges.target) == ("term", "paper"))
    merged = sp.csr_array((np.ones(pairs.shape[1]), tuple(pairs)))
    overlap = (merged @ raw).tocoo()
    overlap.data /= merged.sum(1)[overlap.row] + raw.sum(0)[overlap.col] - overlap.data
    matched = min_weight_full_bipartite_matching(overlap.tocsr(), maximize=True)[1]

    names = {
        "paper": [titles[paper].removesuffix(".") for paper in papers.tolist()],
        "term": [words[word] for word in matched.tolist()],
    }
    return replace(graph, node_types=[replace(n, names=names.get(n.name, n.names)) for n in graph.node_types])


def _by_id(path: Path) -> dict[int, str]:
    rows = (line.split("\t") for line in path.read_text(encoding="cp1252").split("\n") if line)
    return {int(row[0]): row[-1].strip() for row in rows}
