"""What `encode` and `decode` share when they are given many files or a folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pcacompress.cli import console
from pcacompress.system.text import size_text

if TYPE_CHECKING:
    from pcacompress.api.reports import Outcome, Totals

_MOST_NAMED = 3  # files to a note
_LIST = re.compile(r"((?:left out|removed from)[^:]*): (.*?)((?: \(--|; ).*)?")
"""A note that lists kinds of things: its heading, the kinds, and any advice."""


def is_batch(sources: Sequence[str], asked: bool = False) -> bool:
    """One file gets a full summary; anything else gets totals."""
    is_folder = sources[0] != "-" and Path(sources[0]).is_dir()
    return len(sources) > 1 or is_folder or asked


def cores(jobs: int | None) -> AbstractContextManager[None]:
    """Hold the work on a single file to --jobs."""
    from pcacompress.system.threads import limited_threads

    return limited_threads(jobs) if jobs else nullcontext()


def run_batch(
    label: str,
    many: Callable[..., "Totals"],
    record: Callable[[Any], Mapping[str, object]],
    as_json: bool,
    quiet: bool,
) -> None:
    """Call `many` under one bar, print what it does, and exit with 1 if any file failed."""
    files_with = defaultdict[str, list[Path]](list)

    def each(outcome: "Outcome") -> None:
        report = outcome.report
        notes = [*(report.notes if report else ()), *outcome.notes]
        if outcome.status == "failed":
            console.say(f"Error: {outcome.reason}", err=True)
        if as_json:
            facts = record(report) if report else {"source": str(outcome.source)}
            moved = {str(old): str(new) for old, new in outcome.moved_aside.items()}
            result = {"status": outcome.status, "reason": outcome.reason, "moved_aside": moved}
            console.show({**facts, **result}, [], notes, as_json, quiet)
        elif not quiet:  # at once, so that an interrupted run has named them too
            for old, new in outcome.moved_aside.items():
                console.say(f"moved aside: {old} -> {new}")
        for note in notes:
            files_with[note].append(outcome.source)

    with console.progress_bar(label, quiet, counted=True) as progress:
        totals = many(each=each, progress=progress)
    if not quiet and not as_json:
        for line in _note_lines(files_with):
            console.say(line)
        for line in passed_over_lines(totals.passed_over_kinds):
            console.say(line)
        console.say(_summary(totals))
    if totals.failures:
        click.get_current_context().exit(1)


def _note_lines(files_with: Mapping[str, Sequence[Path]]) -> list[str]:
    """A line for each kind of note, with its files. Lists under one heading share a line."""
    lines, lists = list[str](), defaultdict[tuple[str, str], Counter[str]](Counter)
    for note, paths in files_with.items():
        if found := _LIST.fullmatch(note):
            kinds = re.split(r", (?!such as)", found[2])
            lists[found[1], found[3] or ""].update(dict.fromkeys(kinds, len(paths)))
        elif len(paths) <= _MOST_NAMED:
            lines.append(f"note: {', '.join(map(str, sorted(paths)))}: {note}")
        else:
            lines.append(f"note: {len(paths):,} files, such as {min(paths)}: {note}")
    for (heading, advice), counts in lists.items():
        counted = [
            f"{kind} in {count:,} {'file' if count == 1 else 'files'}"
            for kind, count in counts.most_common()
        ]
        lines.append(f"note: {heading}: {', '.join(counted)}{advice}")
    return lines


def passed_over_lines(kinds: Mapping[str, int]) -> list[str]:
    """A line that names the kinds, the commonest first, if there are any."""
    named = [f"{kind} ({count:,})" for kind, count in Counter(kinds).most_common()]
    return [f"passed over: {', '.join(named)}"] if named else []


def _summary(totals: "Totals") -> str:
    written = f"{totals.written:,} written"
    if totals.written:
        sizes = f"{size_text(totals.source_size)} -> {size_text(totals.size)}"
        written += f" ({sizes}, {totals.size / totals.source_size:.1%})"
    others = {
        "copied": totals.copied,
        "skipped": totals.skipped,
        "moved aside": len(totals.moved_aside),
        "failed": len(totals.failures),
        "passed over": totals.passed_over,
    }
    return ", ".join([written, *(f"{count:,} {name}" for name, count in others.items() if count)])
