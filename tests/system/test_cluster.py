"""Jobs on three hosts, started from a fourth, by ssh and with MPI over TCP."""

import json
import re
import shutil
import signal

import pytest
from harness import BIN, MPIRUN, SMALL, Serving, eventually, kinds
from lab import HOSTS
from test_determinism import TRAINING, outcome

ENDLESS = f"{SMALL} --steps forever --pace 50ms --checkpoint-every 4 --hang-timeout 3s --json"
OWN_MPIRUN = f"{MPIRUN} --host alpha:3,beta:3,gamma:2 -n 8 {BIN}/podemu"


def chips_by_host(report):
    return {host["name"]: host["chips"] for host in report["hosts"]}


def alone(session, flags):
    return session.json(f"podemu run {flags} --processes 1")


def stop(session, job):
    """Its report, which must have the digest of a run to which nothing happened."""
    session.run("podctl cancel")
    report = job.report()
    assert report["digest"] == alone(session, f"{SMALL} --steps {report['steps']}")["digest"]
    return report


def restarted(session, job, times):
    eventually(lambda: job.err.read_text().count(" is running on ") > times, "a restart")
    session.after_steps(session.jobs()[0]["steps_done"] + 6)


def test_three_hosts_give_the_run_of_one(session, lab):
    lab.boot_all()
    faulty = f"{TRAINING} --fault link:0,0,0:+z@t=180us --fault chip:1,1,1@step=3"
    faulty += " --checkpoint-every 2"
    expected = outcome(alone(session, faulty))
    for line in (f"podemu run --hostfile {lab.hostfile}", f"{OWN_MPIRUN} run"):
        report = session.json(f"{line} {faulty}")
        assert outcome(report) == expected
        assert report["processes"] == 8
        assert sorted(chips_by_host(report).values()) == [2, 3, 3]
        assert report["failed_checkpoints"] == 0


def test_slots_weigh_and_a_large_slice_is_packed_and_batched(session, lab):
    lab.boot_all()
    hosts = session.write("uneven", "alpha.lab.test slots=2\nbeta:1\ngamma\ngamma\nlogin:3")
    flags = "all-to-all --slice 4x8x8 --bytes 16KiB"
    report = session.json(f"podemu run {flags} --hostfile {hosts}")
    assert chips_by_host(report) == {"login": 96, "alpha": 64, "beta": 32, "gamma": 64}
    assert report["processes"] == 8
    assert report["checked"]
    assert report["digest"] == alone(session, flags)["digest"]
    assert report["network_packets"] > 20 * report["network_messages"]


@pytest.mark.parametrize("mapping", ["slot", "node"])
def test_neighbours_share_a_host_however_ranks_are_dealt(session, lab, mapping):
    lab.boot("alpha")
    lab.boot("beta")
    # These groups lie along z, which is the axis that runs of consecutive chips would cut.
    flags = "all-reduce --slice 2x2x2 --bytes 8MiB --mesh a=2,b=2,c=2 --over"
    line = f"{MPIRUN} --map-by {mapping} --host alpha:4,beta:4 -n 8 {BIN}/podemu run {flags}"
    for axis in "ac":
        assert session.json(f"{line} {axis}")["network_bytes"] == 0
    assert lab.bytes_sent("alpha") < 1 << 20


@pytest.fixture
def with_a_weak_beta(session, lab):
    if not alone(session, "matmul --slice 1x1x1")["instruction_set"].startswith(("AVX-512", "AMX")):
        pytest.skip("this CPU has nothing better than AVX2")
    lab.boot("alpha")
    lab.boot("beta", ONEDNN_MAX_CPU_ISA="AVX2")
    lab.boot("gamma")


