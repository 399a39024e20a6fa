import pytest

import textmetrics as tm


@pytest.fixture(scope="session")
def fast():
    return tm.load("moverscore:preset=fast")


@pytest.fixture(scope="session")
def default():
    return tm.rewards.Reward()
