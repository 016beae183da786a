"""`DependenceSelector` beside mutual information, mRMR and a random forest.

Each chooses five columns on one half of the rows. Gradient boosting is fitted on those columns and
rows, and scored on the other half: by R², or for classes by accuracy.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn import datasets, ensemble, feature_selection

from fsic_fast.sklearn import DependenceSelector

from .figures import Cell, Figure
from .real_tables import load

K = 5


def friedman(rng: Generator, n: int = 2000) -> tuple[np.ndarray, np.ndarray]:
    """The first five columns matter, 85 are noise, and the last ten nearly copy the fourth."""
    x, y = datasets.make_friedman1(n, 90, noise=1, random_state=int(rng.integers(2**31)))
    return np.hstack([x, x[:, [3]] + 0.02 * rng.standard_normal((n, 10))]), y


def madelon(rng: Generator, n: int = 2000) -> tuple[np.ndarray, np.ndarray]:
    """After Guyon (2003): clusters on the corners of a cube in five columns, each of a random
    class. Fifteen columns are sums of those, and 480 are noise."""
    corners = rng.integers(2, size=(n, 5))
    useful = 2 * corners - 1 + 0.5 * rng.standard_normal((n, 5))
    x = np.hstack([useful, useful @ rng.uniform(-1, 1, (5, 15)), rng.standard_normal((n, 480))])
    return x, rng.permutation(np.arange(32) % 2)[corners @ 2 ** np.arange(5)].astype(str)


def _real(name: str, target: str, rng: Generator) -> tuple[pd.DataFrame, np.ndarray]:
    table = load(name).drop(columns="rownames").dropna(subset=target)
    return table.drop(columns=target), table[target].to_numpy()


def _bundled(read: Callable, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    x, y = read(return_X_y=True)
    return x, y.astype(str)


TABLES = {
    "Friedman, with ten near-copies": partial(friedman, n=4000),
    "Madelon": partial(madelon, n=4000),
    "modeldata/ames": partial(_real, "modeldata/ames", "Sale_Price"),
    "modeldata/mlc_churn": partial(_real, "modeldata/mlc_churn", "churn"),
    "ISLR/College": partial(_real, "ISLR/College", "Outstate"),
    "scikit-learn's breast cancer": partial(_bundled, datasets.load_breast_cancer),
    "scikit-learn's digits": partial(_bundled, datasets.load_digits),
}


def _is_text(y: np.ndarray) -> bool:
    return y.dtype.kind in "OU"


def _as_numbers(x: pd.DataFrame) -> np.ndarray:
    """The peers take no labels or gaps."""
    coded = x.apply(lambda own: own if own.dtype.kind in "fiub" else own.factorize(sort=True)[0])
    return coded.fillna(coded.median()).to_numpy(float)


def _by_information(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    score = feature_selection.mutual_info_regression
    score = feature_selection.mutual_info_classif if _is_text(y) else score
    return np.argsort(-score(x, y, random_state=0))[:K]


def _by_mrmr(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The F statistic over the mean correlation with the chosen columns (Ding and Peng, 2005)."""
    x = x + 1e-9 * np.random.default_rng(0).standard_normal(x.shape)  # No column is then constant.
    score = feature_selection.f_classif if _is_text(y) else feature_selection.f_regression
    relevance, likeness, chosen = score(x, y)[0], np.abs(np.corrcoef(x.T)).clip(1e-3), []
    for _ in range(K):
        scores = relevance / (likeness[chosen].mean(axis=0) if chosen else 1)
        scores[chosen] = -1
        chosen.append(int(scores.argmax()))
    return np.array(chosen)


def _by_forest(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    forest = ensemble.RandomForestClassifier if _is_text(y) else ensemble.RandomForestRegressor
    fitted = forest(max_features="sqrt", random_state=0).fit(x, y)
    return np.argsort(-fitted.feature_importances_)[:K]


PEERS = {"mutual information": _by_information, "mRMR": _by_mrmr, "random forest": _by_forest}


def _measure(method: str, table: str, trials: int, seed: int) -> list[Figure]:
    found = []
    for rng in np.random.default_rng(seed).spawn(trials):
        x, y = TABLES[table](rng)
        coded, (train, test) = (
            _as_numbers(x := pd.DataFrame(x)),
            np.array_split(rng.permutation(len(y)), 2),
        )
        start = time.process_time()
        if method in PEERS:
            chosen = PEERS[method](coded[train], y[train])
        else:
            chosen = DependenceSelector(K).fit(x.iloc[train], y[train]).order_
        seconds, model = time.process_time() - start, ensemble.HistGradientBoostingRegressor
        model = ensemble.HistGradientBoostingClassifier if _is_text(y) else model
        fitted = model(random_state=0).fit(coded[train][:, chosen], y[train])
        found.append((fitted.score(coded[test][:, chosen], y[test]), seconds))
    scores, seconds = np.transpose(found)
    return [Figure("score", np.nan, scores.mean()), Figure("seconds", np.nan, np.median(seconds))]


def _on_noise(trials: int, seed: int) -> list[Figure]:
    tables = (rng.standard_normal((500, 51)) for rng in np.random.default_rng(seed).spawn(trials))
    chosen = [len(DependenceSelector().fit(own[:, 1:], own[:, 0]).order_) > 0 for own in tables]
    return [Figure("chooses any", 0.05, np.mean(chosen), highest=0.06 + 0.44 / trials**0.5)]


def cells() -> Iterator[Cell]:
    for table, draw in TABLES.items():
        n = len(draw(np.random.default_rng(0))[1]) // 2
        for method in ("DependenceSelector", *PEERS):
            yield Cell("selection", method, table, n, 3, partial(_measure, method, table))
    yield Cell("selection, noise", "DependenceSelector", "50 columns", 500, 1000, _on_noise)
