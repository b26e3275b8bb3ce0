"""`plain_json`, for the layers that take requests apart."""

from guard.enforcement.plain_data import plain_json

__all__ = ["plain_json"]
