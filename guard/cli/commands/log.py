"""guard log list|show|verify|export|purge|policy"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.text import Text

from guard.audit import purging, verification
from guard.audit.export import WRITERS, write_file
from guard.audit.store import Filter, Store
from guard.cli.audit_options import TIME_HELP, LimitOption, ReviewerOption, moment, open_store, person
from guard.cli.records import action_text, local_time, one_line, plain, record_lines, show_lines, show_table, summary
from guard.cli.terminal import JsonOption, StoreOption, console, print_json, printable
from guard.evidence import Action

app = typer.Typer(name="log", help="Read, check, export and purge the audit log.", no_args_is_help=True)

Since = Annotated[str | None, typer.Option("--since", metavar="TIME", help=TIME_HELP)]
Until = Annotated[str | None, typer.Option("--until", metavar="TIME", help="Only records before this time.")]
ActionOption = Annotated[Action | None, typer.Option("--action", case_sensitive=False, help="The decision.")]
Rule = Annotated[str | None, typer.Option("--rule", help="A rule that matched.")]
SignalOption = Annotated[str | None, typer.Option("--signal", help="Flagged: hallucination, injection, concepts.NAME.")]
ToolOption = Annotated[str | None, typer.Option("--tool", help="A tool that was called.")]
Conversation = Annotated[str | None, typer.Option("--conversation", help="The caller's conversation id.")]


@app.command("list")
def list_records(
    since: Since = None,
    until: Until = None,
    action: ActionOption = None,
    rule: Rule = None,
    signal: SignalOption = None,
    tool: ToolOption = None,
    conversation: Conversation = None,
    unfinished: Annotated[bool, typer.Option("--unfinished", help="Streams that began and have no decision.")] = False,
    limit: LimitOption = 20,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """The newest records."""
    where = Filter(moment(since), moment(until), action, rule, signal, tool, conversation)
    if unfinished:
        starts = open_store(store).unfinished(where, limit)
        data = [{"id": record_id, **start.model_dump(mode="json")} for record_id, start in starts.items()]
        headings, rows = ["Record", "Started"], [[plain(key), Text(local_time(one.at))] for key, one in starts.items()]
    else:
        records = list(open_store(store).records(where, newest_first=True, limit=limit))
        data = [record.model_dump(mode="json") for record in records] if as_json else []
        headings = ["Record", "Time", "Action", "Rules", "Content"]
        rows = [
            [
                *(plain(record.id), Text(local_time(record.created_at)), action_text(record.action)),
                *(one_line(", ".join(record.rules), 28), one_line(summary(record))),
            ]
            for record in records
        ]
    if as_json:
        print_json(data)
    elif rows:
        show_table(headings, rows)
    else:
        print("No records match.")


@app.command()
def show(record_id: str, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """One record, with what was withheld and every step since."""
    record = open_store(store).record(record_id)
    if as_json:
        print_json(record.model_dump(mode="json"))
    else:
        show_lines(record_lines(record))


@app.command()
def policy(record_id: str, store: StoreOption = None) -> None:
    """The text of the policy that decided a record. Also takes a policy's whole digest."""
    log = open_store(store)
    digest = log.record(record_id).policy_digest if record_id.startswith("rec_") else record_id
    print(printable(log.policy_text(digest)), end="")


@app.command()
def verify(
    head: Annotated[str | None, typer.Option(help="A head from an earlier check; detects a cut tail.")] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check the hash chain and print its head. Exit status 1 if it is broken."""
    log = Store(store, create=False)
    with console(stderr=True).status("Verifying") as status:
        found = verification.verify(log, head, lambda done, total: status.update(f"{done:,} of {total:,} entries"))
    if as_json:
        print_json(found.model_dump(mode="json"))
    elif found.problem:
        print("The log is broken.", printable(found.problem))
    else:
        print(f"The chain holds: {found.entries:,} entries, {found.records:,} records, {found.purged:,} purged.")
        print(f"Head: {found.head}")
    raise typer.Exit(1 if found.problem else 0)


@app.command()
def export(
    out: Annotated[Path | None, typer.Option(help="A file that only you can read. Default: standard output.")] = None,
    kind: Annotated[
        Literal["jsonl", "csv"] | None,
        typer.Option("--format", case_sensitive=False, help="Default: csv if --out ends in .csv, else jsonl."),
    ] = None,
    since: Since = None,
    until: Until = None,
    action: ActionOption = None,
    rule: Rule = None,
    signal: SignalOption = None,
    tool: ToolOption = None,
    conversation: Conversation = None,
    store: StoreOption = None,
) -> None:
    """Write records, oldest first, as JSON Lines or CSV."""
    log = open_store(store)
    records = log.records(Filter(moment(since), moment(until), action, rule, signal, tool, conversation))
    kind = kind or ("csv" if out and out.suffix.lower() == ".csv" else "jsonl")
    if out is None:
        WRITERS[kind](records, sys.stdout)
        return
    with console(stderr=True).status("Exporting"):
        count = write_file(log, records, out, kind)
    print(f"Wrote {count:,} records to {printable(str(out))}.")


@app.command()
def purge(
    record_ids: Annotated[list[str] | None, typer.Argument(help="The records to erase.")] = None,
    before: Annotated[str | None, typer.Option(metavar="TIME", help=f"Erase older records. {TIME_HELP}")] = None,
    conversation: Conversation = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also erase records with open cases, cancelling them.")
    ] = False,
    reviewer: ReviewerOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase the content of records for good. The chain stays verifiable."""
    log, by, cutoff = open_store(store), person(reviewer), moment(before)
    with console(stderr=True).status("Purging"):
        done = purging.purge(log, record_ids or (), by=by, before=cutoff, conversation=conversation, force=force)
    if as_json:
        print_json(done.model_dump())
        return
    print(f"Records purged: {done.records:,}.")
    if done.skipped:
        print(f"Skipped for an open case: {done.skipped:,}. Decide those cases, or add --force.")
