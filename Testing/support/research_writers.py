"""A Scan as the research programs write it, after their own source and real headers."""

import h5py
import numpy as np
import scipy.io
from scipy.spatial.transform import Rotation

from support.scan import SLABS, Scan, make_scan


def along_the_slab(scan):
    """m/s along rising slice, row and column numbers."""
    return [scan.along(direction) / 100 for direction in (scan.normal, scan.column, scan.row)]


def flownet(scan, path, **changes):
    """As 4DFlowNet's DICOM converter: [frame, slice, row, column], and dx as row, column, slice."""
    frames = len(scan.times)
    fields = {"triggerTimes": scan.times, "dx": np.tile(np.array(scan.spacing)[[1, 0, 2]], (frames, 1))}
    vencs = np.array(scan.venc)[[0, 2, 1]] / 100
    for name, values, venc, gain in zip("uvw", along_the_slab(scan), vencs, (0.5, 1, 1.5), strict=True):
        fields |= {name: values, f"mag_{name}": gain * scan.magnitude, f"venc_{name}": np.full(frames, venc)}
    with h5py.File(path, "w") as file:
        for name, values in (fields | changes).items():
            if values is not None:
                file.create_dataset(name, data=np.asarray(values, "f4"), compression="gzip")
    return path


def flownet_of(exam, path, letters, signs=(1, 1, 1)):
    """An Exam whose axes are reordered to run nearest to the letters, with its components times `signs`."""
    axes = exam.grid.steps / exam.grid.spacing_mm[:, None]
    wanted = np.array(
        [np.eye(3)["RASLPI".index(each) % 3] * (1 if each in "RAS" else -1) for each in letters]
    )
    order = np.abs(wanted @ axes.T).argmax(axis=1)
    ways = np.sign(np.sum(wanted * axes[order], axis=1))

    def turned(frames):
        return np.flip(frames.transpose(0, *(order + 1)), tuple(np.flatnonzero(ways < 0) + 1))

    with h5py.File(path, "w") as file:
        file["dx"], file["triggerTimes"] = [exam.grid.spacing_mm[order][[1, 2, 0]]], exam.times_ms
        file["mag_u"] = turned(exam.magnitude)
        for name, axis in zip("uvw", axes[order] * (ways * signs)[:, None], strict=True):
            file[name] = turned(exam.velocity @ axis.astype("f4")) / 1000
            file[f"venc_{name}"] = [exam.venc_mm_s.max() / 1000]
    return path


def mrstruct(scan, folder, version=5, user=None, **changes):
    """As Northwestern's script: [row, column, slice, direction, frame], with the VENC in m/s."""
    folder.mkdir(parents=True, exist_ok=True)
    edges = np.eye(4)
    edges[:3] = np.column_stack([*scan.steps[[1, 0, 2]], scan.origin])
    through, down, across = along_the_slab(scan)
    vencs = {"venc_in_plane": scan.venc[1] / 100, "venc_through_plane": scan.venc[0] / 100}
    fields = {
        "dim1": "size_x",
        "vox": [scan.spacing[1], scan.spacing[0], scan.spacing[2], 0],
        "edges": edges,
        "orient": "",
        "ti": [],
        "patient": "Doe^Jane",
        "user": user or {**vencs, "size_t_step": scan.rr / len(scan.times), "nominal_interval": scan.rr},
    } | changes
    arrays = {
        "mag": scan.magnitude.transpose(2, 3, 1, 0),
        "vel": np.array([down, across, through]).transpose(3, 4, 2, 0, 1),
    }
    for name, values in arrays.items():
        save_struct(folder / f"{name}_struct.mat", {"dataAy": values, **fields}, version)
    return folder


def save_struct(path, struct, version=5):
    if version == 5:
        scipy.io.savemat(path, {"mrStruct": struct}, do_compression=True)
        return path
    with h5py.File(path, "w", userblock_size=512) as file:
        _as_matlab(file, "mrStruct", struct)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def _as_matlab(parent, name, value):
    kind = "struct" if isinstance(value, dict) else "char" if isinstance(value, str) else "double"
    if kind == "struct":
        item = parent.create_group(name)
        for key, inner in value.items():
            _as_matlab(item, key, inner)
    else:
        values = np.array(list(map(ord, value)), "u2") if kind == "char" else np.array(value, float)
        item = parent.create_dataset(name, data=np.atleast_2d(values).T if values.size else np.zeros(2, "u8"))
        if not values.size:
            item.attrs["MATLAB_empty"] = np.uint8(1)
    item.attrs["MATLAB_class"] = np.bytes_(kind)


