import numpy as np
import pytest
import SimpleITK as sitk
from support import REAL, SHARED, needs_shared

from kneecart import KneeCartError, UsageError, Volume
from kneecart.image.volume import bounding_box
from kneecart.io.label_files import on_grid, read_labels
from kneecart.io.pairing import pair_files
from kneecart.io.segmentations import write_segments
from kneecart.io.stored_labels import whole_numbers
from kneecart.labels.naming import from_names
from kneecart.labels.schemes import TC, structure_named
from kneecart.labels.structures import FC, FEMUR, LTC, MM, MTC, PATELLA, PC

# What each scheme writes for our labels 0 to 9, from the field's own descriptions.
WRITTEN = {
    "kneecart": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9],
    "oai-zib": [0, 1, 2, 3, 4, 4, 0, 0, 0, 0],
    "oai-uq": [0, 1, 2, 3, 4, 4, 5, 6, 0, 0],
    "skm-tea": [0, 7, 2, 8, 3, 4, 9, 1, 5, 6],
}


def numbered(knee, scheme):
    return knee[1].with_array(np.array(WRITTEN[scheme], "f4")[knee[1].array])


@pytest.mark.parametrize("scheme", WRITTEN)
def test_each_scheme_is_read_and_any_other_that_would_misread_it_is_refused(knee, scheme):
    read = read_labels(numbered(knee, scheme), scheme).volume.array
    merged = scheme.startswith("oai")
    expected = [
        0,
        1,
        2,
        3,
        *([TC, TC] if merged else [4, 5]),
        *([0, 0] if scheme == "oai-zib" else [6, 7]),
        *([0, 0] if merged else [8, 9]),
    ]
    assert np.array_equal(read, np.array(expected)[knee[1].array])
    for other in set(WRITTEN) - {scheme} - ({"oai-uq"} if scheme == "oai-zib" else set()):
        with pytest.raises(KneeCartError, match=f"It fits `scheme` {scheme}"):
            read_labels(numbered(knee, scheme), other)


def test_a_users_own_numbering_ignores_other_values(knee):
    read = read_labels(
        knee[1].with_array(knee[1].array.astype("i2") * 100), "200=femoral cartilage, 700=pc"
    )
    assert np.array_equal(read.volume.array, knee[1].array * np.isin(knee[1].array, (FC, PC)))
    with pytest.raises(UsageError, match="no label scheme"):
        read_labels(knee[1], "2=meniscus")
    with pytest.raises(KneeCartError, match="not whole numbers"):
        read_labels(knee[1].with_array(knee[1].array / 2))


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("Femur", FEMUR), ("Left femoral bone", FEMUR), ("FemoralCartilage", FC), ("mtc", MTC),
        ("tibial_cartilage_lateral", LTC), ("Tibial cartilage", TC), ("Patella", PATELLA),
        ("patella cart.", PC), ("Medial meniscus", MM), ("Segment_1", None),
        ("femur lesion", None),
    ],
)  # fmt: skip
def test_segment_names_are_understood(name, label):
    assert structure_named(name) == label


def test_names_win_over_numbers_and_layers_may_overlap(knee, tmp_path):
    labels = knee[1].array
    layers = np.stack(
        [np.isin(labels, (FEMUR, FC)), (labels == FC) * 7 + (labels == PC)], -1
    ).astype("u1")
    segments = [("femoral cartilage", 1, 7), ("femur", 0, 1), ("cyst", 1, 1)]
    fields = [{"Name": n, "Layer": str(layer), "LabelValue": str(v)} for n, layer, v in segments]
    image = sitk.GetImageFromArray(layers, True)
    image.CopyInformation(knee[1].to_sitk())
    for n, segment in enumerate(fields):
        for key, value in segment.items():
            image.SetMetaData(f"Segment{n}_{key}", value)
    sitk.WriteImage(image, tmp_path / "a.seg.nrrd")
    assert np.array_equal(
        read_labels(tmp_path / "a.seg.nrrd").volume.array, labels * (labels <= FC)
    )
    write_segments(knee[1], tmp_path / "b.seg.nrrd", [{"Name": "MTC", "LabelValue": "1"}])
    with pytest.raises(KneeCartError, match="misnamed"):
        read_labels(tmp_path / "b.seg.nrrd")


def test_a_meniscus_drawn_over_a_plate_takes_nothing_from_it(knee):
    labels = knee[1].array
    segments = [("MTC", labels == MTC), ("medial meniscus", np.isin(labels, (MM, MTC)))]
    read = from_names(segments, knee[1].affine, "").volume.array
    assert np.array_equal(read, labels * np.isin(labels, (MM, MTC)))


def test_labels_may_be_cropped_or_in_another_axis_order_but_not_shifted(knee):
    cropped = knee[1].crop(bounding_box(knee[1].array > 0))
    stored = Volume.from_sitk(sitk.DICOMOrient(cropped.to_sitk(), "PIR"))
    assert np.array_equal(on_grid(stored, knee[0].grid, "", "").array, knee[1].array)
    for shift in (0.3, 48):
        affine = stored.affine.copy()
        affine[0, 3] += shift
        with pytest.raises(KneeCartError, match="not on the grid"):
            on_grid(Volume(stored.array, affine), knee[0].grid, "", "")


def test_labels_that_were_scaled_on_saving_are_rounded_but_interpolated_ones_are_not():
    assert whole_numbers(np.array([0, 0.988, 2.012, 0.988, 7]), "").tolist() == [0, 1, 2, 1, 7]
    with pytest.raises(KneeCartError, match="not whole numbers"):
        whole_numbers(np.array([0, 0.1, 0.9, 1]), "")


def test_segments_need_state_no_layer_but_a_wrong_one_is_damage(knee):
    image = knee[1].downsample(2).to_sitk()
    for n, name in enumerate(("femur", "FC")):
        image.SetMetaData(f"Segment{n}_Name", name)
        image.SetMetaData(f"Segment{n}_LabelValue", str(n + 1))
    assert read_labels(image).volume.array.max() == FC
    image.SetMetaData("Segment1_Layer", "1")
    with pytest.raises(KneeCartError, match="damaged: the segment 'FC'"):
        read_labels(image)


def test_files_pair_by_name(tmp_path):
    for name in (
        "a/x.1_0000.nii.gz",
        "a/y/IM1",
        "a/._x.nrrd",
        "a/notes.txt",
        "b/x.1.seg.nrrd",
        "b/y-label.mhd",
        "b/y-label.raw",
        "a/z.nrrd",
        "b/z.segmentation_masks.mhd",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list(pair_files(tmp_path / "a", tmp_path / "b")) == ["x.1", "y", "z"]
    (tmp_path / "b" / "y.nrrd").touch()
    with pytest.raises(KneeCartError, match="both named 'y'"):
        pair_files(tmp_path / "a", tmp_path / "b")


@needs_shared
def test_real_label_maps_in_the_wrong_numbering_are_refused():
    with pytest.raises(KneeCartError, match=r"It fits `scheme` oai-uq\."):
        read_labels(SHARED / "data" / "labels" / "9013161_00m.nii.gz")
    with pytest.raises(KneeCartError, match="No known numbering fits"):
        read_labels(REAL / "pymskt_labels.nrrd")
    scheme = "1=FC,2=MTC,3=LTC,4=PC,5=femur,6=tibia,7=patella"
    assert read_labels(REAL / "pymskt_labels.nrrd", scheme).volume.array.max() == PC
