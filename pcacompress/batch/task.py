"""What a worker does with one file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pcacompress.api.reports import DecodeReport, EncodeReport, Outcome
from pcacompress.batch.plan import Job
from pcacompress.errors import OutputExistsError, PCACompressError
from pcacompress.system.threads import limited_threads


@dataclass(frozen=True)
class Task:
    """`convert` is `encode_file` or `decode_file` with its options. All of this is pickled."""

    convert: Callable[[str, str | None], EncodeReport | DecodeReport]
    skip_existing: bool
    threads: int = 1

    def __call__(self, job: Job) -> Outcome:
        source = Path(job.source)
        try:
            with limited_threads(self.threads):
                report = self.convert(job.source, job.output)
        except OutputExistsError as error:
            if self.skip_existing:
                return Outcome(source, "skipped", reason=f"{source}: its output exists")
            return Outcome(source, "failed", reason=f"{source}: {error}, or --skip-existing")
        except Exception as error:  # whatever one file does, the others must go on
            return Outcome(source, "failed", reason=_reason(job.source, error))
        if isinstance(report, EncodeReport) and not report.written:
            return Outcome(source, "skipped", report, f"{source}: its archive would be larger")
        return Outcome(source, "written", report)


def _reason(source: str, error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"{source}: out of memory"
    cause = str(error) if isinstance(error, PCACompressError) else repr(error)
    return cause if source in cause else f"{source}: {cause}"
