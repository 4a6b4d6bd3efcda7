"""Run `encode` or `decode` on many files, and print their notes and totals."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pcacompress.cli import console
from pcacompress.system.text import count_text, size_text

if TYPE_CHECKING:
    from pcacompress.api.reports import Outcome, Totals

_HOW_TO_RESUME = "interrupted; to resume, run the same command with --skip-existing"
_MOST_NAMED = 3  # a note that applies to more files names only one of them
# Matches a note that lists what was left out. The groups are its heading, the list and any advice.
_LIST_NOTE = re.compile(r"((?:(?:metadata )?left out|removed from)[^:]*): (.*?)((?: \(--|; ).*)?")


def is_batch(sources: Sequence[str], has_batch_option: bool = False) -> bool:
    """Whether to treat the arguments as a batch, which prints totals in place of a full summary."""
    is_folder = sources[0] != "-" and Path(sources[0]).is_dir()
    return len(sources) > 1 or is_folder or has_batch_option


def cores(jobs: int | None) -> AbstractContextManager[None]:
    """Limit the threads that work on a single file to the value of --jobs."""
    from pcacompress.system.threads import limited_threads

    return limited_threads(jobs) if jobs else nullcontext()


def run_batch(
    label: str,
    convert_all: Callable[..., "Totals"],
    record: Callable[[Any], Mapping[str, object]],
    as_json: bool,
    quiet: bool,
) -> None:
    """Call `convert_all` under a progress bar, and print the results. Exit with 1 if a file failed.

    `record` turns one file's report into its JSON fields.
    """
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
        elif not quiet:  # printed at once, in case the run is interrupted
            for old, new in outcome.moved_aside.items():
                console.say(f"moved aside: {old} -> {new}")
        for note in notes:
            files_with[note].append(outcome.source)

    try:
        with console.progress_bar(label, quiet, counted=True) as progress:
            totals = convert_all(each=each, progress=progress)
    except KeyboardInterrupt as error:
        raise click.Abort(_HOW_TO_RESUME) from error
    if not quiet and not as_json:
        for line in _note_lines(files_with):
            console.say(line)
        for line in passed_over_lines(totals.passed_over_kinds):
            console.say(line)
        console.say(_summary(totals))
    if totals.failures:
        click.get_current_context().exit(1)


def _note_lines(files_with: Mapping[str, Sequence[Path]]) -> list[str]:
    """Summarise each note in one line. `files_with` maps a note to the files that it applies to.

    Lists of what was left out are merged by their heading, with a count of files for each item.
    """
    from pcacompress.api.missing_metadata import listed_items

    lines: list[str] = []
    lists = defaultdict[tuple[str, str], Counter[str]](Counter)
    for note, paths in files_with.items():
        if match := _LIST_NOTE.fullmatch(note):
            heading, kinds, advice = match.groups("")
            lists[heading, advice].update(dict.fromkeys(listed_items(kinds), len(paths)))
        elif len(paths) <= _MOST_NAMED:
            lines.append(f"note: {', '.join(map(str, sorted(paths)))}: {note}")
        else:
            lines.append(f"note: {len(paths):,} files, such as {min(paths)}: {note}")
    for (heading, advice), counts in lists.items():
        counted = [f"{kind} in {count_text(count, 'file')}" for kind, count in counts.most_common()]
        lines.append(f"note: {heading}: {', '.join(counted)}{advice}")
    return lines


def passed_over_lines(kinds: Mapping[str, int]) -> list[str]:
    """A line that counts the files passed over by kind, commonest first, if there are any."""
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
