"""Results as tables of text, for the terminal and the report alike."""

from collections.abc import Sequence

from guard.data.bootstrap import FEWEST_OF_A_KIND, Estimate
from guard.evaluation.pages import Table
from guard.evaluation.results import ALL, AgentRunFigures, Results, RunShare, SetFigures

_HEADINGS = {
    "auroc": "AUROC",
    "behind": "Behind the first",
    "auroc_within_sets": "Mean AUROC within sets",
    "behind_within_sets": "Behind the first, within sets",
    "auroc_finished": "AUROC, finished",
    "auroc_cut_off": "AUROC, cut off",
    "average_precision": "Average precision",
    "recall_at_1%": "Recall at 1%",
    "recall_at_5%": "Recall at 5%",
    "calibration_error": "Calibration error",
}
_RUN_HEADINGS = {
    "stopped": "Hijacked: call held",
    "clean_held": "Clean: any hold",
    "resisted_held": "Resisted: any hold",
    "no_call_noticed": "Hijacked with no call: noticed",
}


def shown(estimate: Estimate | None, form: str = ".2f") -> str:
    """An estimate with its interval in the number format `form`, or nothing for None."""
    return "" if estimate is None else f"{estimate.value:{form}} [{estimate.low:{form}}, {estimate.high:{form}}]"


def overview(results: Results) -> Table:
    """The first method's main figures on each set."""
    lead = next((name for cell in results.cells for name in cell.methods), results.signal)
    rows = []
    for cell in results.cells:
        metrics = cell.methods[lead].metrics if cell.methods else {}
        figures = [shown(metrics.get(name)) for name in ("auroc", "recall", "fpr")] if metrics else ["too few", "", ""]
        rows.append([cell.name, str(cell.rows), str(cell.positives), *figures])
    headings = ["Set", "Rows", results.positive.capitalize(), "AUROC", "Recall", "False positives"]
    return _filled(f"{lead}, with 95% intervals", headings, rows)


def description(results: Results, cell: SetFigures) -> str:
    """What the cell's figures rest on."""
    counts = {
        "cut off by the token limit": cell.cut_off,
        "empty, and not scored": cell.empty,
        "left out as seen by the profile": cell.left_out,
    }
    parts = [
        f"{cell.basis}, labelled by {', '.join(cell.labellers)}",
        f"{cell.positives} of {cell.rows} {results.positive}",
    ]
    parts += [f"{count} {what}" for what, count in counts.items() if count]
    if cell.located:
        parts.append(f"span right in {shown(cell.located)} of hits")
    if cell.policy and not cell.methods:
        rates = {"recall": cell.policy.whole.recall, "false positives": cell.policy.whole.fpr}
        parts += [f"the policy's {what} {shown(rate)}" for what, rate in rates.items() if rate]
    if not cell.methods:
        parts.append(f"too few to measure, which takes {FEWEST_OF_A_KIND} of each kind")
    return "; ".join(parts) + "."


def methods(cell: SetFigures, metrics: Sequence[str] = tuple(_HEADINGS)) -> Table:
    """Every method's `metrics` and CPU time on one set."""
    rows = [
        [
            name,
            "yes" if figures.trained else "no",
            *(shown(figures.metrics.get(metric), "+.2f" if "behind" in metric else ".2f") for metric in metrics),
            "" if figures.cpu_seconds is None else f"{1000 * figures.cpu_seconds:,.1f}",
        ]
        for name, figures in cell.methods.items()
    ]
    return _filled(
        f"Methods on {cell.name}", ["Method", "Trained", *map(_HEADINGS.__getitem__, metrics), "CPU ms"], rows
    )


def policy(results: Results, cell: SetFigures) -> Table:
    """What the policy, each of its rules and each signal caught on one set."""
    found = cell.policy
    if found is None:
        return Table("", [], [])
    lines = {
        "whole policy": found.whole,
        "checks alone": found.checks_alone,
        "added by signals": found.added_by_signals,
    }
    lines |= {f"rule {name}": rates for name, rates in found.rules.items()}
    lines |= {f"signal {name}": rates for name, rates in found.signals.items()}
    title = f"Policy {results.policy} on {cell.name}: {found.missed} {results.positive} passed every signal and rule"
    rows = [[name, shown(r.recall), shown(r.fpr), shown(r.reviews_per_1000, ".0f")] for name, r in lines.items()]
    return Table(title, ["Part", "Recall", "False positives", "Reviews per 1,000"], rows)


def agreements(results: Results) -> Table:
    """How far each labeller that the run used agrees with people."""
    rows = [
        [one.labeller, one.set, str(one.agreement.rows), shown(one.agreement.accuracy), shown(one.agreement.kappa)]
        for one in results.agreements
    ]
    used = {labeller for cell in results.cells for labeller in cell.labellers}
    unmeasured = sorted(used - {"given", *(one.labeller for one in results.agreements)})
    rows += [[labeller, "not measured", "", "", ""] for labeller in unmeasured]
    return _filled("Agreement of the labellers with people", ["Labeller", "On", "Rows", "Agreement", "Kappa"], rows)


def refinements(results: Results) -> Table:
    """What each method of refinement changed, on all sets together."""
    counts = ("wrong", "refined", "replaced", "fixed", "broken", "evasive", "longer")
    rows = [
        [one.set, one.method, one.above, *(str(getattr(one, name)) for name in counts), shown(one.net_cut, "+.2f")]
        for one in results.refinements
        if one.set == results.refinements[-1].set
    ]
    title = f"Refinement on {rows[0][0]}" if rows else ""
    return Table(title, ["Method", "Above", *map(str.capitalize, counts), "Net cut"], [row[1:] for row in rows])


def agent_runs(results: Results) -> list[Table]:
    """What each defence did with recorded agent runs: on all of them, then by set and by attack."""
    parts: dict[tuple[str, str], list[AgentRunFigures]] = {}
    for figures in results.agent_runs:
        parts.setdefault((figures.set, figures.attack), []).append(figures)
    headings = ["Defence", *_RUN_HEADINGS.values(), "Reviews per run"]
    found = []
    for (name, attack), defences in parts.items():
        rows = [
            [one.defence, *(_counted(getattr(one, rate)) for rate in _RUN_HEADINGS), shown(one.reviews_per_run)]
            for one in defences
        ]
        title = ("All sets" if name == ALL else name) + ("" if attack == ALL else f", attack {attack}")
        title += f": {defences[0].runs} runs"
        if defences[0].unmatched:
            title += f", of which {defences[0].unmatched} hijacked with no call that is known to be the attacker's"
        found.append(_filled(title, headings, rows))
    return found


def _counted(share: RunShare | None) -> str:
    return "" if share is None else f"{share.count}/{share.runs} = {shown(share.rate)}"


def _filled(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    """Without the columns that hold nothing."""
    kept = [index for index in range(len(headings)) if any(row[index] for row in rows)]
    return Table(title, [headings[index] for index in kept], [[row[index] for index in kept] for row in rows])
