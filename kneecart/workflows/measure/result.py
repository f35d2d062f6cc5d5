"""The result of measuring one knee."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from kneecart.image.orientation import Side
from kneecart.image.threads import Background, in_threads
from kneecart.image.volume import Array, Volume
from kneecart.labels.findings import Finding
from kneecart.labels.structures import BONES, STRUCTURES
from kneecart.labels.verdicts import Standings, standings_to_json
from kneecart.morphometry.common_maps import CommonMaps, to_common_mesh
from kneecart.morphometry.measures import MEASURES, Values
from kneecart.morphometry.menisci.mapping import MeniscusMap
from kneecart.morphometry.places import Place
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.regions import PLATE_REGION
from kneecart.morphometry.settings import MeasureSettings
from kneecart.report import palettes
from kneecart.report.flat_maps import FlatMap, flatten_plates
from kneecart.report.map_views import MapSection
from kneecart.report.menisci import draw_menisci
from kneecart.report.slice_stack import Overlay, SliceStack
from kneecart.report.viewer import viewer_data, write_with_viewer
from kneecart.shape.mesh import Mesh
from kneecart.shape.pose import transform_points
from kneecart.shape.surfaces import extract_surface
from kneecart.workflows.region_table import RegionTable, Surface
from kneecart.workflows.result_files import MEASUREMENT_FILES


@dataclass(frozen=True, repr=False)
class Measurement(RegionTable):
    """One knee's cartilage volumes, areas and thicknesses by region, and its menisci's measures."""

    files = MEASUREMENT_FILES

    name: str
    values: dict[str, Values]
    """Such as `values["cMF"]["ThCtAB"]`. It is `None` where one of the findings says why."""
    findings: tuple[Finding, ...]
    side: Side
    method: str | None
    """The method that made the labels, if that is known."""
    settings: MeasureSettings
    maps: dict[int, PlateMap]
    """Each plate's thickness over its bone, by its label, on the upright right knee."""
    labels: Volume
    """The labels that were measured, on the upright right knee too."""
    to_patient: Array
    """The 4 x 4 transform from that knee to the patient's LPS space."""
    slices: Image.Image = field(default_factory=lambda: Image.new("RGB", (1, 1)))
    """The report's picture of slices with outlines."""
    vertex_maps: dict[str, dict[int, Array]] = field(default_factory=dict)
    """Further values such as T2, by name and plate: `(n,)` on the mesh in `maps`, NaN for none."""
    inputs: tuple[Path, ...] = ()
    """The files that it was made from, which `save` never replaces."""
    menisci: dict[int, MeniscusMap] = field(default_factory=dict)
    """Each meniscus from above its tibial plate, by its label, on the upright right knee."""
    overlays: tuple[Overlay, ...] = ()
    """Each map that was measured, such as T2, as it lies on the upright right knee."""
    standings: Standings = field(default_factory=dict)
    """By each plate's label, whether it is automatic, accepted, corrected or rejected."""
    places: tuple[Place, ...] = ()
    """Where to look first for errors, worst first, in the patient's LPS mm."""
    stack: SliceStack | None = None
    """The slices that the report scrolls through."""

    def flat_maps(self) -> dict[str, FlatMap]:
        """The report's thickness maps by their titles. Each pixel leads to a point of the scan."""
        return {t: flat.moved(self.to_patient) for t, flat in flatten_plates(self.maps).items()}

    def summary(self) -> dict[str, Any]:
        """The table, the findings, the plates' `review` and the `places`, as in the JSON file."""
        places = [place.to_json() for place in self.places]
        return super().summary() | {"review": standings_to_json(self.standings), "places": places}

    def surfaces(self) -> dict[str, Surface]:
        """The subchondral bone area (tAB) of `FC`, `MT`, `LT` and `P`, as meshes in the patient.

        Each vertex has a `thickness` in mm, a flag `denuded`, and the number of its `region`;
        and for a map such as T2 also `T2`, `T2_deep` and `T2_superficial`.
        """
        return {
            PLATE_REGION[plate]: self.move_to_patient(
                plate_map.surface(
                    **{n: v[plate] for n, v in self.vertex_maps.items() if plate in v}
                )
            )
            for plate, plate_map in self.maps.items()
        }

    def common_maps(self) -> CommonMaps:
        """`thickness` in mm, the `vertex_maps`, `position` in the patient's LPS mm, and `region`.

        Bare bone has a thickness of 0. Outside tAB, and where the table is empty, values are NaN.
        """
        layers = {plate: plate_map.cartilage for plate, plate_map in self.maps.items()}
        thickness = {plate: layer.thickness for plate, layer in layers.items()}
        positions = {p: transform_points(self.to_patient, layers[p].positions) for p in layers}
        arrays = {"thickness": thickness, **self.vertex_maps, "position": positions}
        return to_common_mesh(self.maps, arrays, self.values)

    def move_to_patient(self, surface: Surface) -> Surface:
        """Carry a surface of the upright right knee back to where the knee lay in the scanner."""
        mesh, values = surface
        return mesh.moved(self.to_patient), values

    def _title(self) -> str:
        return f"Measurement of '{self.name}': a {self.side} knee"

    def _value_columns(self) -> dict[str, dict[str, Values]]:
        return {"value": self.values}

    def _status_columns(self) -> dict[str, Standings]:
        return {"status": self.standings}

    def _provenance(self) -> dict[str, Any]:
        return {"method": self.method, "side": self.side, "settings": asdict(self.settings)}

    def _mesh_files(self) -> dict[str, Surface]:
        files = {f"thickness_{name}.vtp": surface for name, surface in self.surfaces().items()}
        for label, mesh in zip(STRUCTURES, in_threads(self._surface_of, STRUCTURES), strict=True):
            if mesh:
                files[f"{STRUCTURES[label].key}.stl"] = self.move_to_patient((mesh, {}))
        return files

    def _surface_of(self, label: int) -> Mesh | None:
        mask = self.labels.with_array(self.labels.array == label)
        return extract_surface(mask, 1.0 if label in BONES else 0.6) if mask.array.any() else None

    def _write_report(self, path: Path) -> None:
        from_above, flat_maps = Background(draw_menisci, self.menisci), self.flat_maps()
        viewer = viewer_data(self.stack, self.places, flat_maps)
        write_with_viewer(
            "measurement.html", path, viewer, self.slices, result=self, measures=MEASURES.values(),
            maps={title: flat.picture for title, flat in flat_maps.items()},
            palette=palettes.THICKNESS, denuded=palettes.DENUDED,
            menisci=self._meniscus_measures(), from_above=from_above.result(),
            heights=palettes.HEIGHT,
            map_sections=MapSection.all(
                {one.name: one.palette for one in self.overlays}, self.maps, self.vertex_maps
            ),
        )  # fmt: skip
