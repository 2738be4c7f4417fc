"""Vectors as points in 2D or 3D: PCA, UMAP, t-SNE or the Poincaré disc. Seeded, and kept with the run."""

import hashlib
import warnings
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from hinormer.errors import DataError, SettingsError, unknown
from hinormer.workspace import files
from hinormer.workspace.runs import RunFolder

METHODS = ("umap", "tsne", "pca", "disc")
_MOST_KEPT = 40
FEWEST_POINTS = 10
"""With fewer distinct points, UMAP and t-SNE fail or mean nothing, and PCA stands in."""


@dataclass(frozen=True)
class Layout:
    method: str = "umap"
    dimensions: int = 2
    neighbours: int = 15
    """UMAP's `n_neighbors`, or t-SNE's perplexity."""
    min_distance: float = 0.1
    """UMAP only."""

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise SettingsError(unknown("layout", self.method, METHODS))
        if self.dimensions not in (2, 3) or not 2 <= self.neighbours <= 200 or not 0 <= self.min_distance <= 1:
            raise SettingsError("A layout takes 2 or 3 dimensions, 2 to 200 neighbours and a min_distance of 0 to 1.")

    def file(self, run: RunFolder, vectors: np.ndarray) -> Path:
        digest = hashlib.sha256(repr(astuple(self)).encode() + vectors.tobytes()).hexdigest()[:20]
        return run.path / f"layout-{digest}.safetensors"

    def stored(self, run: RunFolder, vectors: np.ndarray) -> np.ndarray | None:
        """The points, if they are there or cost nothing."""
        if self.method in _INSTANT:
            return _INSTANT[self.method](vectors, self.dimensions)
        with suppress(DataError):
            return files.read_arrays(self.file(run, vectors))["points"]
        return None

    def points(self, run: RunFolder, vectors: np.ndarray) -> np.ndarray:
        """[vectors, dimensions], computed here and now unless stored."""
        points = self.stored(run, vectors)
        if points is None:
            points = self.compute(vectors)
            files.write_arrays(self.file(run, vectors), {"points": points})
            for old in sorted(run.path.glob("layout-*"), key=lambda path: -path.stat().st_mtime_ns)[_MOST_KEPT:]:
                old.unlink(missing_ok=True)
        return points

    def compute(self, vectors: np.ndarray) -> np.ndarray:
        if self.method in _INSTANT:
            return _INSTANT[self.method](vectors, self.dimensions)
        # Equal vectors, which featureless nodes often have, would otherwise be scattered at random.
        distinct, which = np.unique(vectors, axis=0, return_inverse=True)
        if len(distinct) < FEWEST_POINTS:
            return pca(vectors, self.dimensions)
        start, neighbours = pca(distinct, self.dimensions), min(self.neighbours, len(distinct) - 1)
        if self.method == "tsne":
            from sklearn.manifold import TSNE

            start *= 1e-4 / start[:, 0].std()
            return TSNE(self.dimensions, perplexity=neighbours, init=start, max_iter=500, random_state=0).fit_transform(
                distinct
            )[which]

        from sklearn.neighbors import NearestNeighbors
        from threadpoolctl import threadpool_limits

        distances, indices = NearestNeighbors(n_neighbors=neighbours).fit(distinct).kneighbors(distinct)
        # UMAP warns about TensorFlow and `transform`, neither of which is used. It also changes OpenMP's number of
        # threads, which PyTorch shares and later results depend on: `threadpool_limits` puts that back.
        with warnings.catch_warnings(action="ignore"), threadpool_limits():
            from umap import UMAP

            umap = UMAP(
                n_neighbors=neighbours,
                n_components=self.dimensions,
                min_dist=self.min_distance,
                n_epochs=200,
                init=start,
                precomputed_knn=(indices, distances.astype(np.float32)),
                compatibility_layout=True,  # compiles in a seventh of the time
                random_state=0,
            )
            return umap.fit_transform(distinct)[which]


def pca(vectors: np.ndarray, dimensions: int) -> np.ndarray:
    """[vectors, dimensions], with zeros for the axes that too few or too narrow vectors lack."""
    from sklearn.decomposition import PCA

    count = min(dimensions, *vectors.shape)
    with np.errstate(divide="ignore", invalid="ignore"):  # equal vectors have no variance to share out
        # Centred here, since this solver would lose a small spread around a large mean in float32.
        points = PCA(count, svd_solver="covariance_eigh").fit_transform(vectors - vectors.mean(0))
    return np.pad(points, ((0, 0), (0, dimensions - count)))


def disc(vectors: np.ndarray, dimensions: int) -> np.ndarray:
    """Points of the Poincaré ball, in fewer dimensions. Each keeps its radius, and PCA gives its direction."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if lengths.max() > 1:
        raise SettingsError("Only embeddings in the Poincaré ball, such as hhne's, can be drawn in its disc.")
    if vectors.shape[1] == dimensions:
        return vectors
    directions = pca(vectors / np.maximum(lengths, 1e-12), dimensions)
    return directions * lengths / np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-12)


_INSTANT = {"pca": pca, "disc": disc}