@pytest.mark.parametrize("hosts", [("alpha\nbeta", "alpha"), ("alpha", "alpha\nbeta")])
def test_a_host_that_leaves_or_joins_changes_no_bit(session, lab, with_a_weak_beta, hosts):
    first, second = (session.write(f"{i}.hosts", text) for i, text in enumerate(hosts))
    line = f"podemu run {SMALL} --processes 2 --steps"
    session.run(f"{line} 2 --hostfile {first} --checkpoint-dir saved")
    resumed = session.json(f"{line} 4 --hostfile {second} --checkpoint-dir saved")
    assert chips_by_host(resumed) == {"alpha": 8}
    assert resumed["digest"] == session.json(f"{line} 4 --hostfile {first}")["digest"]


def test_the_weakest_cpu_decides(session, lab, with_a_weak_beta):
    report = session.json(f"podemu run {TRAINING} --hostfile {lab.hostfile}")
    capped = session.json(f"env ONEDNN_MAX_CPU_ISA=AVX2 podemu run {TRAINING} --processes 1")
    assert report["instruction_set"] == "AVX2"
    assert outcome(report) == outcome(capped)
    advice = session.run(f"podemu doctor --hostfile {lab.hostfile}").stdout
    assert "all chips use AVX2, which is the best of beta" in advice


def test_checkpoints_and_inputs_need_no_shared_files(session, lab):
    lab.boot("alpha")
    lab.boot("beta", shares_files=True)
    lab.boot("gamma")
    lab.on("alpha", f"umount {lab.work}; mount --bind -o ro {lab.work} {lab.work}")
    session.run("podemu topo 2x2x2 --export-routes routes.csv")
    (lab.work / "job.yaml").write_text(
        "{workload: transformer, layers: 1, d-model: 64, seq: 32, routing: routes.csv,"
        " checkpoint-dir: saved}"
    )
    # Another host's folder of the same name is not the job's.
    lab.on("gamma", f"mkdir -p {lab.work}/saved/.draft {lab.work}/saved/step-00000002")
    line = f"podemu run job.yaml --hostfile {lab.hostfile} --steps"
    session.run(f"{line} 2")
    shards = sorted(file.name for file in (lab.work / "saved/step-00000002").glob("shard*"))
    assert len(shards) > 1 and shards[-1] == "shard-relayed.safetensors"
    assert kinds(session.json(f"{line} 4")) == ["restart"]
    report = session.json("podemu run job.yaml --steps 6 --processes 1")
    assert report["recoveries"][0]["step"] == 4
    assert report["digest"] == alone(session, f"{SMALL} --steps 6")["digest"]

    # Tables pass through the lead too, and the hosts' exchange stays off the emulated links.
    dlrm = "dlrm --rows 20,900,900000000 --dim 8 --batch 64 --embeddings host --top-mlp 8 --steps"
    flags = f"--hostfile {lab.hostfile} --checkpoint-every 2 --fault chip:1,1,1@step=3"
    spread = session.json(f"podemu run {dlrm} 4 {flags} --checkpoint-dir rows")
    assert any((lab.work / "rows/step-00000002").glob("rows-*-relayed-*"))
    assert spread["digest"] == alone(session, f"{dlrm} 4")["digest"]

    # Under the user's own mpirun, the files are those of rank 0.
    done = session.run(f"{MPIRUN} --host gamma,beta {BIN}/podemu run job.yaml", status=2)
    assert re.search(r"cannot read .*job.yaml.*\(on gamma\)", done.stderr)


def test_a_job_outlives_a_dead_host_and_a_cut_one(session, lab):
    lab.boot_all()
    job = session.start(f"podemu run {ENDLESS} --hostfile {lab.hostfile}")
    session.after_steps(6)
    lab.kill("alpha")
    restarted(session, job, 1)
    assert "host alpha is left out" in session.run("podctl events").stdout
    lab.boot("alpha")
    lab.cut("beta")
    restarted(session, job, 2)
    report = stop(session, job)
    assert kinds(report) == ["restart", "restart"]
    assert all(entry["lost_steps"] <= 4 for entry in report["recoveries"])
    assert chips_by_host(report) == {"alpha": 4, "gamma": 4}
    said = job.err.read_text()
    assert re.search(r"on beta \(chip .*\), which has stopped answering", said)
    assert "setpgid" not in said
    assert "host beta is left out" in said and "host alpha is back" in said


