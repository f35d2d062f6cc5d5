"""What a method can give beside its labels, when a setting asks for it."""

from dataclasses import dataclass, field, replace

from kneecart.image.orientation import Turn
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume
from kneecart.io.model_file import Model
from kneecart.labels.structures import STRUCTURES
from kneecart.shape.mesh import Mesh

LABEL_EXTRAS = ("before_alignment", "lost_tissue")
"""The fields of `Extras` that are label maps."""


@dataclass(frozen=True)
class SearchStep:
    """One iteration of an appearance model's search."""

    sigma: float
    """The blur of its scale, in mm."""
    error: float
    """The RMS difference between the scan's texture and the model's, which it set out to reduce."""
    mesh: Mesh
    """Where it ended."""


@dataclass(frozen=True)
class Surface:
    """The mesh that a method fitted to a structure."""

    structure: int
    mesh: Mesh
    with_cartilage: bool = False
    """For a bone, whether the mesh encloses its cartilage too."""
    steps: tuple[SearchStep, ...] = ()
    """How an appearance model got there."""

    def moved(self, matrix: Array) -> "Surface":
        """Apply a 4 x 4 transform."""
        steps = tuple(replace(step, mesh=step.mesh.moved(matrix)) for step in self.steps)
        return replace(self, mesh=self.mesh.moved(matrix), steps=steps)

    @property
    def name(self) -> str:
        """For its file or node, such as `surface_femur_with_cartilage`."""
        return f"surface_{STRUCTURES[self.structure].key}{'_with_cartilage' * self.with_cartilage}"


@dataclass(frozen=True)
class Extras:
    """By-products. A method's volumes may lie on any grid; a result's lie on the scan's."""

    probabilities: dict[str, Volume] = field(default_factory=dict)
    """By a structure's key; `auto` has `TC` for both tibial plates, and `menisci`."""
    before_alignment: Volume | None = None
    """The labels after the first pass of `knn`."""
    surfaces: tuple[Surface, ...] = ()
    graph: Model | None = None
    """The columns of `logismos`, with which a second run only solves again."""
    lost_tissue: Volume | None = None
    """Labels of what an appearance model's plates hold and the segmentation lacks."""

    def surface(self, structure: int, *, with_cartilage: bool = False) -> Mesh:
        """One of `surfaces`."""
        meshes = {(s.structure, s.with_cartilage): s.mesh for s in self.surfaces}
        return meshes[structure, with_cartilage]

    def onto_scan(self, upright: Grid, turn: Turn) -> "Extras":
        """Carried back from the upright right knee, whose grid is given, to the scan's own."""

        def carried(volume: Volume, *, nearest: bool = False) -> Volume:
            return turn.undo(resample(volume, upright, nearest=nearest).array)

        return Extras(
            {key: carried(volume) for key, volume in self.probabilities.items()},
            self.before_alignment and carried(self.before_alignment, nearest=True),
            tuple(surface.moved(turn.to_patient) for surface in self.surfaces),
            self.graph,
            self.lost_tissue and carried(self.lost_tissue, nearest=True),
        )
