import pytest

import kneecart
from kneecart.simulate.mean_knee import mean_knee
from kneecart.simulate.scans import Protocol, simulate_scan


@pytest.fixture(scope="session")
def knee():
    """A small simulated right knee: its scan and its exact labels."""
    protocol = Protocol(voxel=(0.7, 0.7, 1.2), field_of_view=(110, 115, 100), wear=0)
    return simulate_scan(mean_knee(), 7, protocol)


@pytest.fixture(scope="session")
def segmented(knee):
    return kneecart.segment(knee[0])
