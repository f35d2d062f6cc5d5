"""The panel's section for T2 and T1rho."""

from typing import TYPE_CHECKING, cast

from kneecart.errors import KneeCartError
from kneecart.relaxometry.settings import MAP_NAMES, Kind, RelaxSettings
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.choices import fillList
from KneeCommon.panels.settingsForm import SettingsForm

if TYPE_CHECKING:
    from KneeCartilageSegLib.widget import KneeCartilageSegWidget


class RelaxSection:
    """Gives the chosen knee its maps, which Measure then reads."""

    def __init__(self, panel: "KneeCartilageSegWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        ui = self.ui
        self.form = SettingsForm(RelaxSettings, "relax", panel.bindings, ui.relaxSettingsBox)
        panel.bindChoice(
            "RelaxKind", ui.relaxKindSelector, {"": "From the series' name", **MAP_NAMES}
        )
        panel.bind(
            RelaxFolder=ui.relaxFolderPath,
            RelaxFile=ui.relaxFilePath,
            RelaxTimes=ui.relaxTimesEdit,
            RelaxSeries=ui.relaxSeriesEdit,
            ReadyMap=ui.readyMapSelector,
            ReadyMapName=ui.readyMapNameEdit,
        )
        ui.relaxButton.connect("clicked()", self.onMake)
        ui.addMapButton.connect("clicked()", self.onAdd)
        ui.removeMapButton.connect("clicked()", self.onRemove)

    @property
    def knee(self) -> Node:
        """The knee under review or, before there is one, the scan."""
        return self.panel.reviewSection.knee or self.ui.inputSelector.currentNode()

    def refresh(self) -> None:
        """List the knee's maps."""
        ui, value, maps = self.ui, self.panel.bindings.value, self.panel.logic.maps(self.knee)
        ui.relaxKneeLabel.text = f"Maps of '{self.knee.GetName()}'" if self.knee else "No knee yet"
        ui.relaxFolderPath.enabled = not value("RelaxFile")
        ui.relaxButton.enabled = bool(value("RelaxFile") or value("RelaxFolder"))
        ui.addMapButton.enabled = bool(self.knee and value("ReadyMap") and value("ReadyMapName"))
        titles = {name: f"{name}: {node.GetName()}" for name, node in maps.items()}
        fillList(ui.kneeMapSelector, titles or {"": "None"})
        ui.kneeMapSelector.enabled = ui.removeMapButton.enabled = bool(maps)

    def onMake(self) -> None:
        """Fit the series in the background."""
        logic, value, knee = self.panel.logic, self.panel.bindings.value, self.knee

        def show(mapNode: Node) -> str:
            # Times that were typed for this series would silently overrule the next one's header.
            for name in ("RelaxFolder", "RelaxFile", "RelaxKind", "RelaxTimes", "RelaxSeries"):
                self.panel.bindings.setValue(name, "")
            self.refresh()
            then = "Press Measure to read it in each region." if knee else "It is of no knee yet."
            return "\n".join([*logic.describeMap(mapNode), then])

        steps = stepsOf(
            logic.relax,
            value("RelaxFile") or value("RelaxFolder"),
            knee,
            kind=cast("Kind | None", value("RelaxKind") or None),
            times=value("RelaxTimes").strip() or None,
            series=value("RelaxSeries").strip() or None,
            settings=self.form.values(),
        )
        self.panel.run(steps, show)

    def onAdd(self) -> None:
        """Add a volume of the scene to the knee's maps."""
        name = self.ui.readyMapNameEdit.text.strip()
        try:
            self.panel.logic.addMap(self.knee, name, self.ui.readyMapSelector.currentNode())
        except KneeCartError as error:
            self.panel.showFailure(error)
            return
        self.refresh()
        self.ui.kneeMapSelector.setCurrentIndex(self.ui.kneeMapSelector.findData(name))

    def onRemove(self) -> None:
        """Take the listed map off the knee."""
        name = self.ui.kneeMapSelector.currentData
        if name in self.panel.logic.maps(self.knee):  # unless its node was deleted meanwhile
            self.panel.logic.removeMap(self.knee, name)
        self.refresh()
