"""The desktop's Python helpers that the wheel lacks: translation, pip, Sample Data and DICOM plugins."""

import importlib.metadata
import subprocess
import types

import slicer

from host.dicom_browser import DicomDatabase, DICOMLoadable, DICOMPlugin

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


def modules():
    importlib.metadata.version = version
    slicer.dicomDatabase = DicomDatabase()
    return {
        "slicer.i18n": {"tr": tr, "translate": translate},
        "slicer.packaging": {"pip_install": pip_install},
        "SampleData": {"SampleDataLogic": SampleDataLogic},
        "DICOMLib": {"DICOMLoadable": DICOMLoadable, "DICOMPlugin": DICOMPlugin},
    }
