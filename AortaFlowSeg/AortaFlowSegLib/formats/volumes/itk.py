"""Single volumes through SimpleITK, for the mask formats that have no reader or writer here."""

from pathlib import Path

import numpy as np

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.formats.limits import check_voxels
from AortaFlowSegLib.formats.volumes.volume import check_grid
from AortaFlowSegLib.grid import LPS_RAS, Grid


def read_image(path: Path) -> tuple[Grid, np.ndarray]:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO("MetaImageIO")
    try:
        reader.ReadImageInformation()
        if reader.GetDimension() != 3 or reader.GetNumberOfComponents() != 1:
            raise InputError(f"{path.name} is not a mask: it is not one 3D volume of numbers.")
        check_voxels(reader.GetSize()[::-1], path.name)
        image = reader.Execute()
    except RuntimeError as error:
        raise InputError(f"Cannot read {path.name}: it is damaged or not a MetaImage file.") from error
    matrix = np.eye(4)
    matrix[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    matrix[:3, 3] = image.GetOrigin()
    matrix[:3] *= LPS_RAS[:, None]
    grid = Grid(image.GetSize()[::-1], matrix)
    check_grid(grid, path.name)
    return grid, sitk.GetArrayFromImage(image)


def write_image(path: Path, grid: Grid, voxels: np.ndarray) -> None:
    import SimpleITK as sitk

    lps = grid.ijk_to_ras[:3] * LPS_RAS[:, None]
    spacing = grid.spacing_mm[::-1]
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((lps[:, :3] / spacing).ravel().tolist())
    image.SetOrigin(lps[:, 3].tolist())
    known_to_itk = path.with_name(path.name.lower())
    try:
        sitk.WriteImage(image, str(known_to_itk), useCompression=True)
    except RuntimeError as error:
        raise InputError(f"Cannot write {path.name}.") from error
    known_to_itk.rename(path)
