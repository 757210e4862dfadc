import json
import shutil
import struct
from pathlib import Path

import pytest
from harness import SMALL, in_namespaces

MODEL = "transformer --layers 1 --d-model 64 --seq 32 --batch 16"


def saved_steps(folder):
    return sorted(path.name for path in folder.glob("step-*"))


def read_safetensors(file):
    data = file.read_bytes()
    (length,) = struct.unpack("<Q", data[:8])
    header, body = json.loads(data[8 : 8 + length]), data[8 + length :]
    assert sum(end - start for start, end in (it["data_offsets"] for it in header.values())) == len(
        body
    )
    return {name: (it["shape"], body[slice(*it["data_offsets"])]) for name, it in header.items()}


def test_shards_are_safetensors_and_the_last_few_are_kept(session):
    folder = session.folder / "saved"
    flags = f"--mesh data=2,fsdp=4 --steps 9 --checkpoint-dir {folder} --checkpoint-every 2"
    report = session.json(f"podemu run {SMALL} {flags}")
    assert saved_steps(folder) == ["step-00000006", "step-00000008", "step-00000009"]
    last = folder / "step-00000009"
    manifest = json.loads((last / "manifest.json").read_text())
    assert (manifest["version"], manifest["step"]) == (1, 9)
    assert manifest["arrays"]["embedding"] == {"dtype": "f32", "shape": [256, 64]}
    tensors = [it for name in manifest["files"] for it in read_safetensors(last / name).items()]
    blocks = sorted((name, shape) for name, (shape, _) in tensors if name.startswith("embedding["))
    assert blocks == [(f"embedding[0,{start}]", [256, 16]) for start in (0, 16, 32, 48)]
    assert list(struct.unpack("<9f", dict(tensors)["loss of each step[0]"][1])) == report["loss"]


@pytest.mark.parametrize("shape", ["2x2x1 --mesh tensor=2,data=2", "2x2x4 --processes 3", "1x1x1"])
def test_a_checkpoint_opens_on_another_slice_and_mesh(session, shape):
    line = f"podemu run {MODEL} --dtype f32 --precision highest"
    folder = f"--checkpoint-dir {session.folder / 'saved'}"
    first = session.json(f"{line} --steps 4 {folder}")
    done = session.run(f"{line} --steps 8 {folder} --slice {shape} --json")
    assert "sums have another order" in done.stderr
    resumed = json.loads(done.stdout)
    assert resumed["loss"][:4] == first["loss"]
    clean = session.json(f"{line} --steps 8 --processes 1")
    assert resumed["loss"] == pytest.approx(clean["loss"], rel=1e-4)


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[-5] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    "name, damage",
    [
        ("shard-0000.safetensors", flip_a_bit),
        ("shard-0000.safetensors", lambda file: file.write_bytes(file.read_bytes()[:999])),
        ("shard-0000.safetensors", Path.unlink),
        ("shard-0000.safetensors", lambda file: file.unlink() or file.mkdir()),
        ("losses.safetensors", flip_a_bit),
        ("manifest.json", Path.unlink),
        ("manifest.json", lambda file: file.write_text(file.read_text()[:200])),
        (
            "manifest.json",
            lambda file: file.write_text(file.read_text().replace("seed 0", "seed 1")),
        ),
    ],
)
def test_a_damaged_checkpoint_is_passed_over(session, name, damage):
    folder = session.folder / "saved"
    line = f"podemu run {SMALL} --processes 1"
    saving = f"{line} --checkpoint-dir {folder} --checkpoint-every 2"
    session.run(f"{saving} --steps 4")
    damage(folder / "step-00000004" / name)
    (folder / ".draft").mkdir()
    done = session.run(f"{saving} --steps 7 --json")
    assert "step 4 is passed over" in done.stderr
    report = json.loads(done.stdout)
    assert report["recoveries"][0]["step"] == 2
    assert report["digest"] == session.json(f"{line} --steps 7")["digest"]
    assert "step-00000007" in saved_steps(folder)


def test_a_folder_serves_one_job(session):
    folder = session.folder / "saved"
    line = f"podemu run {SMALL} --checkpoint-dir {folder} --checkpoint-every 1"
    job = session.start(f"{line} --processes 1 --steps forever --pace 1h")
    session.after_steps(1)
    assert "another job is using" in session.run(f"{line} --processes 1", status=2).stderr
    session.run("podctl cancel")
    assert job.wait() == 0
    for flags in ("--seed 1 --processes 2", "--learning-rate 0.002 --processes 1"):
        assert "belongs to another job" in session.run(f"{line} {flags}", status=2).stderr
    assert saved_steps(folder) == ["step-00000001"]


def test_a_full_disk_loses_nothing_that_was_saved(session):
    folder, kept = session.folder / "small", session.folder / "kept"
    folder.mkdir()
    line = f"podemu run {SMALL} --processes 2 --steps 8"
    flags = f"--checkpoint-dir {folder} --checkpoint-every 2 --fault chip:0,0,0@step=7 --json"
    script = f"mount -t tmpfs -o size=2m none {folder} && {line} {flags} && cp -r {folder} {kept}"
    done = session.run(f"{in_namespaces('--mount')} sh -c '{script}'")
    assert "No space left on device" in done.stderr
    report = json.loads(done.stdout)
    assert (report["recoveries"][0]["lost_steps"], report["failed_checkpoints"]) == (3, 3)
    assert report["digest"] == session.json(line)["digest"]
    assert saved_steps(kept) == ["step-00000002", "step-00000004"]


def test_version_1_opens(session):
    folder = session.folder / "saved"
    shutil.copytree(Path(__file__).parent / "stored" / "checkpoints", folder)
    line = "podemu run transformer --slice 1x1x2 --layers 1 --d-model 4 --heads 1 --vocab 4 --seq 4"
    report = session.json(f"{line} --processes 1 --steps 4 --checkpoint-dir {folder}")
    assert report["recoveries"][0]["step"] == 2
    assert report["loss"] == pytest.approx(session.json(f"{line} --steps 4")["loss"], rel=1e-2)
