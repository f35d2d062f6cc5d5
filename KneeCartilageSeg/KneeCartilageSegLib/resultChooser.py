"""Two lists that choose which of a result's maps and tables the views show."""

from typing import TYPE_CHECKING, Any

from KneeCartilageSegLib.colourings import shownName
from KneeCommon.nodes.tables import showTable
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.choices import fillList

if TYPE_CHECKING:
    from KneeCartilageSegLib.logic import KneeCartilageSegLogic


class ResultChooser:
    """Follows one table node. `mainTitle` is what that table is called among its further ones."""

    def __init__(
        self, logic: "KneeCartilageSegLogic", mapList: Any, tableList: Any, mainTitle: str
    ) -> None:
        self._logic, self._mapList, self._tableList = logic, mapList, tableList
        self._mainTitle = mainTitle
        self._table: Node = None
        mapList.connect("activated(int)", self._onMap)
        tableList.connect("activated(int)", self._onTable)

    def follow(self, tableNode: Node) -> bool:
        """List what a table has to show, and say whether that is anything."""
        self._table = tableNode
        maps, tables = self._logic.mapTitles(tableNode), self._logic.resultTables(tableNode)
        fillList(self._mapList, maps)
        self._mapList.setCurrentIndex(self._mapList.findData(shownName(tableNode)))
        self._mapList.enabled = bool(maps)
        titles = {key: key.replace("_", " ").capitalize() for key in tables}
        fillList(self._tableList, {"": self._mainTitle} | titles)
        return bool(maps or tables)

    def showResult(self, tableNode: Node) -> None:
        """Follow a table that was just filled, and show it."""
        self.follow(tableNode)
        self._onTable()

    def _onMap(self) -> None:
        self._logic.showMap(self._table, self._mapList.currentData)

    def _onTable(self) -> None:
        tables = self._logic.resultTables(self._table)
        showTable(tables.get(self._tableList.currentData, self._table))
