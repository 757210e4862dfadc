"""The recommender, through the command line."""

import json
import os
import random
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest
from harness import MPIRUN, kinds
from test_checkpoints import read_safetensors
from test_determinism import outcome, timing

TABLES = "--rows 40,3000,5000000000 --dim 4 --batch 128 --top-mlp 16"
SMALL = f"dlrm --slice 2x2x2 {TABLES}"
ON_ONE = "podemu run dlrm --slice 1x1x1 --rows 500 --dim 4 --batch 16 --top-mlp 8 --steps 3"


@pytest.mark.parametrize("variant", ["dlrm", "wide-and-deep"])
def test_the_tables_learn_what_the_dense_features_cannot_tell(session, variant):
    line = f"podemu run dlrm --variant {variant} --slice 1x1x2 --processes 1 --tables 4 --rows 200"
    line += " --ids-per-sample 1 --dim 8 --batch 512 --top-mlp 8 --steps 150 --learning-rate"

    def last_loss(flags):
        return sum(session.json(f"{line} {flags}")["loss"][-20:]) / 20

    learnt = last_loss("0.01 --embedding-rate 0.1")
    assert learnt < 0.5
    assert learnt < last_loss("0.01 --embedding-rate 1e-20") - 0.03


def test_processes_change_nothing_and_the_report_explains_the_lookups(session):
    alone = session.json(f"podemu run {SMALL} --steps 4 --processes 1")
    spread = session.json(f"podemu run {SMALL} --steps 4")
    assert (outcome(spread), spread["embeddings"]) == (outcome(alone), alone["embeddings"])
    facts = alone["embeddings"]
    assert facts["tables"] == {"row": 2, "replicated": 1}
    assert facts["ids_per_step"] == 128 * 3 * 4
    assert facts["deduplication_gain"] > 1.1
    assert facts["skew"] > facts["hottest_core"]["load"] > 1
    assert 0.1 < facts["all_to_all_share"] < 1
    text = session.run(f"podemu predict {SMALL}").stdout
    for row in ("skew", "deduplication", "hottest core", "all-to-all"):
        assert re.search(f"^  {row}  +\\S", text, re.MULTILINE)


def test_a_killed_process_costs_time_that_replays_and_no_bit(session):
    flags = f"{SMALL} --checkpoint-every 2 --fault link:0,0,0:+x@t=300us"
    job = session.start(f"podemu run {flags} --steps forever --pace 30ms --processes 3 --json")
    session.after_steps(5)
    os.kill(session.rank(1), signal.SIGKILL)
    session.after_steps(session.jobs()[0]["steps_done"] + 4)
    session.run("podctl cancel")
    live = job.report()
    assert kinds(live) == ["reroute", "restart"]
    line = f"podemu run {SMALL} --processes 1 --steps {live['steps']}"
    assert session.json(line)["digest"] == live["digest"]
    replay = session.json(f"{line} --checkpoint-every 2 {' '.join(live['replay'])}")
    assert replay["report_digest"] == live["report_digest"]


def test_a_checkpoint_holds_updated_rows_and_opens_under_any_sharding(session):
    line = "podemu run dlrm --rows 40,3000,20000 --dim 24 --batch 64 --top-mlp 16 --optimizer adam"
    line += " --precision highest --processes 1 --steps"
    saved = session.folder / "saved"
    first = session.json(f"{line} 1 --checkpoint-dir {saved}")
    manifest = json.loads((saved / "step-00000001/manifest.json").read_text())
    assert manifest["arrays"]["embeddings/C3"] == {"dtype": "f32", "shape": [20000, 3, 24]}
    (rows,) = (saved / "step-00000001").glob("rows-*")
    blocks = [data for name, (_, data) in read_safetensors(rows).items() if ": ids[" in name]
    ids = [id for data in blocks for (id,) in struct.iter_unpack("<q", data)]
    assert len(ids) == first["embeddings"]["updated_rows_per_step"]
    assert min(ids) >= 0 and 3000 < max(ids) < 20000

    shapes = ["2x2x1 --table-sharding column", "1x1x2 --table-sharding column", "1x1x1"]
    shapes += ["2x2x1 --table-sharding replicated", "2x2x4 --table-sharding table", "2x2x2"]
    for steps, shape in enumerate(shapes, 1):
        resumed = session.json(f"{line} {1 + 2 * steps} --checkpoint-dir {saved} --slice {shape}")
        assert resumed["recoveries"][0]["step"] == 2 * steps - 1
    assert resumed["loss"] == pytest.approx(session.json(f"{line} 13")["loss"], rel=1e-3)


