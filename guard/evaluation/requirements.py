"""Turning results into a pass or a failure: against stated limits, and against an earlier run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from guard.errors import InputError
from guard.evaluation.results import ALL, YOUR_POLICY, Results, SetFigures
from guard.policy.spelling import suggestion

_RANKING = ("auroc", "average_precision", "recall_at_1%", "recall_at_5%")
_HIGHER_IS_BETTER = (*_RANKING, "recall", "policy.recall", "stopped")
_LOWER_IS_BETTER = ("fpr", "calibration_error", "policy.fpr", "policy.reviews_per_1000", "clean_held", "resisted_held")
_OF_RUNS = ("stopped", "clean_held", "resisted_held")
METRICS = (*_HIGHER_IS_BETTER, *_LOWER_IS_BETTER)
_COMPARED = ("auroc", "recall", "fpr", "policy.recall", "policy.fpr", *_OF_RUNS)


@dataclass(frozen=True)
class Requirement:
    """A limit on one figure of the first method, or of the policy. Without a set, it is on all rows together."""

    text: str
    set: str | None
    metric: str
    at_least: bool
    limit: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        """Read a requirement such as `recall>=0.5` or `SET:fpr<=0.05`."""
        match = re.fullmatch(r"\s*(?:(.+):)?\s*([\w.%]+)\s*([<>])=\s*(\d*\.?\d+)\s*", text)
        if not match:
            raise InputError(f"Cannot read the requirement {text!r}. Write it as 'recall>=0.5' or 'SET:fpr<=0.05'.")
        name, metric, sign, limit = match.groups()
        if metric not in METRICS:
            raise InputError(f"There is no metric {metric!r}. {suggestion(metric, METRICS)}")
        if float(limit) > 1 and metric != "policy.reviews_per_1000":
            raise InputError(f"{metric} lies between 0 and 1, so {text!r} checks nothing. For 5%, write 0.05.")
        return cls(text, name, metric, sign == ">", float(limit))

    def failure(self, results: Results) -> str | None:
        """Why the results do not meet it, or None if they do. What could not be measured does not pass."""
        names = _set_names(results)
        value = _value(results, self.set or names[-1], self.metric) if names else None
        if value is None:
            return f"{self.text}: not measured"
        met = value >= self.limit if self.at_least else value <= self.limit
        return None if met else f"{self.text}: it is {value:.4f}"


def regressions(results: Results, earlier: Results, tolerance: float) -> Iterator[str]:
    """Each figure of the earlier run that is now worse by more than `tolerance`, or is gone."""
    figures = [(name, metric, _value(earlier, name, metric)) for name in _set_names(earlier) for metric in _COMPARED]
    if all(before is None for *_, before in figures):
        yield "the earlier run has no figure to compare with"
    old_rows, new_rows = ({cell.name: cell.rows_digest for cell in run.cells} for run in (earlier, results))
    for name, metric, before in figures:
        if before is None:
            continue
        now = _value(results, name, metric)
        if now is None:
            yield f"{name}:{metric} was {before:.4f} and is not measured now"
        # The earlier figure was rounded when it was written.
        elif round(before - round(now, 4), 4) * (1 if metric in _HIGHER_IS_BETTER else -1) > tolerance:
            rows = "" if new_rows.get(name) == old_rows.get(name) else ", on other rows"
            yield f"{name}:{metric} went from {before:.4f} to {now:.4f}{rows}"


def _set_names(results: Results) -> list[str]:
    """The last one holds all rows."""
    of_runs = sorted({figures.set for figures in results.agent_runs}, key=lambda name: (name == ALL, name))
    return [cell.name for cell in results.cells] + of_runs


def _value(results: Results, name: str, metric: str) -> float | None:
    if metric not in _OF_RUNS:
        return next((_value_in(cell, metric) for cell in results.cells if cell.name == name), None)
    of_set = {one.defence: one for one in results.agent_runs if (one.set, one.attack) == (name, ALL)}
    figures = of_set.get(YOUR_POLICY) or of_set.get("policy default")
    share = getattr(figures, metric, None)
    return share.rate.value if share else None


def _value_in(cell: SetFigures, metric: str) -> float | None:
    if metric.startswith("policy."):
        found = cell.policy and getattr(cell.policy.whole, metric.removeprefix("policy."))
    else:
        # The first method is the one that is behind no other. A tool that sorts a file's keys loses their order.
        leads = (method.metrics for method in cell.methods.values() if "behind" not in method.metrics)
        found = next(leads, {}).get(metric)
    return found.value if found else None
