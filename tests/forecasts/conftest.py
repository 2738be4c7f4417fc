import warnings

import pytest

import hinormer as hn

QUICK = {"epochs": 3, "steps": 40, "hidden_dim": 16, "members": 1, "device": "cpu", "progress": False}


@pytest.fixture(autouse=True)
def quiet():
    with warnings.catch_warnings(action="ignore", category=hn.ImportNotice):
        yield


@pytest.fixture(scope="session")
def tables():
    return hn.shop_tables(400)


@pytest.fixture(scope="session")
def imported():
    def of(tables, **options):
        with warnings.catch_warnings(action="ignore", category=hn.ImportNotice):
            return hn.from_tables(tables, label="", **options)

    return of


@pytest.fixture(scope="session")
def shop(tables, imported):
    return imported(tables)


@pytest.fixture(scope="session")
def leaving(shop):
    return hn.api.ask(shop, "customer_id", days=30, measure="none").graph


@pytest.fixture(scope="session")
def fit():
    def train(graph, model="hinormer", **settings):
        return hn.train(graph, model, **(QUICK if model == "hinormer" else {"trees": 40, "progress": False}) | settings)

    return train


@pytest.fixture(scope="session")
def leaving_run(leaving, fit):
    return fit(leaving, epochs=5, steps=60)


@pytest.fixture(scope="session")
def spend_run(shop, fit):
    asked = {"days": 30, "measure": "sum", "table": "order_lines", "column": "quantity*price"}
    return fit(hn.api.ask(shop, "customer_id", **asked).graph, members=2)


@pytest.fixture(scope="session")
def trees_run(leaving, fit):
    return fit(leaving, "trees")
