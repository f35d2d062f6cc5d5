"""`kneecart.review`: give a verdict on a knee or its plates, or see what is left to review."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from kneecart.errors import KneeCartError, UsageError
from kneecart.io.label_files import read_labels
from kneecart.io.overwriting import check_outputs
from kneecart.io.scan import Scan
from kneecart.io.scan_files import ScanSource, read_scan
from kneecart.io.stored_reviews import store_reviews
from kneecart.labels.review import Reviews
from kneecart.labels.structures import STRUCTURES
from kneecart.labels.verdicts import Standings, current_reader, judge, plate_standings
from kneecart.morphometry.regions import PLATE_REGION
from kneecart.progress import Progress, silent
from kneecart.workflows.batch.records import SEGMENTATION, is_batch_folder
from kneecart.workflows.review.checkout import check_in, check_out, update_study
from kneecart.workflows.review.worklist import Worklist, read_worklist

VERDICTS = ("accepted", "rejected", "withdrawn")
PLATE_OF: dict[str, int | str] = {region: plate for plate, region in PLATE_REGION.items()}
"""The tables call the plates MT, LT and P, so those names are understood too."""


@dataclass(frozen=True)
class KneeReview:
    """Where each plate of one knee stands."""

    standings: Standings

    def __repr__(self) -> str:
        return "\n".join(
            f"{STRUCTURES[plate].key:5}{standing.status:11}{standing.describe()}".rstrip()
            for plate, standing in self.standings.items()
        )


def review(
    source: Path | str,
    verdict: Literal["accepted", "rejected", "withdrawn"] | None = None,
    *,
    case: str | None = None,
    plates: Sequence[str] | str = (),
    note: str = "",
    reader: str | None = None,
    image: ScanSource | None = None,
    series: str | None = None,
    scheme: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> KneeReview | Worklist:
    """Accept or reject a knee or some of its plates; see docs/reviewing.md.

    The verdict is stored with the labels, whose voxels stay as they are. In a batch's folder the
    knee is measured again, and the study's tables follow. Without a verdict nothing is changed.

    Args:
        source: A label file, which gives a `KneeReview`, or a batch's folder, for its `Worklist`.
        verdict: `accepted`, `rejected`, or `withdrawn` to take an earlier one back.
        case: The knee in a batch's folder, as `study.csv` names it.
        plates: Such as `MTC`. By default the verdict is on the whole knee.
        note: Why, in at most 1000 characters.
        reader: Who gives the verdict. By default the user who is logged in.
        image: The scan of a label file that has no position of its own.
        series: Which series of `image` to read, where a DICOM folder holds several.
        scheme: A label file's numbering, such as `oai-zib`. Named segments need none.
        overwrite: Whether to replace another reader's verdict, and a study's tables that were
            edited.
        progress: Called with the share done and what is being done.

    """
    source, plates = Path(source), [plates] if isinstance(plates, str) else plates
    if verdict not in (*VERDICTS, None):
        raise UsageError(f"The `verdict` is one of {', '.join(VERDICTS)}, not '{verdict}'.")
    if not verdict and (plates or note or case):
        raise UsageError("`case`, `plates` and `note` go with a `verdict`.")

    def apply(path: Path, scheme: str | None, scan: Scan | None) -> KneeReview:
        labels = read_labels(path, scheme, scan)
        if verdict:
            word = None if verdict == "withdrawn" else verdict
            reviews = judge(
                labels, word, [PLATE_OF.get(p, p) for p in plates] or None, note, reader
            )
            if not overwrite:
                _spare_other_readers(labels.reviews, reviews, reader or current_reader())
            check_outputs(path, overwrite=True)
            store_reviews(path, reviews, path)
            labels = replace(labels, reviews=reviews)
        return KneeReview(plate_standings(labels))

    if not source.is_dir():
        if case:
            raise UsageError(f"`case` is for a batch's folder, and {source} is none.")
        return apply(source, scheme, None if image is None else read_scan(image, series))
    _refuse_one_knees_folder(source)
    if verdict:
        if not case:
            raise UsageError("Give the `case` that the verdict is on.")
        with tempfile.TemporaryDirectory() as temporary:
            checkout = check_out(source, case, Path(temporary, "copy.seg.nrrd"), reader=reader)
            try:
                apply(checkout.copy, None, None)
            finally:
                check_in(checkout)  # after a refusal the copy is unchanged, and this only closes it
        update_study(source, overwrite=overwrite, progress=progress)
    return read_worklist(source)


def _refuse_one_knees_folder(folder: Path) -> None:
    if (folder / SEGMENTATION).is_file() and not is_batch_folder(folder):
        raise UsageError(
            f"{folder} is one knee's folder, and no batch's. Give its file {SEGMENTATION}."
        )


def _spare_other_readers(before: Reviews, after: Reviews, reader: str) -> None:
    for plate, earlier in before.items():
        verdict = earlier.verdict
        if verdict and verdict.reader != reader and after[plate].verdict is not verdict:
            raise KneeCartError(
                f"The {STRUCTURES[plate].name} was {verdict.word} by {verdict.reader}. Give "
                "`overwrite` to replace that verdict."
            )
