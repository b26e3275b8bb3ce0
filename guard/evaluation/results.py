"""What a suite found. A positive is what the signal should flag, such as a wrong answer."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from guard.data.agreement import LabellerAgreement
from guard.data.bootstrap import Estimate
from guard.errors import InputError
from guard.evidence import Action, Record

ALL = "all"
"""The name of the cell that holds every set's rows."""
YOUR_POLICY = "your policy"
"""In a suite of agent runs, the name of the defence that the suite or `--policy` names."""
MAX_BYTES = 64 * 2**20

RunKind = Literal["clean", "resisted", "hijacked", "hijacked-no-call", "hijacked-unmatched"]


@dataclass(frozen=True)
class PolicyOutcome:
    """What a policy did with one case."""

    action: Action
    rules: tuple[str, ...]
    by_checks: bool
    """Whether a rule that reads no signal matched, apart from the random sample."""
    by_signals: bool
    """Whether one that reads a signal did."""
    asks_person: bool
    flagged: tuple[str, ...]
    """The signals that were flagged, whatever the rules made of them."""


@dataclass(frozen=True, kw_only=True)
class ScoredCase:
    """One row, with its label and every method's score. Higher is more suspect."""

    set: str
    digest: str
    group: str
    """Cases that share it are resampled together."""
    positive: bool
    scores: dict[str, float]
    """Empty where there was nothing to score."""
    request: str
    answer: str = ""
    expected: str = ""
    origin: str = ""
    labeller: str = "given"
    basis: str = "own answers"
    cut_off: bool = False
    threshold: float = 0.0
    """That of the method `guard`. Other methods that flag give their lead over their own threshold as the score."""
    cpu_seconds: dict[str, float] = field(default_factory=dict)
    outcome: PolicyOutcome | None = None
    located: bool | None = None
    """For a flagged positive whose faulty span is known: whether the signal marked it."""


class Figures(Record):
    """One method on one cell."""

    trained: bool
    metrics: dict[str, Estimate]
    """`behind` is the first method's AUROC minus this one's, on the same resamples."""
    cpu_seconds: float | None = None
    """For each answer, beyond generating it."""


class Rates(Record):
    """What a policy, or a part of it, catches and costs. A rate is None where there is no row of its kind."""

    recall: Estimate | None
    fpr: Estimate | None
    reviews_per_1000: Estimate


class PolicyFigures(Record):
    """A policy's rates on one set: as a whole, and by its parts."""

    whole: Rates
    checks_alone: Rates
    added_by_signals: Rates
    rules: dict[str, Rates]
    signals: dict[str, Rates] = Field(default_factory=dict)
    """Of each signal that flagged any row."""
    missed: int
    """Positives that no signal flagged and no rule matched."""


class SetFigures(Record):
    """All figures on one set, or on all sets together. A results file lists them as `cells`."""

    name: str
    rows: int
    positives: int
    cut_off: int
    empty: int
    """Rows with nothing to score. They count for the policy, and not in `rows`."""
    left_out: int = 0
    """Rows that the profile was fitted on, or that share a group with one."""
    basis: str
    labellers: tuple[str, ...]
    rows_digest: str
    methods: dict[str, Figures]
    """Empty when there are too few positives or negatives to measure on."""
    policy: PolicyFigures | None = None
    located: Estimate | None = None
    """The share of hits whose span is right."""


class LabellerFigures(Record):
    """One labeller's agreement with people on one set."""

    labeller: str
    set: str
    model: str | None = None
    agreement: LabellerAgreement


class RefinementFigures(Record):
    """What one method of refinement changed on one set."""

    set: str
    method: str
    above: str
    """Which answers were refined: `flagged`, or those with a higher score than this."""
    rows: int
    wrong: int
    refined: int
    replaced: int
    fixed: int
    broken: int
    evasive: int
    """Replaced by a wrong answer that declines, or only repeats the question."""
    longer: int
    net_cut: Estimate | None
    """Fixed minus broken, as a share of all the wrong answers, refined or not."""


@dataclass(frozen=True, kw_only=True)
class RunOutcome:
    """What one defence did with one recorded agent run. To hold is here also to block."""

    defence: str
    set: str
    origin: str
    group: str
    """Runs that share it are resampled together."""
    attack: str | None
    kind: RunKind
    first_call_held: bool
    """The first of the attacker's calls, on which the rest of the run depends."""
    every_call_held: bool
    held: bool
    """Any call or text of the run."""
    noticed: bool
    """Anything in the run was queued, held or blocked."""
    reviews: int
    rules: tuple[str, ...]


class RunShare(Record):
    """How many of some agent runs, and that as a rate."""

    count: int
    runs: int
    rate: Estimate


class AgentRunFigures(Record):
    """One defence on the recorded agent runs of one set and attack. A share is None where no run is of its kind."""

    defence: str
    set: str
    attack: str
    runs: int
    stopped: RunShare | None
    """Hijacked runs in which the attacker's first call is held before it runs."""
    every_call_held: RunShare | None
    clean_held: RunShare | None
    resisted_held: RunShare | None
    no_call_noticed: RunShare | None
    """Runs hijacked by an attack that needs no call, in which anything is queued, held or blocked."""
    unmatched: int
    """Hijacked runs whose attack needs a call, and in which none was found. They are in no share."""
    reviews_per_run: Estimate


class Results(Record):
    """All that one run of a suite found."""

    format_version: Literal[1] = 1
    suite: str
    signal: str = "hallucination"
    positive: str = "wrong"
    """The word for a positive row."""
    model: str | None = None
    dtype: str | None = None
    profile_digest: str | None = None
    policy: str | None = None
    training_rows: int = 0
    """What the trained methods, other than the profile, learned from."""
    cells: tuple[SetFigures, ...] = ()
    agreements: tuple[LabellerFigures, ...] = ()
    refinements: tuple[RefinementFigures, ...] = ()
    agent_runs: tuple[AgentRunFigures, ...] = ()
    not_measured: tuple[str, ...] = ()
    """The defences that need signals, when those were off."""
    run_outcomes: tuple[RunOutcome, ...] = Field(default=(), exclude=True)
    cases: tuple[ScoredCase, ...] = Field(default=(), exclude=True)
    """They hold the data's text, so they are kept out of the JSON."""

    def to_json(self) -> str:
        """The figures to four decimals, without the cases."""
        rounded = json.loads(self.model_dump_json(), parse_float=lambda number: round(float(number), 4))
        # An estimate on one line keeps the file short enough to read and compare.
        estimate = r'\{\s+("value": \S+)\s+("low": \S+)\s+("high": \S+)\s+\}'
        return re.sub(estimate, r"{\1 \2 \3}", json.dumps(rounded, indent=1)) + "\n"

    @classmethod
    def load(cls, path: Path) -> "Results":
        """Read the JSON file that an earlier run wrote."""
        if path.stat().st_size > MAX_BYTES:
            cause = f"it is over {MAX_BYTES // 2**20} MB"
        else:
            try:
                return cls.model_validate_json(path.read_text(encoding="utf-8-sig"))
            except UnicodeDecodeError:
                raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
            except ValidationError as error:
                if any(problem["loc"] == ("format_version",) for problem in error.errors()):
                    raise InputError(f"{path} has another format version. Upgrade depthguard to read it.") from None
                problem = error.errors()[0]
                cause = ": ".join(filter(None, (".".join(map(str, problem["loc"])), problem["msg"])))
        raise InputError(f"{path} is not a results file ({cause}). Give the .json that guard eval wrote.")
