from dataclasses import dataclass
from typing import Literal

import pytest

from kneecart import UsageError
from kneecart.settings import build_settings, setting


@dataclass(frozen=True)
class Example:
    count: int = setting(3, "", 1, 9)
    scales: tuple[float, ...] = setting((1.0,), "", 0, 5)
    on: bool = setting(True, "")
    form: Literal["a", "b"] = setting("a", "")
    noise: float | None = setting(None, "", 0)


def test_typed_text_and_values_give_the_same_settings():
    typed = build_settings(Example, {"count": "4", "scales": "0.5, 2", "on": "No", "form": "B"})
    assert typed == build_settings(
        Example, {"count": 4, "scales": [0.5, 2], "on": False, "form": "b"}
    )
    assert typed == Example(4, (0.5, 2.0), False, "b")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"cuont": 1}, "There are: count"),
        ({"count": 2.5}, "whole number"),
        ({"count": 10}, "between 1 and 9"),
        ({"count": "9" * 400}, "between 1 and 9"),
        ({"noise": -1}, "a finite number from 0 up"),
        ({"noise": "inf"}, "a finite number from 0 up"),
        ({"scales": "nan"}, "between"),
        ({"on": "maybe"}, "true"),
        ({"form": "c"}, "one of a, b"),
    ],
)
def test_a_wrong_setting_is_named(values, cause):
    with pytest.raises(UsageError, match=cause):
        build_settings(Example, values)
