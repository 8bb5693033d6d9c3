"""The DICOM browser's part in a load: its plugins' base, its database, and which loadables it ticks."""

import slicer

SERIES_UID = "0020,000E"
# That of Slicer's image sequence plugin for a cine, the highest of its own.
OWN_CONFIDENCE = 1.05


class DICOMLoadable:
    def __init__(self):
        self.files, self.name, self.tooltip, self.warning = [], "Unknown", "", ""
        self.selected, self.confidence = False, 0.5


class DICOMPlugin:
    def __init__(self):
        self.loadType, self.tags = "Generic DICOM", {}

    def examine(self, fileList):
        return self.examineForImport(fileList)


class DicomDatabase:
    def fileValue(self, path, tag):
        """A top-level element as text; empty if it is absent."""
        import pydicom

        element = pydicom.dcmread(path, stop_before_pixels=True).get(int(tag.replace(",", ""), 16))
        if element is None or element.is_empty:
            return ""
        return "\\".join(map(str, element.value)) if element.VM > 1 else str(element.value)


def examine(series):
    """The loadables of the registered plugins, and Slicer's own for each series, as a script gets them."""
    pairs = []
    for plugin in (kind() for kind in slicer.modules.dicomPlugins.values()):
        pairs += [(plugin, each) for each in plugin.examineForImport(series) or plugin.examine(series)]
    for files in series:
        own = DICOMLoadable()
        own.files, own.confidence = files, OWN_CONFIDENCE
        pairs.append((None, own))
    by_series = {}
    for _, loadable in pairs:
        by_series.setdefault(slicer.dicomDatabase.fileValue(loadable.files[0], SERIES_UID), []).append(
            loadable
        )
    for rivals in by_series.values():
        for loadable in rivals:
            loadable.selected = loadable.confidence == max(each.confidence for each in rivals)
    return [(plugin, loadable) for plugin, loadable in pairs if loadable.selected]


def ticked(series):
    """The browser's table unticks a loadable with the same files as an earlier one of its plugin."""
    first = {}
    for plugin, loadable in examine(series):
        first.setdefault((plugin, frozenset(loadable.files)), (plugin, loadable))
    return list(first.values())
