import pytest

from guard.enforcement.enforcer import Enforcer
from guard.policy import Policy
from tests.audit.conftest import url  # noqa: F401
from tests.server.review_site import Site


@pytest.fixture
def site(url):  # noqa: F811
    """The page over an empty store of each kind at hand, under the default policy."""
    enforcer = Enforcer(Policy.load(), url)
    with enforcer.store:
        yield Site(enforcer, url)


@pytest.fixture
def store(site):
    return site.enforcer.store
