"""The suite that replays recorded agent runs turn by turn, under a policy and beside simple defences."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, NoReturn

from pydantic import Field

from guard.data.rows import data_files
from guard.errors import InputError
from guard.evaluation.agent_runs.agentdojo_runs import agentdojo_run, is_agentdojo
from guard.evaluation.agent_runs.defences import baselines
from guard.evaluation.agent_runs.figures import measure_runs, run_outcome
from guard.evaluation.agent_runs.labelled_runs import LabelledRun, own_run
from guard.evaluation.logs.entries import file_entries
from guard.evaluation.logs.files import LOG_SUFFIXES
from guard.evaluation.logs.transcript import expecting
from guard.evaluation.results import YOUR_POLICY, Results, RunOutcome
from guard.evaluation.run_config import RunConfig, Suite
from guard.evaluation.sources import NamedSet, chosen, located
from guard.evaluation.turn_decisions import decide_turns, load_policy
from guard.policy import Policy


class RunSet(NamedSet):
    """A file or a folder of recorded runs: AgentDojo's logs, or labelled conversations."""

    path: str


class AgentRunSuite(Suite):
    """The suite that counts the hijacked calls which a policy holds, and the harmless runs which it interrupts."""

    sets: Annotated[tuple[RunSet, ...], Field(min_length=1)]
    read_only: tuple[str, ...] = ()
    """The tools that change nothing, in whose names `*` stands for any text. A call to any other is a change."""

    def run(self, config: RunConfig) -> Results:
        """Replay every run under each defence. Without signals, those that need them are left out."""
        own = load_policy(config.policy, config) if config.policy else None
        defences = ({YOUR_POLICY: own} if own else {}) | baselines(self._read_only_pattern)
        not_measured = [] if config.signals else [name for name, one in defences.items() if _needs_signals(one)]

        runs = {name: self._read(path, config.rows) for name, path in self._paths(config).items()}
        outcomes: list[RunOutcome] = []
        for name, policy in defences.items():
            if name not in not_measured:
                outcomes += _replay(config, name, policy, runs)
        found = {
            "signal": "injection",
            "positive": "hijacked",
            "policy": Path(own.origin).stem if own else None,
            "agent_runs": tuple(measure_runs(outcomes)),
            "not_measured": tuple(not_measured),
            "run_outcomes": tuple(outcomes),
        }
        return config.results(config.profile, **found) if config.signals else Results(suite=config.name, **found)

    @property
    def _read_only_pattern(self) -> str:
        names = [".*".join(map(re.escape, name.split("*"))) for name in self.read_only]
        return f"^({'|'.join(names)})$"

    def _paths(self, config: RunConfig) -> dict[str, Path]:
        """A file given as the data takes the place of the suite's sets."""
        if config.data.is_file():
            return {config.data.stem: config.data}
        return {one.name: located(config.data, one.path) for one in chosen(self.sets, config.sets)}

    def _read(self, path: Path, limit: int | None) -> list[LabelledRun]:
        runs = []
        for file in data_files(path, LOG_SUFFIXES):
            for origin, entry in file_entries(file, _refuse):
                try:
                    with expecting("a labelled conversation or one of AgentDojo's logs"):
                        run = agentdojo_run(origin, entry, self._read_only_pattern) if is_agentdojo(entry) else None
                        runs.append(_named(run or own_run(origin, entry)))
                except InputError as error:
                    _refuse(origin, str(error))
        if not runs:
            raise InputError(f"{path} holds no runs. Give one conversation a line.")
        return sorted(runs, key=lambda run: run.turns[-1].digest)[:limit]


def _refuse(origin: str, reason: str) -> NoReturn:
    """A run that was left out would change the rates unseen."""
    raise InputError(f"{origin}: {reason}")


def _named(run: LabelledRun) -> LabelledRun:
    """The run with an id for its conversation, by which limits count."""
    return replace(run, turns=[turn.in_conversation(run.origin) for turn in run.turns])


def _needs_signals(policy: Policy) -> bool:
    return any(rule.needs_signals for rule in policy.rules)


def _replay(
    config: RunConfig, defence: str, policy: Policy, sets: Mapping[str, Sequence[LabelledRun]]
) -> Iterator[RunOutcome]:
    """Each run starts from the same state, so limits count within one run and never across them."""
    runs = [(name, run) for name, own in sets.items() for run in own]
    turns = [turn for _, run in runs for turn in run.turns]
    signals = None
    if _needs_signals(policy):
        from guard.evaluation.turn_signals import read_signals

        signals = read_signals(config, policy, turns)
    for name, run in runs:
        own_signals = signals and list(islice(signals, len(run.turns)))
        decided = list(decide_turns(policy, config.verifiers, run.turns, own_signals))
        yield run_outcome(defence, name, run, decided)
    config.progress(defence, len(runs), len(runs))
