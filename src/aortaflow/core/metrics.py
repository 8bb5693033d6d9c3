"""Every figure, declared once: its key, label, unit, decimals, and the notices that undermine it.

results.json, the CSV files, the report, the panel and a study all follow these declarations.
Decimals follow what the method can resolve.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

MISSING = "–"


@dataclass(frozen=True)
class Metric:
    key: str  # as in results.json
    label: str
    unit: str = ""
    decimals: int | None = None  # None for text
    undermined_by: frozenset[str] = frozenset()  # codes of notices
    range_key: str = ""  # of its (lowest, highest), if it has them

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def text(self, value: Any) -> str:
        if value is None:
            return MISSING
        return str(value) if self.decimals is None else f"{value:z.{self.decimals}f}"


METRICS: dict[str, Metric] = {}


def _metric(
    key: str, label: str, unit: str, decimals: int, by: Iterable[str] = (), ranged: str = ""
) -> Metric:
    METRICS[key] = Metric(key, label, unit, decimals, frozenset(by), ranged)
    return METRICS[key]


# The codes of notices, by what they do to figures. One that is in no set here flags nothing.
CONTOUR = {
    "unclear_arch",
    "too_wide",
    "bulge",
    "clipped",
    "flow_outside",
    "blood_outside",
    "signal_void",
    "dark_lumen",
    "methods_disagree",
    "neck",
    "pieces",
    "mask_in_pieces",
    "part_missing",
    "short_end",
    "unconfirmed",
    "outside_image",
    "off_vessel",
    "misplaced",
    "too_narrow",
    "too_loose",
    "angiogram_magnitude",
    "wrong_orientation",
}
# A truth's own faults carry this before their codes.
OF_TRUTH = "truth_"
TRUTH_CONTOUR = {OF_TRUTH + code for code in CONTOUR}
# Regions are cut on a truth, so one that is nowhere near the aorta misplaces them.
REGION_CUT = {"truth_off_vessel"}
VELOCITY_FIELD = {
    "scans_by_number",
    "directions_suspected",
    "lossy_compression",
    "residual_aliasing",
    "not_human",
}
VELOCITY = CONTOUR | REGION_CUT | VELOCITY_FIELD
ANY_SHEAR = {"few_frames", "too_few_frames"}
OUR_SHEAR = {*ANY_SHEAR, "estimator_stand_in", "thin_wall_jet"}
ALIASING = {"wraps", "no_venc", "not_unwrapped"}
SHEAR = {*VELOCITY, *OUR_SHEAR, "voxel_size"}
OVER_THE_BEAT = {"reversed_frames", "frame_times_unknown", "partial_coverage", "noise", "frames_held"}
AT_SYSTOLE = {*VELOCITY, "unclear_systole", "not_systole", "too_few_frames"}
SHEAR_AT_SYSTOLE = AT_SYSTOLE | OUR_SHEAR
PEAKS = {*VELOCITY, *ALIASING, "voxel_size", "peaks_blurred", "frame_step", "above_venc", "noise", *ANY_SHEAR}
FLOWS = {
    *VELOCITY,
    *ALIASING,
    "background_phase",
    "offset",
    "reversed_frames",
    "backward_flow",
    "flow_imbalance",
}
VOLUMES = {*FLOWS, "partial_coverage", "rr_inferred", "too_few_frames"}
REGURGITATION = {*VOLUMES, "high_venc", "noise"}
DIRECTED = {*SHEAR_AT_SYSTOLE, "backward_flow"}
TRUTH_PARABOLA = {*TRUTH_CONTOUR, *VELOCITY_FIELD, *ANY_SHEAR, "voxel_size"}
TRUTH_SHEAR = TRUTH_PARABOLA | OUR_SHEAR
TRUTH_MEAN = {*TRUTH_SHEAR, "unclear_systole", "not_systole"}
# Energy sums over many voxels, and the noise's bias is taken off.
ENERGY = PEAKS - {"noise"}
TIMING = {"reversed_frames", "frame_times_unknown", "times_assumed", "partial_coverage"}
PRESSURE = {*PEAKS, *TIMING, "narrow_jet", "backward_flow"}
JET = {*PEAKS, "narrow_jet", "dark_jet"}
DIAMETERS = {*CONTOUR, *REGION_CUT, "voxel_size"}

REGION, PLANE = Metric("region", "Region"), Metric("label", "Plane")
MOMENT = (Metric("frame", "Frame", "", 0), Metric("time_ms", "Time", "ms", 0))
DISTANCE = _metric("distance_mm", "Along the centreline", "mm", 0)
PEAK_WSS = _metric("wss_peak_pa", "Peak WSS", "Pa", 2, SHEAR, "wss_peak_range_pa")
MEAN = _metric("wss_mean_pa", "Mean WSS", "Pa", 2, SHEAR | AT_SYSTOLE, "wss_mean_range_pa")
PARABOLA_MEAN = _metric(
    "parabola_wss_mean_pa", "Mean WSS, parabola", "Pa", 2, {*AT_SYSTOLE, *ANY_SHEAR, "voxel_size"}
)
SD = _metric("wss_sd_pa", "SD", "Pa", 2, SHEAR_AT_SYSTOLE, "wss_sd_range_pa")
P95 = _metric("wss_p95_pa", "95th percentile", "Pa", 2, SHEAR | AT_SYSTOLE, "wss_p95_range_pa")
MAXIMUM = _metric("wss_max_pa", "Maximum WSS", "Pa", 2, PEAKS | OUR_SHEAR, "wss_max_range_pa")
NET_FLOW = _metric("net_flow_ml", "Net flow", "ml", 1, VOLUMES)
PEAK = _metric("peak_velocity_cm_s", "Peak velocity", "cm/s", 0, JET)
LARGEST = _metric(
    "max_diameter_mm",
    "Largest diameter",
    "mm",
    0,
    {*DIAMETERS, "diameter_on_bulge", "thrombus", "diameter_disputed"},
    "max_diameter_range_mm",
)
EQUIVALENT = _metric(
    "equivalent_diameter_mm", "Area-equivalent diameter", "mm", 0, DIAMETERS, "equivalent_diameter_range_mm"
)
DISPLACEMENT = (
    _metric("flow_displacement_mm", "Flow displacement", "mm", 1, AT_SYSTOLE),
    _metric("flow_displacement_percent", "Relative to diameter", "%", 0, AT_SYSTOLE),
)

# The columns of each table.
SEGMENTS = (Metric("segment", "Segment"), LARGEST, PEAK, NET_FLOW, PEAK_WSS, MEAN, PARABOLA_MEAN)
REGIONS = (REGION, PEAK_WSS, MEAN, PARABOLA_MEAN, P95, MAXIMUM, NET_FLOW, PEAK, LARGEST)
WALL = (
    REGION,
    PEAK_WSS,
    MEAN,
    SD,
    P95,
    MAXIMUM,
    _metric("axial_wss_mean_pa", "Axial", "Pa", 2, DIRECTED),
    _metric("circumferential_wss_mean_pa", "Circumferential", "Pa", 2, SHEAR_AT_SYSTOLE),
    _metric("wss_angle_mean_deg", "Angle", "°", 0, DIRECTED),
    _metric("tawss_mean_pa", "Time-averaged", "Pa", 2, SHEAR | OVER_THE_BEAT),
    _metric("osi_mean", "OSI", "", 2, {*VELOCITY, *OUR_SHEAR, *OVER_THE_BEAT, "high_venc"}),
)
AGREEMENT = (
    _metric("dice", "Dice", "", 3, TRUTH_CONTOUR),
    _metric("hausdorff_mm", "Hausdorff", "mm", 1, TRUTH_CONTOUR),
    _metric("hausdorff95_mm", "95% Hausdorff", "mm", 1, TRUTH_CONTOUR),
    _metric("mean_distance_mm", "Mean distance", "mm", 2, TRUTH_CONTOUR),
)
COMPARISON = (
    REGION,
    *AGREEMENT,
    _metric("truth_wss_mean_pa", "Truth's mean WSS", "Pa", 2, TRUTH_MEAN),
    _metric("wss_mean_difference_pa", "Difference in mean", "Pa", 2, TRUTH_MEAN),
    _metric("truth_wss_max_pa", "Truth's maximum", "Pa", 2, TRUTH_SHEAR),
    _metric("wss_max_difference_pa", "Difference in maximum", "Pa", 2, TRUTH_SHEAR),
)
PARABOLA = (
    _metric("parabola_truth_wss_max_pa", "Truth's maximum, parabola", "Pa", 2, TRUTH_PARABOLA),
    _metric("parabola_wss_max_difference_pa", "Difference, parabola", "Pa", 2, TRUTH_PARABOLA),
)
FLOW = (
    PLANE,
    NET_FLOW,
    _metric("forward_flow_ml", "Forward", "ml", 1, VOLUMES),
    _metric("backward_flow_ml", "Backward", "ml", 1, REGURGITATION),
    _metric("regurgitant_fraction_percent", "Regurgitant fraction", "%", 0, REGURGITATION),
    _metric("mean_flow_ml_s", "Mean flow", "ml/s", 0, {*FLOWS, "too_few_frames"}),
    PEAK,
    *DISPLACEMENT,
)
SHUNT = (
    Metric("flows", "Flows"),
    _metric("qp_qs", "Qp/Qs", "", 2, {*FLOWS, "too_few_frames", "pulmonary_flow"}),
)
DIAMETER = (PLANE, DISTANCE, LARGEST, EQUIVALENT)
PULSE_WAVE = (
    Metric("path", "Path"),
    _metric("velocity_m_s", "Pulse wave velocity", "m/s", 1, {"noise", "neck", "off_vessel"}, "interval_m_s"),
)
PRESSURE_DROPS = (
    Metric("path", "Path"),
    _metric("start_mm", "From", "mm", 0),
    _metric("end_mm", "To", "mm", 0),
    _metric("peak_drop_mmhg", "Peak drop", "mmHg", 1, PRESSURE),
    _metric("mean_drop_mmhg", "Mean drop", "mmHg", 1, PRESSURE),
)
PLANE_PAIRS = (Metric("first", "From the plane"), Metric("second", "To the plane"), *PRESSURE_DROPS[1:])
JETS = (
    Metric("jet", "Jet"),
    PEAK,
    _metric("peak_distance_mm", "Along the centreline", "mm", 0, JET),
    _metric("peak_gradient_mmhg", "Peak gradient", "mmHg", 0, JET),
    _metric("mean_gradient_mmhg", "Mean gradient", "mmHg", 0, JET),
    _metric("effective_orifice_area_cm2", "Effective orifice area", "cm²", 1, JET | FLOWS),
    _metric("jet_angle_deg", "Jet angle", "°", 0, {*VELOCITY, *ALIASING, "backward_flow"}),
    _metric("systolic_flow_reversal_percent", "Systolic flow reversal", "%", 0, {*FLOWS, "noise"}),
)
ENERGIES = (
    REGION,
    _metric("kinetic_energy_peak_mj", "Peak kinetic energy", "mJ", 1, ENERGY),
    _metric("viscous_loss_peak_mw", "Peak resolved loss", "mW", 1, PEAKS),
    _metric("viscous_loss_mj", "Resolved loss per beat", "mJ", 2, {*PEAKS, *TIMING, "rr_inferred"}),
    _metric("vorticity_peak_per_s", "Peak vorticity", "1/s", 0, PEAKS),
    _metric("helicity_peak_m_s2", "Peak helicity", "m/s²", 1, ENERGY),
)
QUALITY = (
    Metric("label", "Check"),
    Metric("value", "Found"),
    Metric("status", "Status"),
    Metric("caveat", "Effect"),
)
NOTICES = (
    Metric("code", "Code"),
    Metric("place", "Place"),
    Metric("figures", "Undermines"),
    Metric("text", "Notice"),
)
WSS_CURVES = (REGION, *MOMENT, MEAN, SD, P95, MAXIMUM)
FLOW_CURVES = (PLANE, *MOMENT, _metric("flow_ml_s", "Flow", "ml/s", 0, FLOWS))
# The curves of a drop and of a jet in results.json.
_metric("drop_mmhg", "Pressure drop", "mmHg", 1, PRESSURE)
_metric("velocity_cm_s", "Highest speed", "cm/s", 0, JET)
PRESSURE_CURVES = (PLANE, *MOMENT, _metric("pressure_mmhg", "Relative pressure", "mmHg", 1, PRESSURE))
ENERGY_CURVES = (
    REGION,
    *MOMENT,
    _metric("kinetic_energy_mj", "Kinetic energy", "mJ", 1, ENERGY),
    _metric("viscous_loss_mw", "Resolved loss", "mW", 1, PEAKS),
    _metric("vorticity_per_s", "Vorticity", "1/s", 0, PEAKS),
    _metric("helicity_m_s2", "Helicity", "m/s²", 1, ENERGY),
)
PROFILE = (DISTANCE, LARGEST, EQUIVALENT, NET_FLOW, PEAK, *DISPLACEMENT)
# A region has these too, in no table.
UNTABULATED = (
    _metric("wss_max_frame", "Frame of the maximum", "", 0),
    _metric("wall_area_cm2", "Wall area", "cm²", 0, CONTOUR | REGION_CUT),
    _metric("parabola_wss_max_pa", "Maximum WSS, parabola", "Pa", 2, PEAKS),
)
