"""Keep a knee's doubtful places with its node, so that they move and are saved with it."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kneecart.labels.structures import LABEL_OF
from kneecart.morphometry.places import Place
from KneeCommon.nodes.results import PLACES
from KneeCommon.nodes.volumes import Node, toWorld


def writePlaces(labelNode: Node, places: Iterable[Place]) -> None:
    """Store places that lie in the world."""
    toLocal = np.linalg.inv(toWorld(labelNode))
    labelNode.SetAttribute(PLACES, json.dumps([place.moved(toLocal).to_json() for place in places]))


def readPlaces(labelNode: Node) -> list[Place] | None:
    """The stored places, in the world; `None` if none have been looked for."""
    if not (text := labelNode.GetAttribute(PLACES)):
        return None
    return [placeFromJson(entry).moved(toWorld(labelNode)) for entry in json.loads(text)]


def placeFromJson(entry: Mapping[str, Any]) -> Place:
    """The inverse of `Place.to_json`."""
    texts = entry["region"], entry["reason"]
    return Place(np.array(entry["point"]), LABEL_OF[entry["plate"]], *texts, entry["weight"])
