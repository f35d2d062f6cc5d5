import struct

import numpy as np
import pytest
from support import oblique_grid

import kneecart
from kneecart import KneeCartError
from kneecart.image.volume import Volume
from kneecart.io.images import write_volume

GRID = oblique_grid((20, 30, 40), (1.5, 0.4, 0.3), centre=(5, -60, 20))
VOLUME = Volume(np.random.default_rng(0).integers(0, 999, GRID.shape, np.int16), GRID.affine)
MIRRORED = np.diag([-1.0, 1, 1, 1]) @ GRID.affine
SHIFTED = GRID.affine + np.outer([5, 0, 0, 0], [0, 0, 0, 1])
STRETCHED = GRID.affine * [1, 1, 2, 1]


def write_nifti(path, sform, codes):
    """With `GRID` as its qform."""
    write_volume(VOLUME, path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<2h", content, 252, *codes)
    struct.pack_into("<12f", content, 280, *(sform[:3] * [[-1], [-1], [1]]).ravel())
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    ("sform", "codes", "expected", "used"),
    [
        (GRID.affine, (1, 2), GRID.affine, None),
        (MIRRORED, (1, 0), GRID.affine, None),
        (MIRRORED, (0, 2), MIRRORED, None),
        (MIRRORED, (1, 2), MIRRORED, "sform"),
        (MIRRORED, (1, 1), MIRRORED, "sform"),
        (SHIFTED, (1, 1), SHIFTED, "sform"),
        (SHIFTED, (1, 2), GRID.affine, "qform"),
        (STRETCHED, (0, 2), STRETCHED, "sform"),
    ],
)
def test_a_choice_between_the_transforms_is_named(tmp_path, sform, codes, expected, used):
    scan = kneecart.read_scan(write_nifti(tmp_path / "a.nii", sform, codes))
    assert np.allclose(scan.volume.affine, expected, atol=1e-3)
    assert [f"Used the {used}" in finding.message for finding in scan.findings] == [True] * bool(
        used
    )


def test_a_file_without_an_orientation_needs_its_side(tmp_path):
    write_nifti(tmp_path / "a.nii", GRID.affine, (0, 0))
    header = (
        "NRRD0004\ntype: float\ndimension: 3\nsizes: 40 40 40\nendian: little\nencoding: raw\n\n"
    )
    ramp = np.indices((40, 40, 40), "<f4").sum(0)
    (tmp_path / "b.nrrd").write_bytes(header.encode() + ramp.tobytes())
    for file in tmp_path.iterdir():
        assert [finding.code for finding in kneecart.read_scan(file).findings] == ["no-orientation"]
    with pytest.raises(KneeCartError, match=r"states no orientation.*`side`"):
        kneecart.segment(tmp_path / "b.nrrd")


def test_a_compressed_file_is_read_and_not_the_plain_one_beside_it(tmp_path):
    write_volume(VOLUME.with_array(VOLUME.array // 2), tmp_path / "a.nii")
    write_volume(VOLUME, tmp_path / "a.nii.gz")
    assert np.array_equal(kneecart.read_scan(tmp_path / "a.nii.gz").volume.array, VOLUME.array)


def test_nifti_2_is_refused_as_such(tmp_path):
    (tmp_path / "a.nii").write_bytes(struct.pack("<i8s", 540, b"n+2\0\r\n\x1a\n") + bytes(600))
    with pytest.raises(KneeCartError, match="NIfTI-2"):
        kneecart.read_scan(tmp_path / "a.nii")


def test_a_sheared_stack_is_not_written_as_nifti(tmp_path):
    affine = GRID.affine.copy()
    affine[:3, 2] += 0.17 * affine[:3, 0]
    with pytest.raises(KneeCartError, match="slant"):
        write_volume(Volume(VOLUME.array, affine), tmp_path / "a.nii.gz")
    write_volume(Volume(VOLUME.array, affine), tmp_path / "a.nrrd")
    assert np.allclose(kneecart.read_scan(tmp_path / "a.nrrd").volume.affine, affine)
