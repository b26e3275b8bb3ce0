from tests.audit.conftest import guard, ran, reviews, store, url

__all__ = ["guard", "ran", "reviews", "store", "url"]
