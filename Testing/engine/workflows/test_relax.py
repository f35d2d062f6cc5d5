"""`relax` on series as scanners and converters save them."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_files import GRID, change_files, files_in_order, write_series
from scipy import ndimage
from support import REAL, needs_shared, oblique_grid, run

import kneecart
from kneecart.image.resample import resample
from kneecart.image.volume import Volume
from kneecart.shape.pose import motion_about

TRUTH = np.random.default_rng(0).uniform(25, 70, GRID.shape)
DESS = {"RepetitionTime": 25, "FlipAngle": 30, "Manufacturer": "GE MEDICAL SYSTEMS"}


def image_at(time, share=1):
    return np.round(share * 30_000 * np.exp(-time / TRUTH)).astype(np.uint16)


def write_echoes(folder, times, stated=None, **fields):
    for n, (time, tag) in enumerate(zip(times, stated or times, strict=True)):
        write_series(folder, image_at(time), 1 + 10 * n, EchoTime=tag, EchoNumbers=n + 1, **fields)
    return folder


def write_own_series(folder, times, **fields):
    for n, time in enumerate(times, 9):
        own = {"SeriesNumber": n, "SeriesInstanceUID": f"1.{n}", "EchoTime": time} | fields
        write_series(folder / f"s{n}", image_at(time), SeriesDescription=f"TSL {time}", **own)
    return folder


def write_dess(folder, second_time=42.52, **fields):
    for n, (signal, time) in enumerate([(1000, 7.48), (300, second_time)], 1):
        values = np.full(GRID.shape, signal, np.uint16)
        write_series(
            folder / f"echo{n}", values, 10 * n, EchoTime=time, EchoNumbers=n, **DESS | fields
        )
    return folder


def save(path, arrays, vector=False):
    volumes = [Volume(array, GRID.affine).to_sitk() for array in arrays]
    joined = sitk.Compose(volumes) if vector else sitk.JoinSeries(volumes)
    sitk.WriteImage(joined if len(volumes) > 1 else volumes[0], path)
    return path


def check(result, name="T2"):
    assert result.name == name
    assert result.map.grid.matches(GRID)
    assert result.map.array == pytest.approx(TRUTH, rel=3e-3)


def codes(result):
    return [finding.code for finding in result.findings]


def test_the_command_writes_the_map_and_its_quality_with_nan_for_a_poor_fit(tmp_path):
    images = [image_at(time) for time in (1, 10, 30, 60)]
    images[1][3, 2, 1] = 0
    scan = save(tmp_path / "scan.nii.gz", images)
    output = tmp_path / "map.nii.gz"

    result = run("relax", scan, "-o", output, "--kind", "t1rho", "--times", "1,10,30,60")

    assert result.exit_code == 0
    written, quality = (
        Volume.from_sitk(sitk.ReadImage(tmp_path / name))
        for name in ("map.nii.gz", "map_quality.nii.gz")
    )
    assert written.grid.matches(GRID)
    assert np.argwhere(quality.array < 0.99).tolist() == [[3, 2, 1]]
    assert written.array[quality.array > 0.99] == pytest.approx(TRUTH[quality.array > 0.99], 3e-3)
    assert json.loads((tmp_path / "map_fit.json").read_text())["times_ms"] == [1, 10, 30, 60]
    fitted = kneecart.relax(scan, times=[1, 10, 30, 60]).map.array
    assert np.argwhere(np.isnan(fitted)).tolist() == [[3, 2, 1]]


@pytest.mark.parametrize(("name", "vector"), [("a.nrrd", True), ("a.nrrd", False), ("a.nii", True)])
def test_times_may_be_an_axis_or_components_and_in_any_order(tmp_path, name, vector):
    times = [30, 0, 60, 10]
    check(kneecart.relax(save(tmp_path / name, map(image_at, times), vector), times=times))


@pytest.mark.parametrize("typed", ["6.3,12.6,30", "6.3 12.6 30", "6.3; 12.6; 30;", "6,3;12,6;30"])
def test_times_are_read_as_people_type_them(tmp_path, typed):
    scan = save(tmp_path / "a.nii", map(image_at, (6.3, 12.6, 30)))
    assert kneecart.relax(scan, times=typed).times == (6.3, 12.6, 30)


def test_converted_echoes_bring_their_times_in_sidecars(tmp_path):
    for n, time in enumerate([5, 25, 60], 1):
        save(tmp_path / f"knee_e{n}.nii", [image_at(time)])
        tags = {"SeriesNumber": 3, "EchoNumber": n, "EchoTime": time / 1000}
        (tmp_path / f"knee_e{n}.json").write_text(json.dumps(tags))
    check(kneecart.relax(tmp_path))
    check(kneecart.relax(sorted(tmp_path.glob("*.nii"), reverse=True)))


def test_the_first_echo_of_a_spin_echo_train_is_left_out(tmp_path):
    write_echoes(tmp_path, [6.312, 12.624, 18.936, 25.248], ScanningSequence="SE")
    write_series(tmp_path, image_at(6.312, 0.85), EchoTime=6.312, ScanningSequence="SE")

    check(result := kneecart.relax(tmp_path))
    assert result.times == (12.624, 18.936, 25.248)
    assert codes(result) == ["first-echo-dropped"]
    assert len(kneecart.relax(tmp_path, settings={"first_echo": "keep"}).times) == 4
    assert len(kneecart.relax(tmp_path, kind="t1rho").times) == 4


@pytest.mark.parametrize("fields", [{}, {"EchoTime": 3.2}], ids=["in EchoTime", "in the names"])
def test_each_spin_lock_time_may_be_a_series_in_a_folder_of_its_own(tmp_path, fields):
    write_own_series(tmp_path, [0, 10, 40, 80], **fields)
    check(kneecart.relax(tmp_path), "T1rho")
    check(kneecart.relax(tmp_path, times="0,10,40,80"), "T1rho")
    check(kneecart.relax([tmp_path / "s12", tmp_path / "s9"], times=[80, 0]), "T1rho")
    assert kneecart.relax(tmp_path, series="9,11,12").times == (0, 40, 80)


def test_of_a_whole_visit_the_series_with_several_times_is_taken(tmp_path):
    write_echoes(tmp_path / "a", [5, 25, 60])
    other = {"SeriesNumber": 8, "SeriesInstanceUID": "1.8", "RepetitionTime": 900}
    write_series(tmp_path / "b", **other)
    check(result := kneecart.relax(tmp_path))
    assert codes(result) == ["image-chosen"]
    with pytest.raises(kneecart.KneeCartError, match="no series 3"):
        kneecart.relax(tmp_path, series=3)
    with pytest.raises(kneecart.KneeCartError, match="differ in repetition time"):
        kneecart.relax([tmp_path / "a", tmp_path / "b"])


def test_philips_series_are_brought_to_one_scale(tmp_path):
    write_own_series(tmp_path, [0, 20, 50], Manufacturer="Philips")
    write_series(
        tmp_path / "s11", image_at(50, 2), SeriesNumber=11, SeriesInstanceUID="1.11", EchoTime=50,
        Manufacturer="Philips",
    )  # fmt: skip
    for name, slope in {"s9": 0.5, "s10": 0.5, "s11": 1.0}.items():
        change_files(tmp_path / name, lambda image, s=slope: image.add_new(0x2005100E, "FL", s))
    check(kneecart.relax(tmp_path), "T1rho")


@pytest.mark.parametrize(
    ("stated", "given", "cause"),
    [
        ([None] * 3, None, "missing"),
        ([10, 10, 10], None, "equal times"),
        ([0.005, 0.025, 0.06], None, "wrong unit.*seconds"),
        (None, "0.005,0.025,0.06", "wrong unit.*seconds"),
        (None, "5000,25000,60000", "wrong unit.*microseconds"),
        (None, "5,25,25", "equal times"),
        (None, "5,25", "has 2 times, but the scan has 3"),
        (None, "5,-25,nan", "not negative"),
        (None, "5,x,60", "takes numbers"),
        (None, "60,25,5", "does not fall"),
        (None, "25,5,60", "does not fall"),
    ],
)
def test_wrong_times_are_refused_with_the_cause(tmp_path, stated, given, cause):
    write_echoes(tmp_path / "scan", [5, 25, 60], stated)
    with pytest.raises(kneecart.KneeCartError, match=cause):
        kneecart.relax(tmp_path / "scan", tmp_path / "map.nrrd", times=given)
    assert [path.name for path in tmp_path.iterdir()] == ["scan"]


def test_a_time_that_lacks_a_slice_is_refused(tmp_path):
    files_in_order(write_echoes(tmp_path, [5, 25, 60]))[-1].unlink()
    with pytest.raises(kneecart.KneeCartError, match="slice is missing"):
        kneecart.relax(tmp_path)


@pytest.mark.parametrize("second_time", [42.52, 7.48])
def test_a_desss_spoiler_comes_from_settings_or_tags_or_is_said_to_be_assumed(
    tmp_path, second_time
):
    write_dess(tmp_path, second_time, SeriesDescription="qDESS" if second_time < 25 else "")
    assumed = kneecart.relax(tmp_path)
    given = kneecart.relax(tmp_path, settings={"spoiler_area": 3132, "spoiler_time": 1760})

    def add_tags(image):
        block = image.private_block(0x0019, "GEMS_ACQU_01", create=True)
        block.add_new(0xB6, "DS", 3132)
        block.add_new(0xB7, "DS", 1760)

    for folder in tmp_path.iterdir():
        change_files(folder, add_tags)
    tagged = kneecart.relax(sorted(tmp_path.iterdir()))
    overridden = kneecart.relax(tmp_path, settings={"spoiler_area": 0})

    results = assumed, given, tagged, overridden
    means = [result.map.array.mean() for result in results]
    assert means == pytest.approx([32.79, 33.27, 33.27, 32.79], abs=0.01)
    assert [codes(result) for result in results] == [["spoiler-assumed"], [], [], []]


def test_a_dess_without_a_header_is_not_fitted_as_a_plain_decay(tmp_path):
    echoes = [np.full(GRID.shape, signal, np.uint16) for signal in (1000, 300)]
    scan = save(tmp_path / "dess.nii", echoes)
    with pytest.raises(kneecart.KneeCartError, match="may be those of a DESS"):
        kneecart.relax(scan, times="7.48,42.52")
    result = kneecart.relax(
        scan, times="7.48,42.52", settings={"sequence": "dess", "flip_angle": 30}
    )
    assert result.map.array == pytest.approx(32.79, abs=0.01)


def test_a_dess_with_combined_echoes_is_refused(tmp_path):
    write_series(tmp_path / "scan", SeriesDescription="SAG_3D_DESS_RIGHT", RepetitionTime=16.3)
    result = run("relax", tmp_path / "scan", "-o", tmp_path / "t2.nrrd")
    assert result.exit_code == 1
    assert "echoes are combined" in result.output


def test_a_time_at_which_the_knee_had_moved_is_aligned():
    grid, times = oblique_grid((30, 64, 64), (2, 1, 1)), [1, 10, 30, 60]
    level, spread = ndimage.gaussian_filter(
        np.random.default_rng(2).normal(size=(2, *grid.shape)), (0, 2, 4, 4)
    )
    truth = 45 + 6 * spread / spread.std()
    images = [Volume(np.exp(0.3 * level / level.std() - t / truth), grid.affine) for t in times]
    still = kneecart.relax(images, times=times)
    motion = motion_about(np.zeros(3), np.array([0.04, 0, -0.02, 2, -1.5, 1]))
    images[2] = resample(images[2].moved(motion), grid, extend=True)

    aligned = kneecart.relax(images, times=times)
    unaligned = kneecart.relax(images, times=times, settings={"align": False})

    assert (codes(still), codes(aligned)) == ([], ["times-aligned"])
    assert np.nanmedian(np.abs(aligned.map.array - truth)) < 0.4
    assert np.nanmedian(np.abs(unaligned.map.array - truth)) > 1.5


@needs_shared
def test_the_real_spin_echo_is_fitted_without_its_first_echo_and_is_not_moved():
    result = kneecart.relax(REAL / "multiecho_t2")
    assert codes(result) == ["first-echo-dropped"]
    assert 30 < np.nanmedian(result.map.array[7, 110:200, 185:205]) < 45  # the calf's muscle
