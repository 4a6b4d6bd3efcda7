"""A sweep of a whole data set."""

from collections.abc import Iterable

from pcacompress.batch.eigen_images import pictures_in, source_name
from pcacompress.errors import ImageError, OptionError, PCACompressError
from pcacompress.formats.read import ImageSource
from pcacompress.measure.data_set import DataSetSweep, Measurement, mean_curve, measure_ranks
from pcacompress.settings.options import ReadSettings, check_whole
from pcacompress.settings.sweeps import SweepSettings
from pcacompress.system.files import StrPath
from pcacompress.system.forks import fork_guard
from pcacompress.system.process import core_count
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import limited_threads, map_threads


@fork_guard()
def sweep_many(
    pictures: StrPath | Iterable[ImageSource],
    settings: SweepSettings | None = None,
    reading: ReadSettings | None = None,
    *,
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> DataSetSweep:
    """Measure every picture of a data set at the same ranks.

    One that cannot be measured is named in the result's `failures`, and the rest go on.

    Args:
        pictures: a folder, or a list of folders and of anything that `encode` takes.
        settings: the ranks, which by default run from 1 to 100, and the variant of PCA.
        reading: which frame or array to read, and how.
        jobs: how many cores to use; all by default.
        progress: called with the pictures done and the pictures in all.

    Example:
        >>> import pcacompress
        >>> sweep = pcacompress.sweep_many("photos", pcacompress.SweepSettings(ranks=[2, 8]))
        >>> len(sweep.failures)
        0
    """
    chosen, sources = settings or SweepSettings(), pictures_in(pictures)
    check_whole("jobs", jobs)
    if chosen.crop:
        raise OptionError("crop is for one picture's sheet; a data set is measured whole")
    if not sources:
        raise ImageError("there are no pictures to measure")

    def measure(index: int) -> tuple[tuple[Measurement, ...], tuple[str, ...]] | str:
        name = source_name(sources, index)
        try:
            return measure_ranks(sources[index], name, chosen, reading)
        except PCACompressError as error:
            return str(error) if name in str(error) else f"{name}: {error}"

    with limited_threads(jobs or core_count()):
        results = map_threads(measure, range(len(sources)), progress)
    failures = tuple(one for one in results if isinstance(one, str))
    if not (measured := [one for one in results if not isinstance(one, str)]):
        raise ImageError(f"no picture could be measured; {failures[0]}")
    rows = tuple(own for own, _ in measured)
    notes = list(dict.fromkeys(note for _, own in measured for note in own))
    mean, averaged = mean_curve(rows)
    if averaged < len(rows):
        left_out = f"{len(rows) - averaged} of the {len(rows)} pictures"
        notes.append(f"the mean leaves out {left_out}, which come back exactly at these ranks")
    variant = ", ".join(dict.fromkeys(own[0].variant for own in rows))
    return DataSetSweep(variant, rows, mean, averaged, tuple(notes), failures)
