"""File names for messages, which end up in logs. Siemens and many archives name files after the patient."""

import re
from collections.abc import Iterable

from AortaFlowSegLib.exam import Identity

SHORTEST_WORD = 2  # an initial would match half of all names


def masked(file_name: str, patients: Iterable[Identity | None]) -> str:
    """With an asterisk for each word of a patient's name or ID."""
    texts = (text for each in set(patients) if each for text in (each.patient_name, each.patient_id))
    private = {word.casefold() for text in texts for word in re.findall(r"[^\W_]+", text)}

    def shown(word: re.Match[str]) -> str:
        return "*" if len(word[0]) >= SHORTEST_WORD and word[0].casefold() in private else word[0]

    return re.sub(r"[^\W_]+", shown, file_name)
