"""Pair the files of two folders by name."""

import re
from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.io.images import ending_of, stem_of

ROLE_SUFFIX = re.compile(
    r"[ _.-](labels?|seg|segmentation|(segmentation[ _-])?masks?|image|img|0000)$", re.IGNORECASE
)
EXTRA_OUTPUT = re.compile(r"_(probability_[A-Za-z]+|before_alignment|lost_tissue)$")


def pair_files(first: Path, second: Path) -> dict[str, tuple[Path, Path]]:
    """Pair the images in two folders by name, and refuse any that has no partner.

    Endings and suffixes such as `_seg` do not count, so `knee1.nii.gz` goes with `knee1_seg.nrrd`
    under the name `knee1`. A subfolder counts as a DICOM scan.
    """
    left, right = _by_name(first), _by_name(second)
    alone = [
        str(files[name])
        for files, other in ((left, right), (right, left))
        for name in files
        if name not in other
    ]
    if alone:
        raise KneeCartError(
            "These have no partner of the same name in the other folder:\n  " + "\n  ".join(alone)
        )
    return {name: (left[name], right[name]) for name in left}


def pairing_name(path: Path) -> str:
    """The name under which a file pairs: without its ending, and a suffix such as `_seg`."""
    return ROLE_SUFFIX.sub("", stem_of(path).removesuffix(".mat"))


def _by_name(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise KneeCartError(f"{folder} is not a folder.")
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if (
            path.name.startswith(".")
            or not (path.is_dir() or ending_of(path) or path.suffix == ".mat")
            or EXTRA_OUTPUT.search(stem_of(path))
        ):
            continue
        name = pairing_name(path)
        if found.setdefault(name, path) != path:
            raise KneeCartError(f"{found[name]} and {path.name} are both named '{name}'.")
    for path in sorted(folder.glob("[!.]*.[dD][cC][mM]")):
        from kneecart.io.dicom_seg_reading import dicom_modality  # noqa: PLC0415 - slow to import

        # Beside a label file of the same name, a SEG is its export.
        if dicom_modality(path) == "SEG":
            found.setdefault(ROLE_SUFFIX.sub("", path.stem), path)
    if not found:
        raise KneeCartError(f"{folder} holds no NRRD, NIfTI or MetaImage file and no DICOM folder.")
    return found
