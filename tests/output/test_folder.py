import errno
import json
import os
import shutil
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from synthspec.core.errors import SpecError
from synthspec.output import parquet
from synthspec.output.folder import MAX_IDLE_DAYS, Staging, checksums, refuse_without_room, write_report, write_reports
from synthspec.spec.schema import Spec
from synthspec.validation.report import Plots

FOUR = {"data.parquet", "report.json", "report.html", "spec.yaml"}


@pytest.fixture
def run(make_report):
    def write(folder, value=1, parts=1, extra=(), fault=None, **source):
        spec = Spec.model_validate({"seed": value, "source": source})
        with Staging(folder, spec) as staging:
            writer = parquet.PartWriter(staging.path / "data.parquet")
            for _ in range(parts):
                writer.write(pa.table({"value": [value]}))
            for name in extra:
                (staging.path / name).write_text(str(value))
            if fault:
                raise fault
            write_reports(staging.path, spec, make_report(seed=value, plots=Plots()))

    return write


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_a_new_folder_gets_the_outputs_and_nothing_else(run, tmp_path):
    run(tmp_path / "a" / "b")
    assert names(tmp_path) == {"a"}
    assert names(tmp_path / "a" / "b") == FOUR


def test_a_failed_run_creates_no_folder(run, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "a" / "b", fault=KeyboardInterrupt())
    assert not names(tmp_path)


def test_a_full_disk_is_named_and_leaves_earlier_outputs_whole(run, tmp_path):
    run(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(SpecError, match="No space left"):
        run(tmp_path, 2, fault=OSError(errno.ENOSPC, "full"))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("moves", range(9))
@pytest.mark.parametrize("moved", [False, True])
def test_ctrl_c_at_any_move_leaves_earlier_outputs_whole(run, tmp_path, monkeypatch, moves, moved):
    run(tmp_path, parts=2, extra=["data.csv"])
    before, rename, calls = contents(tmp_path), Path.rename, iter(range(100))

    def interrupted(origin, target):
        if next(calls) != moves:
            return rename(origin, target)
        if moved:
            rename(origin, target)
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, 2)
    assert contents(tmp_path) == before


def test_a_rerun_drops_stale_outputs_and_leaves_other_files(run, tmp_path):
    run(tmp_path, parts=3, extra=["data.csv", "model.lp"])
    (tmp_path / "data.jsonl").write_text("mine")
    run(tmp_path, 2)
    assert names(tmp_path) == FOUR | {"data.jsonl"}
    assert parquet.read(tmp_path / "data.parquet")["value"].to_pylist() == [2]


def test_a_rerun_works_after_the_private_files_are_deleted(run, tmp_path):
    run(tmp_path)
    (tmp_path / "report.json").unlink()
    (tmp_path / "spec.yaml").unlink()
    run(tmp_path, 2)
    assert json.loads((tmp_path / "report.json").read_text())["seed"] == 2