def test_version_1_of_the_rows_opens(session):
    folder = session.folder / "saved"
    shutil.copytree(Path(__file__).parent / "stored" / "dlrm", folder)
    line = "podemu run dlrm --slice 1x1x2 --rows 4,30 --dim 2 --batch 8 --dense-features 1"
    line += " --bottom-mlp 2 --top-mlp 4 --embedding-rate 1 --precision highest --processes 1"
    report = session.json(f"{line} --steps 4 --checkpoint-dir {folder}")
    assert report["recoveries"][0]["step"] == 2
    assert report["loss"] == pytest.approx(session.json(f"{line} --steps 4")["loss"], rel=1e-4)


def test_hosts_are_several_times_slower_and_a_twist_speeds_the_exchange(session):
    def predicted(flags):
        report = session.json(f"podemu predict dlrm --slice 4x4x8{flags}")
        seconds = report["step_seconds"]
        return seconds, seconds * report["embeddings"]["all_to_all_share"]

    step, exchange = predicted("")
    assert 3 * step < predicted(" --embeddings host")[0] < 10 * step
    assert step < predicted(" --embeddings tensorcore")[0] < 3 * step
    assert predicted("-twisted")[1] < exchange / 1.15


def test_the_example_learns_alone_and_under_mpirun(session):
    alone, spread = (session.run(f"{start}ratings").stdout for start in ("", f"{MPIRUN} -n 3 "))
    assert alone.split("  host ")[0] == spread.split("  host ")[0]
    first, last = map(float, re.search(r"loss +(\S+) -> (\S+)", alone).groups())
    assert first > 0.9 and last < 0.1


def criteo_rows():
    dice = random.Random(3)

    def some(values):
        return [value if dice.random() < 0.8 else "" for value in values]

    rows = [
        [
            str(dice.randrange(2)),
            *some(str(dice.randrange(-2, 900)) for _ in range(13)),
            *some(f"{dice.randrange(9) * 0x1F3A5B7C:08x}" for _ in range(26)),
        ]
        for _ in range(30)
    ]
    rows[0][1] = rows[0][-1] = rows[1][-2] = rows[1][-1] = ""
    return rows


HEADER = ["label", *(f"I{i}" for i in range(1, 14)), *(f"C{i}" for i in range(1, 27))]
ROWS = criteo_rows()


def text_of(rows, separator="\t", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def train_on(session, text, flags="", status=0):
    file = session.folder / "clicks.txt"
    file.write_bytes(text.encode())
    return session.run(f"{ON_ONE} --data {file} {flags} --json", status=status)


def test_a_click_file_reads_the_same_however_it_was_saved(session):
    def report(text, flags=""):
        return json.loads(train_on(session, text, flags).stdout)

    clean = report(text_of(ROWS))
    seen = (ROWS + ROWS)[:48]
    assert clean["embeddings"]["ids_per_step"] * 3 == pytest.approx(
        sum(bool(cell) for row in seen for cell in row[14:])
    )
    predicted = session.json(
        f"{ON_ONE} --data {session.folder}/clicks.txt".replace("run", "predict", 1)
    )
    assert timing(predicted) == timing(clean)
    titled = [["Clicks of day 0"], [], HEADER, *ROWS[:9], [""] * 40, HEADER, *ROWS[9:]]
    for text in [
        text_of([HEADER, *ROWS], ",", "\r\n"),
        "\ufeff" + text_of(ROWS, ";").upper().rstrip("\n"),
        "\ufeff" + text_of(titled, ",").lower(),
        text_of([[*row, ""] for row in ROWS], "|"),
        text_of([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]], ", "),
        text_of([row[::-1] for row in [HEADER, *ROWS]]),
        text_of([[str(i) if i else "", *row] for i, row in enumerate([HEADER, *ROWS])], ","),
        "\ufeff".join(["", text_of([HEADER, *ROWS[:9]]), text_of([HEADER, *ROWS[9:]])]),
        "# " + text_of([row[::-1] for row in [HEADER, *ROWS]], ","),
        text_of([[f"feature {i}" for i in range(40)], *ROWS]),
        text_of([[*HEADER, "notes"], *([*row, "seen"] for row in ROWS)]),
    ]:
        assert report(text)["report_digest"] == clean["report_digest"], text[:200]
    for column, value in [(0, str(1 - int(ROWS[7][0]))), (5, "1000"), (39, "other")]:
        changed = [*ROWS[:7], [*ROWS[7][:column], value, *ROWS[7][column + 1 :]], *ROWS[8:]]
        assert report(text_of(changed))["digest"] != clean["digest"]


