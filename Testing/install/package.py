"""Writes the zip that Slicer's Extensions Manager takes with "Install from file". It needs no Slicer build.

Usage: python Testing/install/package.py OUT.zip [--macos REVISION]
"""

import argparse
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

ROOT = Path(__file__).resolve().parents[2]
NAME, SLICER = "AortaFlow", "Slicer-5.12"
FOLDERS = ("src", "AortaFlowSeg", "AortaFlowWSS")
DESCRIPTION = """\
scm NA
depends NA
category Cardiac
contributors The AortaFlow contributors
description Segments the aorta in 4D flow MRI and maps its wall shear stress. For research use.
enabled 1
"""


def write_package(path, macos_revision=None):
    """Slicer takes what is in the one top folder; on macOS, from a place there that names its revision."""
    top = NAME
    if macos_revision:
        top += f"/Slicer.app/Contents/Extensions-{macos_revision}/{NAME}"
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        archive.writestr(f"{top}/share/{SLICER}/{NAME}.s4ext", DESCRIPTION)
        archive.write(ROOT / "LICENSE", f"{top}/LICENSE")
        for folder in (ROOT / name for name in FOLDERS):
            for file in sorted(folder.rglob("*")):
                if file.is_file() and file.suffix != ".pyc" and file.name != "CMakeLists.txt":
                    archive.write(file, f"{top}/lib/{SLICER}/qt-scripted-modules/{file.relative_to(folder)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--macos", metavar="REVISION", help="slicer.app.revision of the Slicer to install in")
    options = parser.parse_args()
    write_package(options.out, options.macos)
