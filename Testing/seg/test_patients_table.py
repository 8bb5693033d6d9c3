import csv
import io
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aortaflow.core.errors import InputError
from aortaflow.io.cohort import PatientFacts, find_patients, read_patients_table, read_rows

NAMES = ["007", "Müller", "p3"]
EXPECTED = {
    "007": PatientFacts("150", 912.5, "BAV"),
    "Müller": PatientFacts("200,200,150", 1050.0, "TAV"),
    "p3": PatientFacts(None, None, ""),
}
CLEAN = 'patient,venc,rr,group\n007,150,912.5,BAV\nMüller,"200,200,150",1050,TAV\np3,,,\n'


def read(folder, text, encoding="utf-8", names=NAMES):
    (folder / "Patients.CSV").write_bytes(text.encode(encoding))
    return read_patients_table(folder, names)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_each_encoding_of_a_spreadsheet(tmp_path, encoding):
    assert read(tmp_path, CLEAN.replace("\n", "\r\n"), encoding) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\nPatient ID;VENC (cm/s);RR [ms];Group;;\n"
        "7;150,0;912,5;BAV;;\nmüller;200,200,150;1 050;TAV\np3;NA;-\n;;;",
        "Our cohort\n\nGroup\tAge\tName\tRR\tVENC\rBAV\t50\t007\t912.5 ms\t150 cm/s\r"
        "TAV\t60\tMu\u0308ller\t1050\t200/200/150\r\t\t P3 ",
    ],
)
def test_other_spellings_give_the_clean_result(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient,rr\np3,0.912", "line 2: rr_ms must be from"),
        ("patient,venc\np3,1.5", "line 2: venc must be"),
        ("patient,venc\np3,fast", "line 2: venc is not a plain number"),
        ("patient,venc (m/s)\np3,150", "unclear"),
        ("patient,venc\np3,150,150,100", "more cells than headings"),
        ("patient,venc\np4,150", "line 2: no patient's folder"),
        ("patient,venc\np3,150\np3,200", "line 3: an earlier row"),
        ("p3,150", "needs a row of headings"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("rr", ["1,050", "1.050", "1,050.0", "1.050,0", "１０５０"])
def test_an_rr_with_a_thousands_mark(tmp_path, rr):
    assert read(tmp_path, f"patient;rr\np3;{rr}") == {"p3": PatientFacts(rr_ms=1050)}


def test_a_hash_starts_a_comment_unless_the_row_names_a_patient(tmp_path):
    found = read(tmp_path, "patient,rr\n# from the ECG, as printed, in ms\n#1,900", names=["#1"])
    assert found == {"#1": PatientFacts(rr_ms=900)}


def test_bad_rows_leave_the_others_usable(tmp_path):
    (tmp_path / "patients.csv").write_text("patient,rr\n,ms\n007,#DIV/0!\np3,900\nMean,900")
    found, bad_rows = read_rows(tmp_path, NAMES)
    assert found == {"p3": PatientFacts(rr_ms=900)}
    assert [row.patient for row in bad_rows] == [None, "007", None]


@given(
    group=st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=12),
    rr_ms=st.integers(200, 3000),
    delimiter=st.sampled_from(",;\t"),
)
def test_whatever_the_csv_module_writes_reads_back(group, rr_ms, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("patient", "group", "rr"), ("p3", group, rr_ms)])
    with TemporaryDirectory() as folder:
        assert read(Path(folder), text.getvalue()) == {"p3": PatientFacts(None, rr_ms, group.strip())}


def test_a_mask_may_be_a_folder_unless_its_volume_lies_beside_it(tmp_path):
    for name in ("exam", "truth", "rater1", "raters"):
        (tmp_path / "p" / name).mkdir(parents=True)
    for name in ("truth.nrrd", "rater2.dcm", "rater3.txt"):
        (tmp_path / "p" / name).touch()
    (patient,) = find_patients(tmp_path)
    assert [each.name for each in (patient.truth, *patient.raters)] == ["truth.nrrd", "rater1", "rater2.dcm"]
