"""The desktop's Python helpers that the wheel lacks: translation, pip, Sample Data and DICOM plugins."""

import importlib.metadata
import subprocess
import types

import slicer

sample_sources = {}
# Packages that a test wants to be absent, and those that pip was then asked for.
missing_packages = set()
installations = []
network = types.SimpleNamespace(reachable=True)


def tr(text):
    assert isinstance(text, str)
    return text


def translate(context, text):
    return text


def version(name, real=importlib.metadata.version):
    if name in missing_packages:
        raise importlib.metadata.PackageNotFoundError(name)
    return real(name)


def pip_install(requirements, *, requester=None):
    installations.extend(requirements)
    if not network.reachable:
        raise subprocess.CalledProcessError(1, "pip")
    missing_packages.clear()


class SampleDataLogic:
    @staticmethod
    def registerCustomSampleDataSource(
        category="Custom",
        sampleName=None,
        uris=None,
        fileNames=None,
        nodeNames=None,
        customDownloader=None,
        thumbnailFileName=None,
    ):
        assert uris, "Sample Data loops over the addresses, even with a custom downloader"
        sample_sources[sampleName] = types.SimpleNamespace(customDownloader=customDownloader)


class DICOMLoadable:
    def __init__(self):
        self.files, self.name, self.tooltip, self.warning = [], "Unknown", "", ""
        self.selected, self.confidence = False, 0.5


class DICOMPlugin:
    def __init__(self):
        self.loadType, self.tags = "Generic DICOM", {}


class DicomDatabase:
    def fileValue(self, path, tag):
        """A top-level element as text; empty if it is absent."""
        import pydicom

        element = pydicom.dcmread(path, stop_before_pixels=True).get(int(tag.replace(",", ""), 16))
        if element is None or element.is_empty:
            return ""
        return "\\".join(map(str, element.value)) if element.VM > 1 else str(element.value)


def modules():
    importlib.metadata.version = version
    slicer.dicomDatabase = DicomDatabase()
    return {
        "slicer.i18n": {"tr": tr, "translate": translate},
        "slicer.packaging": {"pip_install": pip_install},
        "SampleData": {"SampleDataLogic": SampleDataLogic},
        "DICOMLib": {"DICOMLoadable": DICOMLoadable, "DICOMPlugin": DICOMPlugin},
    }