def test_a_job_ends_with_the_cause_when_no_host_is_left(session, lab):
    lab.boot("alpha")
    job = session.start(f"podemu run {ENDLESS} --hostfile {session.write('one', 'alpha')}")
    session.after_steps(1)
    lab.kill("alpha")
    assert job.wait() == 1
    assert re.search(r"no host in .* can run the job \(alpha: ", job.err.read_text())


def test_a_host_that_freezes_as_the_job_starts_is_left_out(session, lab):
    lab.boot("alpha")
    lab.boot("beta")
    ssh = session.write(
        "ssh",
        """#!/bin/sh
        case "$*" in *beta*) mkdir answered 2>/dev/null || exec sleep 100;; esac
        exec /usr/bin/ssh "$@"
        """,
    )
    ssh.chmod(0o755)
    session.env["PATH"] = f"{session.folder}:{session.env['PATH']}"
    hosts = session.write("two", "alpha\nbeta")
    report = session.json(f"podemu run all-reduce --hostfile {hosts} --hang-timeout 2s")
    assert chips_by_host(report) == {"alpha": 8}


def test_ctrl_c_ends_the_processes_on_every_host(session, lab):
    lab.boot_all()
    idle = set(session.processes())
    job = session.start(f"podemu run {ENDLESS} --hostfile {lab.hostfile}")
    session.after_steps(1)
    job.process.send_signal(signal.SIGINT)
    assert job.report()["steps"] >= 1
    eventually(lambda: set(session.processes()) <= idle, "the hosts to be idle", seconds=10)


def test_a_standing_controller_runs_jobs_on_its_hosts(session, lab):
    lab.boot_all()
    pod = Serving(session, f"--hostfile {lab.hostfile}")
    assert "cannot set 'hostfile'" in pod.submit("own", status=2, hostfile="/dev/null").stderr
    keys = {"steps": "forever", "pace": "20ms", "checkpoint-every": 5, "hang-timeout": "5s"}
    pod.submit("long", **keys, processes=8)
    pod.steps_on("long", 6)
    session.run("podctl fail chip:1,0,0")
    pod.steps_on("long")
    lab.kill("gamma")
    eventually(lambda: "host gamma is left out" in pod.events(), "the loss of gamma")
    pod.steps_on("long", 6)
    pod.stop()
    assert "give --hostfile" in session.run("podemu serve", status=2).stderr
    pod.start()
    pod.steps_on("long")
    lab.kill("alpha")
    lab.kill("beta")
    eventually(lambda: "no host answers" in pod.events(), "the loss of all hosts")
    lab.boot_all()
    pod.steps_on("long")
    report = pod.cancel("long")
    assert kinds(report) == ["reconfigure", "restart", "restart"]
    assert report["digest"] == session.clean_digest(report)
    pod.stop()


def test_ranks_on_other_hosts_find_the_standing_controller(session, lab):
    lab.boot_all(shares_files=True)
    pod = Serving(session, "--listen 0")
    session.run(f"{OWN_MPIRUN} run all-reduce --controller auto --name far")
    assert pod.job("far")["state"] == "finished"
    pod.stop()


def test_a_live_fault_reaches_a_long_step_on_other_hosts(session, lab):
    lab.boot_all()
    flags = "transformer --layers 8 --d-model 256 --seq 256"
    job = session.start(f"podemu run {flags} --steps forever --hostfile {lab.hostfile} --json")
    session.after_steps(1)
    session.run("podctl fail link:0,0,0:+x")
    session.run("podctl cancel")
    report = job.report()
    replay = " ".join(report["replay"])
    assert "@t=" in replay
    assert (
        alone(session, f"{flags} --steps {report['steps']} {replay}")["report_digest"]
        == report["report_digest"]
    )