def philips_scan(slab="sagittal", angulation=(6.0, -9.0, 21.0), **facts):
    """Philips turns about FH, then AP, then RL. Returns the scan, and its angulation as (ap, fh, rl)."""
    ap, fh, rl = angulation
    row, column = Rotation.from_euler("zyx", (fh, ap, rl), degrees=True).apply(SLABS[slab])
    scan = make_scan(slab, **facts)
    return Scan(**(vars(scan) | {"row": row, "column": column})), angulation


PAR = """# === DATA DESCRIPTION FILE ======================================================
#
# CLINICAL TRYOUT             Research image export tool     V4.2
#
.    Patient name                       :   Doe Jane
.    Protocol name                      :   4D flow
.    Examination date/time              :   2020.01.01 / 10:00:00
.    Acquisition nr                     :   {acquisition}
.    Reconstruction nr                  :   {number}
.    Max. number of cardiac phases      :   {frames}
.    Max. number of slices/locations    :   {slices}
.    Scan mode                          :   3D
.    A line of some later release       :   1
.    Angulation midslice(ap,fh,rl)[degr]:   {angulation}
.    Off Centre midslice(ap,fh,rl) [mm] :   {centre}
.    Phase encoding velocity [cm/sec]   :   {vencs}
.    Dynamic scan      <0=no 1=yes> ?   :   0
#
# === IMAGE INFORMATION ==========================================================

{table}

# === END OF DATA DESCRIPTION FILE ===============================================
"""


def parrec(scan, angulation, folder, *, offline=False, acquisition=7, stem="flow"):
    """A pair for each direction. A scanner adds one for the magnitude; MRecon puts it in each, in radians."""
    folder.mkdir(parents=True, exist_ok=True)
    slab = np.array([scan.row, scan.column, scan.normal])
    magnitude = (0, 0 if offline else 2, scan.magnitude * 2, 0, 0.5)
    angiogram = (0, 4, scan.magnitude[::-1], 0, 1)
    pairs = [] if offline else [([0, 0, 0], [angiogram, magnitude])]
    for axis, venc in enumerate(scan.venc):
        direction = slab[np.abs(slab[:, axis]).argmax()]
        stored = np.rint((scan.along(direction * np.sign(direction[axis])) / venc + 1) * 2047.5)
        reach = 3142 if offline else venc
        phase = (3, 0 if offline else 4, stored, -reach, reach / 2047.5)
        pairs.append((np.eye(3)[axis] * venc, [magnitude if offline else angiogram, phase]))
    for number, (vencs, kinds) in enumerate(pairs, 1):
        lines, images = _table(scan, angulation, kinds, offline)
        text = PAR.format(
            acquisition=acquisition,
            number=1 if offline else number,
            frames=len(scan.times),
            slices=scan.magnitude.shape[1],
            angulation=_numbers(angulation),
            centre=_centre(scan, (scan.magnitude.shape[1] - 1) / 2),
            vencs=_numbers(vencs),
            table="\n".join(lines),
        )
        par, rec = (".par", ".rec") if offline else (".PAR", ".REC")
        (folder / f"{stem}{number}{par}").write_text(text, newline="\r\n")
        (folder / f"{stem}{number}{rec}").write_bytes(np.array(images, "<u2").tobytes())
    return folder


def _table(scan, angulation, kinds, offline):
    frames, slices, rows, columns = scan.magnitude.shape
    places = [(kind, t, k) for kind in kinds for t in range(frames) for k in range(slices)]
    order = np.random.default_rng(0).permutation(len(places))
    orientation = 1 + ["axial", "sagittal", "coronal"].index(scan.slab)
    lines, images = [], [None] * len(places)
    for index, ((kind, sequence, stored, intercept, slope), t, k) in zip(order, places, strict=True):
        images[index] = stored[t, k]
        lines.append(
            f"{k + 1} 1 1 {t + 1} {kind} {sequence} {index} 16 {'9.821429e+01' if offline else 98} "
            f"{columns} {rows} {intercept} {slope:.6f} 1.3 2048 3891 {_numbers(angulation)} "
            f"{_centre(scan, k)} {scan.spacing[2]} 0 0 {orientation} "
            f"0 2 {_numbers(scan.spacing[:2])} 2.06 0 {scan.times[t]} 0 1 8 "
            f"{'0.0 0.0 0.0' if offline else '75 0 0'} 1 0 1 1 7 0 0 0 0 1"
        )
    return lines, images


def _centre(scan, index):
    rows, columns = scan.magnitude.shape[2:]
    left, posterior, head = scan.position(index) + [(columns - 1) / 2, (rows - 1) / 2] @ scan.steps[:2]
    return _numbers((posterior, head, left))


def _numbers(values):
    return " ".join(f"{value:.3f}" for value in values)
