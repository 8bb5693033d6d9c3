"""No file of the user's is replaced or removed, and a write happens whole or not at all."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aortaflow.core import output
from aortaflow.core.errors import InputError
from aortaflow.core.manifest import MANIFEST_FILE, checksum, read_entries
from aortaflow.core.output import CannotWrite, Output, WouldOverwrite, staged_file
from support.files import contents


def write(folder, files, run="results", **options):
    with Output(folder, run=run, **options).staged() as scratch:
        for name, content in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_bytes(content)


def visible(folder):
    return {name: content for name, content in contents(folder).items() if name != MANIFEST_FILE}


NAMES = st.sampled_from(["a.csv", "b.pdf", "series/0.vtp", "series/1.vtp"])
STEPS = st.one_of(
    # A lone file, such as a mask, is no run: it carries its own proof and replaces no other.
    st.tuples(st.sampled_from(["first", "second"]), st.sets(NAMES, min_size=2)),
    st.tuples(st.sampled_from(["edit", "delete"]), NAMES),
)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(STEPS, max_size=7))
def test_no_order_of_runs_and_edits_loses_an_edit_or_mixes_two_runs(steps):
    with tempfile.TemporaryDirectory() as name:
        folder, expected, owners = Path(name), {}, {}
        for number, (step, names) in enumerate(steps):
            content = str(number).encode()
            if step == "edit":
                (folder / names).parent.mkdir(exist_ok=True)
                (folder / names).write_bytes(content)
                expected[names], owners[names] = content, "user"
            elif step == "delete":
                (folder / names).unlink(missing_ok=True)
                expected.pop(names, None), owners.pop(names, None)
            else:
                try:
                    write(folder, dict.fromkeys(names, content), step)
                except WouldOverwrite:
                    assert "user" in owners.values()
                else:
                    assert all(owners.get(each) != "user" for each in names)
                    owners = {k: v for k, v in owners.items() if v != step} | dict.fromkeys(names, step)
                    expected = {k: content if k in names else expected[k] for k in owners}
            assert visible(folder) == expected


def test_overwriting_replaces_what_is_in_the_way_and_no_more(tmp_path):
    write(tmp_path, {"a": b"1", "series/b": b"1"})
    for name in ("series/b", "c", "notes"):
        (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(WouldOverwrite, match=r"^c, series/b would.*--overwrite"):
        Output(tmp_path, run="results").check(["c"])
    write(tmp_path, {"c": b"2"}, overwrite=True)
    assert visible(tmp_path) == {"c": b"2", "notes": b"mine"}
    assert not (tmp_path / "series").exists()
    write(tmp_path, {"c": b"3"})


def test_no_run_replaces_what_a_caller_saved(tmp_path):
    for content in (b"drawn", b"drawn again"):
        with staged_file(tmp_path / "mask") as scratch:
            scratch.write_bytes(content)
    write(tmp_path, {"mask": b"drawn again"})  # which changes nothing, not even whose it is
    with pytest.raises(WouldOverwrite):
        write(tmp_path, {"mask": b"automatic"})
    assert visible(tmp_path) == {"mask": b"drawn again"}


@pytest.mark.parametrize("attributes", [True, False])
def test_a_lone_file_needs_a_manifest_only_without_extended_attributes(attributes, tmp_path, monkeypatch):
    if not attributes:
        monkeypatch.setattr(output, "attach", lambda *_: False)
    for content in (b"1", b"2"):
        write(tmp_path, {"mask": content})
    listed = (tmp_path / MANIFEST_FILE).exists()
    assert listed != output.attach(read_entries(tmp_path, ["mask"])["mask"], tmp_path / "mask")
    (tmp_path / "mask").write_bytes(b"edited in place")
    with pytest.raises(WouldOverwrite):
        write(tmp_path, {"mask": b"3"})


def test_an_input_is_not_overwritten_under_another_name(tmp_path):
    (tmp_path / "b").write_bytes(b"input")
    (tmp_path / "link").symlink_to(tmp_path / "b")
    with pytest.raises(InputError, match="is an input"):
        write(tmp_path, {"a": b"", "b": b""}, inputs=[tmp_path / "link"], overwrite=True)
    assert contents(tmp_path) == {"b": b"input", "link": b"input"}


def test_an_interrupted_write_leaves_the_earlier_files(tmp_path):
    write(tmp_path, {"a": b"old"})
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt), Output(tmp_path, run="results").staged() as scratch:
        (scratch / "a").write_text("new")
        raise KeyboardInterrupt
    assert contents(tmp_path) == before


@pytest.mark.parametrize("failing", range(6))
def test_a_file_that_cannot_be_moved_undoes_the_moves_before_it(failing, tmp_path, monkeypatch):
    write(tmp_path, {"a": b"1", "b": b"1", "gone": b"1"})
    before, move, moves = contents(tmp_path), Path.replace, iter(range(99))

    def locked(source, target):
        if next(moves) == failing:
            raise PermissionError(13, "Permission denied")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(CannotWrite, match="Permission denied"):
        write(tmp_path, {"a": b"2", "b": b"2"})
    assert contents(tmp_path) == before


def test_a_damaged_manifest_proves_nothing_and_names_nothing_outside(tmp_path):
    out, outside = tmp_path / "out", tmp_path / "outside"
    outside.write_bytes(b"mine")
    write(out, {"a": b"1", "b": b"1"})
    (out / MANIFEST_FILE).write_text("")
    with pytest.raises(WouldOverwrite):
        write(out, {"a": b"2"})
    files = {name: {"run": "results", "sha256": checksum(outside)} for name in ("../outside", str(outside))}
    (out / MANIFEST_FILE).write_text(json.dumps({"format_version": 1, "files": files}))
    write(out, {"a": b"2"}, overwrite=True)
    assert outside.exists()
