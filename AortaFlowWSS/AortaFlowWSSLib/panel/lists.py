"""Combo boxes whose items follow the scene."""

from collections.abc import Mapping
from typing import Any


def fill_list(box: Any, items: Mapping[str, str], wanted: str | None = None) -> str:
    """Select `wanted`, or else what was selected, or else the first. Returns the selected item's key.

    Items that are already there are left alone, so that an open list does not close.
    """
    wanted = box.currentData if wanted is None else wanted
    if [(box.itemData(index), box.itemText(index)) for index in range(box.count)] != list(items.items()):
        box.clear()
        for key, text in items.items():
            box.addItem(text, key)
    box.currentIndex = list(items).index(wanted) if wanted in items else 0
    return box.currentData or ""
