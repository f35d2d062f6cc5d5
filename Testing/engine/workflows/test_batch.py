import json
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from support import Page, read_table, run

import kneecart
from kneecart import KneeCartError
from kneecart.io.images import write_volume
from kneecart.io.segmentations import write_labels
from kneecart.labels.structures import LTC, MTC


def times(folder, pattern):
    return {path: path.stat().st_mtime_ns for path in folder.glob(pattern)}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gone(processes):
    return not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes)


@pytest.fixture
def label_maps(knee, tmp_path):
    """Thick slices, which are quick to measure."""
    for number in range(4):
        write_labels(
            knee[1].crop(np.s_[:, :, number % 2 :: 2]),
            tmp_path / "in" / f"{number}.seg.nrrd",
            "right",
        )
    return tmp_path / "in"


def test_a_study_is_run_resumed_corrected_and_compared(knee, tmp_path):
    for factor, name in enumerate(("a/knee.nrrd", "b/knee.nrrd"), 1):
        write_volume(knee[0].with_array(knee[0].array * factor), tmp_path / name)
    (tmp_path / "=<b>bad.nrrd").write_text("no scan")
    rows = "scan,subject,visit\nb/knee.nrrd,@p,12m\n=<b>bad.nrrd,q,0m\na/knee.nrrd,@p,0m\n"
    (tmp_path / "list.csv").write_text(rows)
    out = tmp_path / "out"
    result = run("batch", tmp_path / "list.csv", "-o", out, "--jobs", 2)
    assert (result.exit_code, "2 measured, 0 kept from before, 1 failed" in result.output) == (
        1,
        True,
    )
    later, bad, first = read_table(out / "study.csv")
    assert (bad["case"], bad["status"], bad["FC_VC_mm3"]) == ("'=<b>bad.nrrd", "failed", "")
    assert "damaged" in bad["cause"]
    assert (first["subject"], first["side"], first["method"]) == ("'@p", "right", "auto")
    assert float(first["MT_ThCtAB_mm"]) == pytest.approx(
        kneecart.measure(knee[1]).values["MT"]["ThCtAB"], abs=0.25
    )
    page = Page(out / "index.html")
    assert page.text.index("=<b>bad.nrrd") < page.text.index("b/knee.nrrd")
    assert all((out / tag.get("src", tag.get("href", ""))).exists() for _, tag in page.tags)
    (change,) = read_table(out / "change.csv")
    assert (change["baseline"], change["followup"]) == ("0m", "12m")
    assert f"{change['folder']}/change.html" in [tag.get("href") for _, tag in page.tags]
    assert float(change["MT_ThCtAB_mm"]) == pytest.approx(0, abs=0.005)

    before = times(out, "c*/*/*")
    (tmp_path / "a/knee.nrrd").touch()
    assert kneecart.batch(tmp_path / "list.csv", out).kept == 2
    assert times(out, "c*/*/*") == before

    file = out / later["folder"] / "segmentation.seg.nrrd"
    labels = kneecart.read_scan(file).volume
    labels.array[labels.array == MTC] = 0
    write_labels(labels, file, "right")
    corrected = file.read_bytes()
    study = kneecart.batch(tmp_path / "list.csv", out, settings={"smallest_piece": 20})
    later = read_table(out / "study.csv")[0]
    assert (study.done, file.read_bytes() == corrected) == (2, True)
    assert (later["status"], later["MT_dABp_percent"]) == ("corrected", "100.0")
    assert all(time != before[path] for path, time in times(out, "cases/*/*.seg.nrrd").items())
    assert float(read_table(out / "change.csv")[0]["MT_ThCtAB_mm"]) < -1
    assert "corrected" in read_table(out / "change.csv")[0]["findings"]

    kneecart.batch(tmp_path / "b", out, settings={"smallest_piece": 20})
    assert [(row["case"], row["status"]) for row in read_table(out / "study.csv")] == [
        ("knee.nrrd", "corrected")
    ]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_leaves_no_half_file_and_no_process_and_resumes(label_maps, tmp_path, how):
    out = tmp_path / "out"
    command = [
        sys.executable,
        "-m",
        "kneecart",
        "batch",
        label_maps,
        "--label-maps",
        "--jobs",
        "1",
        "-o",
        out,
    ]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # an ignored one is inherited
    with subprocess.Popen(command) as process:
        wait_for(lambda: len(list(out.glob("cases/*"))) > 1)
        children = psutil.Process(process.pid).children()
        process.send_signal(how)
    wait_for(lambda: gone(children), 20)
    assert not list(out.rglob(".kneecart-*"))
    finished = times(out, "cases/0_*/*")
    study = kneecart.batch(label_maps, out, label_maps=True)
    assert (study.done + study.kept, study.kept > 0, study.failures) == (4, True, {})
    assert times(out, "cases/0_*/*") == finished


def test_a_changed_input_is_redone_and_a_broken_one_loses_its_old_measures(label_maps, tmp_path):
    for number in (2, 3):
        (label_maps / f"{number}.seg.nrrd").unlink()
    kneecart.batch(label_maps, tmp_path / "out", label_maps=True)
    labels = kneecart.read_scan(label_maps / "0.seg.nrrd").volume
    write_labels(
        labels.with_array(labels.array * (labels.array != LTC)), label_maps / "0.seg.nrrd", "right"
    )
    (label_maps / "1.seg.nrrd").write_bytes(b"NRRD")
    study = kneecart.batch(label_maps, tmp_path / "out", label_maps=True)
    assert (study.done, list(study.failures)) == (1, ["1.seg.nrrd"])
    assert [row["LT_VC_mm3"] for row in read_table(tmp_path / "out/study.csv")] == ["0.0", ""]
    assert len(list(tmp_path.glob("out/cases/*/report.html"))) == 1


def test_a_folder_of_other_files_or_of_a_newer_version_is_not_written_into(label_maps, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(KneeCartError, match="no batch's folder, but holds index"):
        kneecart.batch(label_maps, tmp_path, label_maps=True)
    (tmp_path / "batch.json").write_text(
        json.dumps({"format": "kneecart-batch", "format_version": 2})
    )
    with pytest.raises(KneeCartError, match="A newer KneeCartilage"):
        kneecart.batch(label_maps, tmp_path, label_maps=True)


def runs_a_case(worker):
    """Dask has short-lived children of its own while it starts."""
    try:
        children = psutil.Process(worker.pid).children()
        return any("kneecart" in " ".join(child.cmdline()) for child in children)
    except psutil.NoSuchProcess:
        return False


def test_dask_finishes_the_study_when_a_worker_is_killed(label_maps, tmp_path):
    dask, file, out = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json", tmp_path / "out"
    local = [
        "--host",
        "127.0.0.1",
        "--scheduler-file",
        file,
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    processes = [subprocess.Popen([*dask, "scheduler", "--port", "0", *local])]
    try:
        worker = [
            *dask,
            "worker",
            "--nthreads",
            "1",
            "--no-nanny",
            "--local-directory",
            tmp_path,
            *local,
        ]
        processes += [subprocess.Popen(worker) for _ in range(2)]
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        arguments = ["batch", label_maps, "--label-maps", "--scheduler", address, "-o", out]
        processes.append(client := subprocess.Popen([sys.executable, "-m", "kneecart", *arguments]))
        wait_for(lambda: any(map(runs_a_case, processes[1:3])))
        busy = next(filter(runs_a_case, processes[1:3]))
        orphans = psutil.Process(busy.pid).children()
        busy.kill()
        assert client.wait(200) == 0
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert [row["status"] for row in read_table(out / "study.csv")] == ["ok"] * 4
    assert gone(orphans)