def test_other_columns_than_criteos_are_read_or_refused_and_never_guessed(session):
    def report(text, flags=""):
        return json.loads(train_on(session, text, flags).stdout)

    narrow = [row[:3] + row[14:17] for row in [HEADER, *ROWS]]
    named = report(text_of(narrow))["digest"]
    assert named == report(text_of(narrow[1:]), "--dense-features 2")["digest"]
    assert named == report(text_of(narrow[1:]), "--tables 3")["digest"]
    assert "--dense-features" in train_on(session, text_of(narrow[1:]), status=2).stderr
    padded = text_of([[*row, ""] for row in narrow[1:]], ",")
    assert named == report(padded, "--dense-features 2")["digest"]

    for text, flags, cause in [
        (padded, "--tables 3", "line 1: each line ends with an empty field"),
        ("label,C1,I1,site\n1,77,2,a\n", "--tables 2", "line 1: this header does not have"),
        ("label,C1,I1\nint,string,int\n1,7,2\n", "", "line 2: its label is 'int'"),
        ("C1,C2,I1,I2,I3,label\naa,bb\na,b,1,2,3,0\n", "", "line 2: it has 2 fields"),
        ("yes,,aa,bb\n1,2,cc,dd\n", "--tables 2", "line 1: its label is 'yes'"),
    ]:
        assert cause in train_on(session, text, flags, status=2).stderr
    for text, flags in [
        ('C1,I1,label\n#f00,1,1\n# A comment\n"#0f0",2,0\n', ""),
        ("label\tI1\tC1\n1\t3\ta|b|c|d\n0\t4\te,f,g,h\n", ""),
        (text_of([[row[0], "1", *row[1:-1], "a"] for row in ROWS[:2]]), "--tables 26"),
    ]:
        session.write("two.txt", text)
        done = session.run(f"podemu predict dlrm --data {session.folder}/two.txt {flags}")
        assert "from a file of 2\n" in done.stdout


def test_a_fault_that_only_a_wrong_estimate_would_reach_stops_no_run(session):
    file = session.write("thin.tsv", text_of(ROWS[:16] + [["0"] + [""] * 39] * 32))
    line = f"{ON_ONE} --data {file} --embeddings host --dim 256 --recovery reroute --fault"
    seconds = session.json(f"{line} chip:0,0,0@step=9")["emulated_seconds"]
    assert session.json(f"{line} chip:0,0,0@t={seconds * 1.001:.9f}s")["unfired_faults"]
    assert "Rerouting cannot" in session.run(f"{line} chip:0,0,0@t={seconds * 0.99:.9f}s", 1).stderr


@pytest.mark.parametrize("line", [1, 12])
def test_a_malformed_row_is_named_by_its_line(session, line):
    row = ROWS[line - 1]
    for damaged, cause in [
        (row[:-1], "it has 39 fields, and needs 40"),
        (row[:2], "it has 2 fields"),
        ([*row, "more"], "it has 41 fields"),
        (["2", *row[1:]], "its label is '2'"),
        (["yes", *row[1:]], "its label is 'yes'"),
        (["", *row[1:]], "its label is ''"),
        ([*row[:3], "nan", *row[4:]], "column 4 has 'nan'"),
        ([*row[:3], "4.056", *row[4:]], "'4.056' may have a thousands separator"),
    ]:
        text = text_of([*ROWS[: line - 1], damaged, *ROWS[line:]], end="\r\n")
        assert f"line {line}: {cause}" in train_on(session, text, status=2).stderr


def test_a_restart_notices_that_the_data_has_changed(session):
    file = session.write("live.tsv", text_of(ROWS))
    keys = {"slice": "1x1x2", "data": "live.tsv", "top-mlp": [8, 4], "rows": 50, "pace": "20ms"}
    spec = session.write("job.yaml", {"workload": "dlrm", "steps": "forever", **keys})
    job = session.start(f"podemu run {spec}")
    session.after_steps(1)
    file.write_text(text_of(ROWS[1:]))
    os.kill(session.rank(1), signal.SIGKILL)
    assert job.wait() != 0
    assert "data has changed since it began" in job.err.read_text()


def test_what_cannot_be_done_is_refused_with_its_remedy(session):
    for flags, remedy in [
        ("--batch 100", "use --batch 104"),
        ("--rows 10,20 --tables 3", "one for each"),
        ("--rows 1000000000", "shard it over more chips"),
        ("--rows 10000000000 --embeddings host", "--assume host-memory"),
        ("--ids-per-sample 1000000", "2^31"),
        ("--rows 1,000,000", "commas separate sizes"),
        ("--zipf -1", "from 0 to 8"),
        ("--embeddings gpu", "sparsecore, tensorcore, host"),
        ("--layers 2", "a flag of transformer"),
        ("--assume id-limit=0", "from 1 to"),
        (f"--data {session.write('empty.tsv', '')}", "has no samples"),
        (f"--data {session.write('full.tsv', text_of(ROWS))} --zipf 1", "leave out --zipf"),
    ]:
        assert remedy in session.run(f"podemu run dlrm {flags}", status=2).stderr
