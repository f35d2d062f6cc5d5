"""Evaluate one result, or a folder of them."""

from pathlib import Path

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.threads import one_blas_thread
from kneecart.io.images import check_output, stem_of
from kneecart.io.label_files import LabelSource, read_labels
from kneecart.io.overwriting import check_outputs
from kneecart.io.pairing import pair_files
from kneecart.io.scan import Scan
from kneecart.labels.numbering import LabelMap
from kneecart.progress import Progress, silent
from kneecart.workflows.evaluate.result import Evaluation, picture_files
from kneecart.workflows.evaluate.scoring import score_case
from kneecart.workflows.label_checks import check_against_bones, log_findings
from kneecart.workflows.segment.result import Labelled, Segmentation

PLOT_ENDINGS = (".png", ".pdf", ".svg")


@one_blas_thread()
def evaluate(
    result: Labelled,
    reference: Labelled,
    output: Path | str | None = None,
    *,
    scheme: str | None = None,
    result_scheme: str | None = None,
    plot: Path | str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    """Score a label map against a reference: overlap, surfaces' errors, volume and thickness.

    Args:
        result: A label map as a path, a `SimpleITK.Image` or a `Volume`, a result of `segment`,
            or a folder of label maps.
        reference: The same for the truth. Two folders are paired by their files' names.
        output: Where to write the table as CSV.
        scheme: The reference's numbering, by default `kneecart`. Named segments need none.
        result_scheme: The same for the result, if another tool made it.
        plot: Where to write the plot, as PNG, PDF or SVG. By default a PNG beside `output`.
            The map of the errors goes beside it, with `_map` added to the name.
        overwrite: Whether to replace outputs that were edited, or are not ours.
        progress: Called with the share done and what is being done.

    """
    if output:
        check_output(Path(output), endings=(".csv",))
        plot = plot or Path(output).with_suffix(".png")
    if plot:
        check_output(Path(plot), endings=PLOT_ENDINGS)
    pictures = picture_files(Path(plot)) if plot else ()
    check_outputs(output, *pictures, inputs=(result, reference), overwrite=overwrite)
    pairs, evaluation = _pair_up(result, reference), Evaluation({})
    for number, (name, (result_source, reference_source)) in enumerate(pairs.items()):
        progress(number / len(pairs), f"Evaluating {name}")
        found = log_findings(_read_result(result_source, result_scheme))
        truth = log_findings(read_labels(reference_source, scheme, Scan(found.volume)))
        # A result with the wrong side has earned its low score. A reference would spoil a good one.
        check_against_bones(truth, f"The reference of {name}")
        evaluation.cases[name], maps = score_case(found, truth, name)
        if maps:
            evaluation.maps[name] = maps
    if output:
        evaluation.save(output, overwrite=overwrite)
    if plot:
        from kneecart.workflows.evaluate.plot import write_pictures  # noqa: PLC0415 - slow import

        write_pictures(evaluation, Path(plot), overwrite=overwrite)
    return evaluation


def _pair_up(result: Labelled, reference: Labelled) -> dict[str, tuple[LabelSource, LabelSource]]:
    """Each case's result and reference, by its name."""
    first, second = (s.label_map if isinstance(s, Segmentation) else s for s in (result, reference))
    folders = [Path(s) for s in (first, second) if isinstance(s, (str, Path)) and Path(s).is_dir()]
    if len(folders) == 1:
        raise UsageError("Give two files or two folders.")
    if folders:
        return {**pair_files(*folders)}
    return {stem_of(Path(first)) if isinstance(first, (str, Path)) else "result": (first, second)}


def _read_result(source: LabelSource, scheme: str | None) -> LabelMap:
    """Advice on the numbering must name the result's argument, not the reference's."""
    try:
        return read_labels(source, scheme)
    except KneeCartError as error:
        raise type(error)(str(error).replace("`scheme`", "`result_scheme`")) from error
