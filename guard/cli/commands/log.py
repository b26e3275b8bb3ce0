"""guard log list|show|verify|export|purge|backup|policy"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.text import Text

from guard.audit import purging, verification
from guard.audit.backup import back_up
from guard.audit.export import WRITERS, to_export, write_file
from guard.audit.store import Filter, Store
from guard.audit.stored import StoredRecord, UnfinishedStream, last_prompt
from guard.cli.audit_options import TIME_HELP, LimitOption, ReviewerOption, moment, open_store, person
from guard.cli.records import (
    action_text,
    call_text,
    local_time,
    one_line,
    plain,
    record_lines,
    show_lines,
    show_table,
    summary,
)
from guard.cli.terminal import JsonOption, StoreOption, console, print_json, printable
from guard.errors import InputError
from guard.evidence import Action

app = typer.Typer(name="log", help="Read, check, export, purge and back up the audit log.", no_args_is_help=True)

Since = Annotated[str | None, typer.Option("--since", metavar="TIME", help=TIME_HELP)]
Until = Annotated[str | None, typer.Option("--until", metavar="TIME", help="Only records before this time.")]
ActionOption = Annotated[Action | None, typer.Option("--action", case_sensitive=False, help="The decision.")]
Rule = Annotated[str | None, typer.Option("--rule", help="A rule that matched.")]
SignalOption = Annotated[str | None, typer.Option("--signal", help="A signal that flagged, such as injection.")]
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
    log = open_store(store)
    if unfinished:
        starts = log.unfinished(where, limit)
        if as_json:
            print_json([{"id": record_id, **start.model_dump(mode="json")} for record_id, start in starts.items()])
            return
        headings = ["Record", "Started", "Content"]
        rows = [_stream_row(UnfinishedStream.of(record_id, start)) for record_id, start in starts.items()]
    else:
        records = log.records(where, newest_first=True, limit=limit)
        if as_json:
            print_json([record.model_dump(mode="json") for record in records])
            return
        headings = ["Record", "Time", "Action", "Rules", "Content"]
        rows = [_record_row(record) for record in records]
    if rows:
        show_table(headings, rows)
    else:
        print("No records match.")


def _record_row(record: StoredRecord) -> list[Text]:
    started = Text(local_time(record.created_at))
    rules = one_line(", ".join(record.rules), 28)
    return [plain(record.id), started, action_text(record.action), rules, one_line(summary(record))]


def _stream_row(stream: UnfinishedStream) -> list[Text]:
    content = f"{last_prompt(stream.request)[:60]} → {stream.released}" if stream.request else "(purged)"
    return [plain(stream.id), Text(local_time(stream.created_at)), one_line(content)]


@app.command()
def show(record_id: str, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """One record, with what was withheld and every step since; or what an unfinished stream released."""
    log = open_store(store)
    start = log.unfinished_stream(record_id)
    found = log.record(record_id) if start is None else UnfinishedStream.of(record_id, start)
    if as_json:
        print_json(found.model_dump(mode="json"))
    elif isinstance(found, UnfinishedStream):
        show_lines(_stream_lines(found))
    else:
        released = [str(step.content.get("text", "")) for step in found.steps if step.kind == "released"]
        show_lines([*record_lines(found), *(("Streamed", plain(text)) for text in released if text)])


def _stream_lines(stream: UnfinishedStream) -> list[tuple[str, Text]]:
    lines = [("Record", plain(f"{stream.id}, {local_time(stream.created_at)}"))]
    request = stream.request
    if request is None:
        lines.append(("Content", Text("purged", "dim")))
    elif request.conversation_id:
        lines.append(("Conversation", plain(request.conversation_id)))
    for index, message in enumerate(request.messages if request else ()):
        said = [message.content, *map(call_text, message.tool_calls)]
        lines.append((f"{index} {message.role}", plain("\n".join(filter(None, said)))))
    if stream.released:
        lines.append(("Released", plain(stream.released)))
    lines.append(("Decision", Text("none: the stream is still running, or was cut off", "dim")))
    return lines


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
    _end_with(found, as_json)


def _end_with(found: verification.Verification, as_json: bool) -> None:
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
    """Write records and the text of unfinished streams, oldest first, as JSON Lines or CSV."""
    log = open_store(store)
    records = to_export(log, Filter(moment(since), moment(until), action, rule, signal, tool, conversation))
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
    """Erase the content of records for good. Exit status 1 if any of their text remains in the store."""
    log = open_store(store)
    by = person(reviewer)
    cutoff = moment(before)
    with console(stderr=True).status("Purging"):
        done = purging.purge(log, record_ids or (), by=by, before=cutoff, conversation=conversation, force=force)
    if as_json:
        print_json(done.model_dump(mode="json"))
    else:
        print(f"Records purged: {done.records:,}.")
        _show_remains(done)
    raise typer.Exit(0 if done.is_complete else 1)


def _show_remains(done: purging.Purged) -> None:
    remains = (
        (done.skipped_ids, "Skipped for an open case, so their text remains", "Decide those cases, or add --force."),
        (done.copies, "Other records, such as later turns, in which the text remains", "Purge those too."),
        (
            done.names_in_chain,
            "Records of format 1 in whose chain entry a tool name that the model made up remains",
            "Only deleting the store removes it.",
        ),
    )
    for ids, what, fix in remains:
        if ids:
            print(f"{what}: {len(ids):,}. {fix}")
            print("".join(f"  {printable(record_id)}\n" for record_id in ids), end="")


@app.command()
def backup(
    file: Annotated[Path | None, typer.Argument(help="A new file, which only you can read.")] = None,
    out: Annotated[Path | None, typer.Option(help="The same as FILE, as export spells it.")] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy the store, SQLite or PostgreSQL, to a SQLite file while others write. Exit status 1 if it is broken."""
    path = file or out
    if path is None or (file and out):
        raise InputError("Name one file to write, as in: guard log backup audit-copy.db")
    log = Store(store, create=False)
    with console(stderr=True).status("Backing up"):
        found = back_up(log, path)
    if not as_json:
        print(f"Wrote {printable(str(path))}.")
    _end_with(found, as_json)