@pytest.mark.parametrize("name", [*sorted(FOUR), "data.csv"])
def test_a_file_of_the_user_with_an_output_name_is_not_overwritten(run, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(SpecError, match=f"overwrite .*{name}"):
        run(tmp_path, extra=["data.csv"])
    assert contents(tmp_path) == {name: b"mine"}


def test_a_resolved_spec_is_the_users_once_edited(run, tmp_path):
    run(tmp_path)
    with (tmp_path / "spec.yaml").open("a") as file:
        file.write("# my notes\n")
    with pytest.raises(SpecError, match="edited by hand"), Staging(tmp_path, Spec()):
        pytest.fail("the work began")


@pytest.mark.parametrize("key", ["path", "holdout"])
def test_an_earlier_output_that_is_now_read_is_not_overwritten(run, tmp_path, key):
    run(tmp_path / "out")
    (tmp_path / "link.parquet").symlink_to(tmp_path / "out" / "data.parquet")
    with pytest.raises(SpecError, match="this run reads"):
        run(tmp_path / "out", 2, **{key: tmp_path / "link.parquet"})


def test_a_stale_output_that_is_now_the_source_stays(run, tmp_path):
    run(tmp_path, extra=["data.csv"])
    run(tmp_path, 2, path=tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "1"


def test_outputs_do_not_go_inside_a_source_that_is_a_folder(run, tmp_path):
    with pytest.raises(SpecError, match="inside"):
        run(tmp_path / "out", path=tmp_path)


@pytest.mark.parametrize("folder", ["file", "file/out"])
def test_an_unusable_folder_is_refused_before_the_work(tmp_path, folder):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(SpecError, match="Cannot write"), Staging(tmp_path / folder, Spec()):
        pytest.fail("the work began")


def test_a_report_alone_removes_no_data(run, tmp_path, make_report):
    run(tmp_path)
    with Staging(tmp_path, Spec(), names=["report.json", "report.html"]) as staging:
        write_report(staging.path, make_report(plots=Plots()))
    assert names(tmp_path) == FOUR


def append(path, text=b" "):
    with path.open("ab") as file:
        file.write(text)


@pytest.mark.parametrize("name", [*sorted(FOUR), "data.csv"])
def test_an_output_that_was_changed_is_not_overwritten(run, tmp_path, name):
    run(tmp_path, extra=["data.csv"])
    append(tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(SpecError, match=f"overwrite .*{name}"):
        run(tmp_path, 2, extra=["data.csv"])
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["data.parquet", "report.html"])
def test_a_change_shows_even_without_the_report(run, tmp_path, name):
    run(tmp_path)
    (tmp_path / "report.json").unlink()
    append(tmp_path / name)
    with pytest.raises(SpecError, match=f"overwrite .*{name}"):
        run(tmp_path, 2)


def test_a_changed_output_that_is_not_written_again_stays(run, tmp_path):
    run(tmp_path, extra=["data.csv"])
    (tmp_path / "data.csv").write_text("mine")
    run(tmp_path, 2)
    assert (tmp_path / "data.csv").read_text() == "mine"


@pytest.mark.parametrize("report", [True, False])
@pytest.mark.parametrize("name", ["notes.txt", "part-000007.parquet", "more/notes.txt"])
def test_a_file_put_among_the_parts_is_not_lost(run, tmp_path, name, report):
    run(tmp_path, parts=2)
    if not report:
        (tmp_path / "report.json").unlink()
    (tmp_path / "data.parquet" / name).parent.mkdir(exist_ok=True)
    (tmp_path / "data.parquet" / name).write_text("mine")
    with pytest.raises(SpecError, match=name.split("/")[0]):
        run(tmp_path, 2)
    assert (tmp_path / "data.parquet" / name).read_text() == "mine"


@pytest.mark.parametrize("listing", [list, dict])
def test_another_tools_report_makes_nothing_ours(run, tmp_path, listing):
    (tmp_path / "essay.txt").write_text("mine")
    (tmp_path / "report.json").write_text(json.dumps({"digest": "1", "files": listing(checksums(tmp_path))}))
    before = contents(tmp_path)
    with pytest.raises(SpecError, match=r"overwrite .*report\.json"):
        run(tmp_path)
    assert contents(tmp_path) == before


def test_a_folder_from_before_seals_is_replaced_by_the_checksums_in_its_report(run, tmp_path, make_report):
    pq.write_table(pa.table({"value": [1]}), tmp_path / "data.parquet")
    (tmp_path / "data.csv").write_text("1")
    write_reports(tmp_path, Spec(), make_report(plots=Plots()))
    run(tmp_path, 2)
    assert names(tmp_path) == FOUR


def test_the_report_lists_the_checksums_of_the_files_as_they_are_published(run, tmp_path):
    run(tmp_path, parts=2)
    listed = json.loads((tmp_path / "report.json").read_bytes())["files"]
    assert listed == {name: digest for name, digest in checksums(tmp_path).items() if name != "report.json"}


def test_the_work_of_a_killed_run_is_removed_and_that_of_a_live_one_is_not(run, tmp_path):
    killed = tmp_path / ".synthspec-0123456789ab"
    with Staging(tmp_path / "live", Spec()) as live:
        (live.path / "data.csv").write_text("1")
        shutil.copytree(live.path.parent, killed)
        run(tmp_path / "later")
        assert not killed.exists()
    assert (names(tmp_path), names(tmp_path / "live")) == ({"live", "later"}, {"data.csv"})


@pytest.mark.parametrize(("days", "stays"), [(1, True), (MAX_IDLE_DAYS + 1, False)])
def test_the_work_of_another_machine_is_removed_only_when_long_idle(run, tmp_path, days, stays):
    work = tmp_path / ".synthspec-0123456789ab"
    (work / "new").mkdir(parents=True)
    (work / "elsewhere.lock").touch()
    for path in (work, *work.iterdir()):
        os.utime(path, (time.time() - days * 86_400,) * 2)
    run(tmp_path)
    assert work.exists() == stays


def test_more_rows_than_the_disk_can_take_are_refused(tmp_path):
    (tmp_path / "data.csv").write_bytes(bytes(10_000))
    refuse_without_room(tmp_path, 100, 1000)
    with pytest.raises(SpecError, match=r"1,000,000,000,000,000 rows would take about 100,000,000\.0 GB"):
        refuse_without_room(tmp_path, 100, 10**15)
