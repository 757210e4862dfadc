"""A real Slurm, whose controller is on the login node."""

import json
import re
from pathlib import Path

import pytest
from harness import SMALL, eventually, kinds
from lab import HOSTS, require_daemon

SCRIPT = Path(__file__).parents[2] / "deploy" / "job.sbatch"


def start_slurm(session, lab, nodes):
    require_daemon("slurmd")
    folder = lab.folder
    (folder / "state").mkdir()
    (folder / "slurm.conf").write_text(
        f"""ClusterName=lab
        SlurmctldHost=login
        SlurmUser=root
        AuthType=auth/none
        CredType=cred/none
        StateSaveLocation={folder}/state
        SlurmdSpoolDir=/run/slurmd
        ProctrackType=proctrack/linuxproc
        SelectType=select/cons_tres
        SlurmdParameters=config_overrides
        SchedulerParameters=batch_sched_delay=0,sched_interval=1
        MailProg=/bin/true
        TmpFS=/run
        KillWait=1
        NodeName={",".join(nodes)} CPUs=8
        PartitionName=all Nodes=ALL Default=YES
        """
    )
    session.env["SLURM_CONF"] = str(folder / "slurm.conf")
    lab.serve("login", "slurmctld -D")
    for name in nodes:
        lab.boot(name, shares_files=True)
        lab.serve(name, "env TMPDIR=/run slurmd -D")
    eventually(
        lambda: session.run("sinfo -hNo %t", status=None).stdout.split() == ["idle"] * len(nodes),
        "the nodes",
    )


def output_of(lab, job):
    file = lab.work / f"podemu-{job}.out"
    return file.read_text() if file.exists() else ""


def wait_for_end(session):
    eventually(lambda: not session.run("squeue -h").stdout, "the job to end")


@pytest.mark.parametrize("nodes", [HOSTS[:1], HOSTS])
def test_the_batch_script_runs_a_job_that_the_login_node_can_drill(session, lab, nodes):
    start_slurm(session, lab, nodes)
    flags = f"{SMALL} --steps forever --pace 50ms --json"
    job = session.run(f"sbatch --parsable --nodes {len(nodes)} {SCRIPT} {flags}").stdout.strip()
    eventually(lambda: "step 0" in output_of(lab, job), "the first step")
    line = re.search(r"^  (podctl --controller .*) status$", output_of(lab, job), re.MULTILINE)[1]
    session.run(f"{line} fail chip:1,0,0")
    session.after_steps(3)
    session.run(f"{line} cancel")
    wait_for_end(session)

    output = output_of(lab, job)
    report = json.loads(output[output.index("{\n") :])
    assert kinds(report) == ["reconfigure"]
    assert [host["name"] for host in report["hosts"]] == list(nodes)
    clean = session.json(f"podemu run {SMALL} --steps {report['steps']} --processes 1")
    assert report["digest"] == clean["digest"]
    assert (lab.home / "credentials/token").read_text().strip() not in output
    assert list(lab.work.glob(f"podemu-{job}.checkpoints/step-*"))


def test_srun_must_connect_its_tasks_or_start_only_one(session, lab):
    start_slurm(session, lab, HOSTS[:2])
    for plugin in ("none", "pmi2"):
        done = session.run(f"srun --mpi={plugin} -n 4 podemu run all-reduce", status=2)
        assert done.stderr.count("4 lone copies") == 1 and "--mpi=pmix" in done.stderr
        assert done.stdout == ""
    report = session.json("srun -n 1 podemu run all-reduce")
    assert report["processes"] == 8 and report["checked"]


def test_the_launcher_works_within_an_allocation(session, lab):
    start_slurm(session, lab, HOSTS[:2])
    hosts = session.write("two", "alpha\nbeta")
    for flags, count in [("", 1), (f"--hostfile {hosts}", 2)]:
        report = session.json(f"salloc --nodes 2 podemu run all-reduce {flags}")
        assert report["checked"] and len(report["hosts"]) == count
