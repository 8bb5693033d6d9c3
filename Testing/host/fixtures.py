"""The `desktop` fixture. Slicer and Qt are imported only by the tests that ask for it."""

import pytest


@pytest.fixture(scope="session")
def started_desktop(tmp_path_factory):
    from host.desktop import Desktop

    return Desktop(tmp_path_factory.mktemp("slicer"))


@pytest.fixture
def desktop(started_desktop):
    """An empty scene and no panel yet. A message that the test did not take from `messages` fails it."""
    yield started_desktop
    unread = list(started_desktop.messages)
    started_desktop.reset()
    assert not unread