@pytest.mark.parametrize("shares_files", [True, False])
def test_the_printed_podctl_line_works_from_the_login_node(session, lab, shares_files):
    lab.boot_all(shares_files=shares_files)
    job = session.start(f"{OWN_MPIRUN} run {ENDLESS} --name far")
    eventually(lambda: "step 0" in job.err.read_text(), "the first step")
    by_tls, by_ssh = re.findall(r"^  (.*podctl .*)$", job.err.read_text(), re.MULTILINE)
    by_ssh = by_ssh.replace(" /", " env -i /", 1)
    assert json.loads(session.run(f"{by_ssh} --json").stdout)["jobs"][0]["name"] == "far"
    if shares_files:
        assert session.jobs()[0]["name"] == "far"
    else:
        assert "copy `credentials`" in session.run(by_tls, status=2).stderr
        session.run(f"scp -O -r alpha:{lab.home}/credentials {lab.home}")
    session.run(by_tls.replace("status", "fail link:0,0,0:+x"))
    session.run(by_tls.replace("status", "cancel"))
    assert kinds(job.report()) == ["reroute"]


def test_a_network_like_dockers_on_every_host_is_kept_out(session, lab):
    lab.boot_all()
    for name in ("login", *HOSTS):
        lab.on(name, "ip link add docker0 up type bridge; ip address add 10.1.0.1/16 dev docker0")
    for number, name in enumerate(HOSTS, 1):
        lab.on(
            "login",
            f"ip link add {name}2 up master switch type veth peer eth1 netns {lab.firsts[name]}",
        )
        lab.on(name, f"ip link set eth1 up; ip address add 10.78.0.{number}/24 dev eth1")
    assert session.json(f"podemu run all-reduce --bytes 4MiB --hostfile {lab.hostfile}")["checked"]
    advice = session.run(f"podemu doctor --hostfile {lab.hostfile}").stdout
    assert "OMPI_MCA_btl_tcp_if_include=10.77.0.0/24,10.78.0.0/24\n" in advice


def findings(session, lab, status):
    done = session.run(f"podemu doctor --hostfile {lab.hostfile} --timeout 5s --json", status)
    found = json.loads(done.stdout)["findings"]
    return {it["topic"]: f"{it['text']}: {it['remedy']}" for it in found if it["verdict"] != "ok"}


def test_the_doctor_and_the_job_name_what_is_wrong_with_each_host(session, lab):
    lab.boot_all()
    assert findings(session, lab, 0) == {}
    other = shutil.copy(BIN / "podemu", lab.folder / "other")
    with open(other, "ab") as file:
        file.write(b"another build")
    lab.on("alpha", "mount -t tmpfs -o size=64m tmpfs /dev/shm")
    lab.on("beta", f"mount --bind {other} {BIN}/podemu")
    done = session.run(f"{OWN_MPIRUN} run all-reduce", status=2)
    assert re.search("alpha has podemu .*, and beta has .*; install the same build", done.stderr)

    lab.on("gamma", f"mount -t tmpfs tmpfs {BIN}")
    lab.hostfile.write_text(lab.hostfile.read_text() + "delta\n")
    found = findings(session, lab, 1)
    assert "enlarge /dev/shm" in found["host alpha"]
    assert "install the same build" in found["host beta"]
    assert f"it has no {BIN}/podemu" in found["host gamma"]
    assert "`ssh delta true`" in found["host delta"]
    done = session.run(f"podemu run all-reduce --hostfile {lab.hostfile} --json")
    assert chips_by_host(json.loads(done.stdout)) == {"alpha": 8}
    assert done.stderr.count("is left out") == 3


def test_hosts_that_cannot_reach_each_other_are_named(session, lab):
    lab.boot_all()
    lab.part("alpha", "gamma")
    assert "alpha and gamma cannot exchange" in findings(session, lab, 1)["network"]
    done = session.run(f"podemu run {SMALL} --hostfile {lab.hostfile} --hang-timeout 1s", status=1)
    assert "podemu doctor" in done.stderr
