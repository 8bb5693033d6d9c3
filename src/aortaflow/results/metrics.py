"""The columns of each table. Decimals follow what the method can resolve."""

from aortaflow.results.tables import Column

REGION = Column("region", "Region")
PLANE = Column("label", "Plane")
MOMENT = (Column("frame", "Frame", "", 0), Column("time_ms", "Time", "ms", 0))
DISTANCE = Column("distance_mm", "Along the centreline", "mm", 0)
MEAN = Column("wss_mean_pa", "Mean WSS", "Pa", 2, "wss_mean_range_pa")
SD = Column("wss_sd_pa", "SD", "Pa", 2, "wss_sd_range_pa")
P95 = Column("wss_p95_pa", "95th percentile", "Pa", 2, "wss_p95_range_pa")
MAXIMUM = Column("wss_max_pa", "Maximum WSS", "Pa", 2, "wss_max_range_pa")
NET_FLOW = Column("net_flow_ml", "Net flow", "ml", 1)
PEAK = Column("peak_velocity_cm_s", "Peak velocity", "cm/s", 0)
LARGEST = Column("max_diameter_mm", "Largest diameter", "mm", 0)
EQUIVALENT = Column("equivalent_diameter_mm", "Area-equivalent diameter", "mm", 0)
DISPLACEMENT = (
    Column("flow_displacement_mm", "Flow displacement", "mm", 1),
    Column("flow_displacement_percent", "Relative to diameter", "%", 0),
)

REGIONS = (REGION, MEAN, P95, MAXIMUM, NET_FLOW, PEAK, LARGEST)
WALL = (
    REGION,
    MEAN,
    SD,
    P95,
    MAXIMUM,
    Column("axial_wss_mean_pa", "Axial", "Pa", 2),
    Column("circumferential_wss_mean_pa", "Circumferential", "Pa", 2),
    Column("wss_angle_mean_deg", "Angle", "°", 0),
    Column("tawss_mean_pa", "Time-averaged", "Pa", 2),
    Column("osi_mean", "OSI", "", 2),
)
COMPARISON = (
    REGION,
    Column("dice", "Dice", "", 3),
    Column("hausdorff_mm", "Hausdorff", "mm", 1),
    Column("hausdorff95_mm", "95% Hausdorff", "mm", 1),
    Column("mean_distance_mm", "Mean distance", "mm", 2),
    Column("truth_wss_mean_pa", "Truth's mean WSS", "Pa", 2),
    Column("wss_mean_difference_pa", "Difference in mean", "Pa", 2),
    Column("truth_wss_max_pa", "Truth's maximum", "Pa", 2),
    Column("wss_max_difference_pa", "Difference in maximum", "Pa", 2),
)
PARABOLA = (
    Column("parabola_truth_wss_max_pa", "Truth's maximum, parabola", "Pa", 2),
    Column("parabola_wss_max_difference_pa", "Difference, parabola", "Pa", 2),
)
FLOW = (
    PLANE,
    NET_FLOW,
    Column("forward_flow_ml", "Forward", "ml", 1),
    Column("backward_flow_ml", "Backward", "ml", 1),
    Column("regurgitant_fraction_percent", "Regurgitant fraction", "%", 0),
    Column("mean_flow_ml_s", "Mean flow", "ml/s", 0),
    PEAK,
    *DISPLACEMENT,
)
DIAMETER = (PLANE, DISTANCE, LARGEST, EQUIVALENT)
PULSE_WAVE = (Column("path", "Path"), Column("velocity_m_s", "Pulse wave velocity", "m/s", 1, "interval_m_s"))
QUALITY = (
    Column("label", "Check"),
    Column("value", "Found"),
    Column("status", "Status"),
    Column("caveat", "Effect"),
)
WSS_CURVES = (REGION, *MOMENT, MEAN, SD, P95, MAXIMUM)
FLOW_CURVES = (PLANE, *MOMENT, Column("flow_ml_s", "Flow", "ml/s", 0))
PROFILE = (DISTANCE, LARGEST, EQUIVALENT, NET_FLOW, PEAK, *DISPLACEMENT)
