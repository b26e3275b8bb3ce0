"""guard policy check | test | replay | show"""

import json
from collections import Counter
from typing import Annotated

import typer

from guard.audit.store import Filter
from guard.cli.audit_options import TIME_HELP, moment, open_store
from guard.cli.terminal import JsonOption, StoreOption, print_json, printable
from guard.errors import PolicyError

app = typer.Typer(name="policy", help="Check a policy, run its examples, or try it on the log.", no_args_is_help=True)

FileArgument = Annotated[str, typer.Argument(metavar="FILE", help="A policy file, or the name of a ready one.")]


def _say(line: str) -> None:
    print(printable(line))


@app.command()
def check(
    file: FileArgument,
    signals: Annotated[bool, typer.Option(help="Check it for use with or without signals.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Validate a policy, and say what it does to streams and to unlisted tools."""
    from guard.policy import Policy

    policy = Policy.load(file, signals=signals)
    rules = [
        {
            "name": rule.match.name,
            "action": "redact" if rule.redacts else rule.match.action,
            "per_call": rule.per_call,
            "when": rule.when,
        }
        for rule in policy.rules
    ]
    limits = [
        {"name": limit.match.name, "action": limit.match.action, "tools": sorted(limit.tools), "allows": limit.summary}
        for limit in policy.limits
    ]
    if as_json:
        print_json(
            {
                "digest": policy.digest,
                "rules": rules,
                "limits": limits,
                "tools": {"*": policy.unlisted, **policy.tools},
                "concepts": policy.concepts,
                "untrusted": sorted(policy.untrusted),
                "verifiers": sorted(policy.verifiers),
                "extra_signals": sorted(policy.extra_signals),
                "buffered_by": policy.buffered_by,
            }
        )
        return
    _say(f"{file} is valid (digest {policy.digest[:12]}).")
    for rule in rules:
        scope = "each call" if rule["per_call"] else "text" if rule["action"] == "redact" else "text and calls"
        _say(f"  {rule['action']:<7}{scope:<16}{rule['name']}")
    for limit in policy.limits:
        tools = ", ".join(sorted(limit.tools))
        _say(f"  {limit.match.action:<7}{'limit':<16}{limit.match.name} ({tools}: {limit.summary})")
    listed = [f"{name}: {action}" for name, action in policy.tools.items() if name != "*"]
    _say(f"Tools: {', '.join([*listed, f'not listed: {policy.unlisted}'])}.")
    if policy.verifiers:
        _say(f"It needs these verifiers: {', '.join(sorted(policy.verifiers))}.")
    if policy.extra_signals:
        _say(f"It needs these extra signals: {', '.join(sorted(policy.extra_signals))}.")
    if policy.refine:
        _say(f"A stream waits for the decision, because refinement ({policy.refine.method}) can replace its text.")
    elif policy.buffered_by:
        _say(f"A stream waits for the decision, because rule '{policy.buffered_by}' can withhold text.")
    else:
        _say("Text streams at once, because no rule can withhold it.")


@app.command()
def test(file: FileArgument, as_json: JsonOption = False) -> None:
    """Run the policy's examples. The exit status is 1 if one fails."""
    from guard.enforcement.examples import run_examples
    from guard.policy import Policy

    results = run_examples(Policy.load(file))
    if not results:
        raise PolicyError(f"{file} has no examples. Add some under 'examples', as in: guard policy show default")
    passed = sum(result.passed for result in results)
    if as_json:
        print_json([result.model_dump(mode="json") for result in results])
    else:
        for result in results:
            _say(f"{'ok' if result.passed else 'FAILED':<8}{result.name}")
            if not result.passed:
                by = "" if result.expected_rules is None else f" by [{', '.join(result.expected_rules)}]"
                _say(f"        expected {result.expected}{by}, got {result.action}")
                if result.expected_text not in (None, result.text):
                    _say(f"        expected the text {result.expected_text!r}, got {result.text!r}")
                for rule in result.rules:
                    _say(f"        {rule.name} ({rule.action}): {rule.reason}")
        _say(f"{passed} of {len(results)} examples passed.")
    raise typer.Exit(passed < len(results))


@app.command()
def replay(
    file: FileArgument,
    since: Annotated[str | None, typer.Option(metavar="TIME", help=f"Only records from then on. {TIME_HELP}")] = None,
    store: StoreOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON for each record.")] = False,
) -> None:
    """Show which logged decisions this policy would change. It loads no model and changes nothing."""
    from guard.enforcement.replay import replay as replay_log
    from guard.policy import Policy

    policy = Policy.load(file)
    outcomes: Counter[str] = Counter()
    undecided: Counter[str] = Counter()
    with open_store(store) as log:
        for result in replay_log(policy, log, Filter(since=moment(since))):
            outcomes[result.outcome] += 1
            if as_json:
                print(json.dumps(result.model_dump(mode="json")))
            elif result.outcome == "undecided":
                undecided[result.reason] += 1
            elif result.changes:
                changes = "; ".join(f"{change.item}: {change.before} -> {change.after}" for change in result.changes)
                when = result.created_at.astimezone()
                _say(f"{result.record_id}  {when:%Y-%m-%d %H:%M}  {changes}  [{', '.join(result.rules)}]")
    if not as_json:
        _say(
            f"Of {outcomes.total()} records, {outcomes['changed']} would change, {outcomes['same']} would not,"
            f" and {outcomes['undecided']} cannot be decided."
        )
        for reason, count in undecided.most_common():
            _say(f"  {count}: {reason}")
        if policy.limits:
            _say("Limits count only the calls whose record is not purged.")


@app.command()
def show(file: FileArgument) -> None:
    """Print a policy. To start from a ready one: guard policy show tool-agent > policy.yaml"""
    from guard.policy import Policy

    _say(Policy.load(file).text.rstrip("\n"))
