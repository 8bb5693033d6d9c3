from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aortaflow.cohort.record import METHOD, Entry, Outcome, Record
from aortaflow.cohort.statistics import Study, holm, intraclass_correlation, paired_p, summarise, table_one
from aortaflow.core.notices import Notice


def outcome(name, **entries):
    listed = [Entry(name=method, kind=METHOD, **fields) for method, fields in entries.items()]
    record = Record(frame=0, venc_cm_s=150, voxel_size="", regions=["whole"], entries=listed)
    return Outcome(name=name, folder=Path(), record=record)


def scored(dice, hausdorff_mm=5.0):
    return {"figures": {"whole": {"dice": dice, "hausdorff_mm": hausdorff_mm}}}


@given(seed=st.integers(0, 1000), count=st.integers(2, 40))
def test_table_one_matches_scipy(seed, count):
    first, second = np.random.default_rng(seed).uniform(0.7, 1, (2, count))
    outcomes = [outcome(str(at), a=scored(first[at]), b=scored(second[at])) for at in range(count)]
    row = table_one(outcomes, ["a", "b"], "fit")[0]
    summary, test, expected = row.summaries["a"], row.tests[0], stats.ttest_rel(first, second)
    assert (summary.n, summary.mean, summary.sd) == pytest.approx(
        (count, stats.tmean(first), stats.tstd(first))
    )
    assert (summary.ci_low, summary.ci_high) == pytest.approx(
        stats.ttest_1samp(first, 0).confidence_interval()
    )
    assert test.p == pytest.approx(expected.pvalue)
    assert (test.difference.ci_low, test.difference.ci_high) == pytest.approx(expected.confidence_interval())


def test_finding_nothing_counts_and_being_withheld_does_not():
    outcomes = [
        outcome("1", a=scored(0.9, 4.0)),
        outcome("2", a={"failure": "No aorta."}),
        outcome("3", a={"withheld": "Seen in training."}),
    ]
    dice, hausdorff, *_ = table_one(outcomes, ["a"], "fit")
    assert (dice.summaries["a"].n, dice.summaries["a"].mean, dice.failures["a"]) == (2, 0.45, 1)
    assert (hausdorff.summaries["a"].n, hausdorff.summaries["a"].mean, hausdorff.failures["a"]) == (1, 4.0, 1)


def test_a_warning_names_the_masks_unless_it_concerns_them_all():
    no_rr, leak = Notice("rr_inferred", "No RR."), Notice("bulge", "A leak.")
    both = outcome("1", a=scored(0.9) | {"notices": (no_rr, leak)}, b=scored(0.8) | {"notices": (no_rr,)})
    study = Study(outcomes=[both, outcome("2", a=scored(0.9))], methods=["a", "b"], options={})
    assert study.notices == {no_rr: ["1"], leak: ["1 (a)"]}


def test_holm_by_hand():
    assert holm([0.04, None, 0.01, 0.03, 0.6]) == pytest.approx([0.09, None, 0.04, 0.09, 0.6])


def test_icc_of_shrout_and_fleiss_table():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert intraclass_correlation(ratings) == pytest.approx(0.29, abs=0.005)


def test_limits_of_agreement_by_hand():
    assert summarise([1.0, 2.0, 3.0]).limits_of_agreement == pytest.approx((0.04, 3.96))


def test_rounding_is_no_effect():
    assert paired_p([1e-14, 3e-14, 2e-14]) is None


def test_too_little_data_gives_nothing_rather_than_nan():
    assert paired_p([0.1]) is paired_p([0.0, 0.0]) is paired_p([0.2, 0.2]) is None
    assert summarise([]).mean is summarise([1.0]).sd is intraclass_correlation(np.ones((3, 2))) is None
