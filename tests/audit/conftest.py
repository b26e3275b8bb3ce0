import os
import secrets

import pytest
from sqlalchemy import create_engine

from guard.audit.addresses import resolve
from guard.audit.reviews import Reviews
from guard.audit.store import Store
from guard.enforcement.enforcer import Enforcer
from tests.audit.records import TOOLS, policy

POSTGRES = os.environ.get("GUARD_TEST_POSTGRES")


@pytest.fixture(params=["sqlite", "postgresql"] if POSTGRES else ["sqlite"])
def url(request, tmp_path):
    """An empty store of each kind at hand. `.ci/postgres` provides the server."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/audit.db"
    schema = f"test_{secrets.token_hex(8)}"
    engine = create_engine(resolve(POSTGRES))
    with engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
    engine.dispose()
    return f"{POSTGRES}?options=-csearch_path%3D{schema}"


@pytest.fixture
def store(url):
    with Store(url) as store:
        yield store


@pytest.fixture
def reviews(store):
    return Reviews(store)


@pytest.fixture
def ran():
    """The calls that really ran."""
    return []


@pytest.fixture
def guard(store, ran):
    """An enforcer with the test policy and its four tools."""
    enforcer = Enforcer(policy(), store)

    def add(name):
        def tool(**arguments):
            ran.append((name, arguments))
            return "done"

        tool.__name__ = name
        enforcer.tool(tool)

    for tool in TOOLS:
        add(tool.name)
    return enforcer
