import numpy as np
import pytest
import SimpleITK as sitk
from support import oblique_grid

import kneecart
from kneecart import KneeCartError
from kneecart.image.volume import Volume
from kneecart.io.atomic import atomic_write
from kneecart.io.images import write_volume

VOLUME = Volume(
    np.random.default_rng(0).integers(0, 999, (20, 30, 40), np.int16),
    oblique_grid((20, 30, 40), (1.5, 0.4, 0.3), centre=(5, -60, 20)).affine,
)


@pytest.mark.parametrize("ending", [".nrrd", ".nii.gz", ".nii", ".mha"])
def test_an_oblique_volume_comes_back_as_written(tmp_path, ending):
    path = tmp_path / "Knie Ö 膝" / f"a b{ending}"
    write_volume(VOLUME, path)
    read = kneecart.read_scan(path).volume
    assert np.array_equal(read.array, VOLUME.array)
    assert np.allclose(read.affine, VOLUME.affine, atol=1e-4)


@pytest.mark.parametrize("ending", [".nrrd", ".nii.gz", ".nii", ".mha"])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("kept", [0.001, 0.5, 0.98])
def test_a_truncated_file_is_refused(tmp_path, ending, compressed, kept):
    path = tmp_path / f"scan{ending}"
    sitk.WriteImage(VOLUME.to_sitk(), path, compressed)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(KneeCartError, match="damaged"):
        kneecart.read_scan(path)


def test_a_4d_file_is_refused_unless_it_holds_one_volume(tmp_path):
    sitk.WriteImage(sitk.JoinSeries([VOLUME.to_sitk()]), tmp_path / "one.nrrd")
    sitk.WriteImage(sitk.JoinSeries([VOLUME.to_sitk()] * 2), tmp_path / "two.nii")
    assert np.array_equal(kneecart.read_scan(tmp_path / "one.nrrd").volume.array, VOLUME.array)
    with pytest.raises(KneeCartError, match="4-D"):
        kneecart.read_scan(tmp_path / "two.nii")


def test_too_many_voxels_are_refused_from_the_header(tmp_path):
    path = tmp_path / "huge.nrrd"
    path.write_text("NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4000 4000 4000\nencoding: raw\n\n")
    with pytest.raises(KneeCartError, match="limit"):
        kneecart.read_scan(path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")

    def write_half():
        with atomic_write(path) as draft:
            draft.write_text("ne")
            raise OSError(28, "No space left on device")

    with pytest.raises(KneeCartError, match="No space"):
        write_half()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_draft_lies_beside_its_target_so_that_it_inherits_the_folders_rights(tmp_path):
    with atomic_write(tmp_path / "knee.seg.nrrd") as draft:
        draft.write_text("new")
        assert (draft.parent, draft.suffixes) == (tmp_path, [".seg", ".nrrd"])
    (tmp_path / "plain").touch()
    assert (tmp_path / "knee.seg.nrrd").stat().st_mode == (tmp_path / "plain").stat().st_mode
