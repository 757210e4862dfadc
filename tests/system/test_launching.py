"""Hostfiles, launchers, the doctor and completion, as far as one host shows them."""

import json
from pathlib import Path

import pytest
from harness import MPIRUN

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_a_hostfile_of_this_host_and_a_name_for_its_addresses(session):
    for text in ("localhost slots=2", "dns:localhost"):
        hosts = session.write("hosts", text)
        report = session.json(f"podemu run all-reduce --hostfile {hosts} --processes 3")
        assert report["checked"] and report["processes"] == 3
        assert report["network_bytes"] == 0


@pytest.mark.parametrize(
    "line, cause",
    [
        ("podemu run matmul --hostfile /nowhere", "cannot read /nowhere"),
        ("podemu serve --hostfile /dev/null", "names no host"),
        ("podemu doctor --hostfile /dev/zero", "longer than"),
        (f"{MPIRUN} -n 2 podemu run matmul --hostfile /dev/null", "has chosen the hosts"),
    ],
)
def test_a_hostfile_that_cannot_be_used_is_refused(session, line, cause):
    assert cause in session.run(line, status=2).stderr


def test_copies_that_another_mpi_started_are_refused(session):
    done = session.run("mpirun.mpich -n 4 podemu run all-reduce", status=2)
    assert done.stderr.count("4 lone copies") == 1 and "Open MPI's mpirun" in done.stderr
    assert done.stdout == ""


def test_the_doctor_passes_this_host_and_names_a_wrong_mpirun(session):
    assert session.json("podemu doctor")["ok"]
    (session.folder / "bin").mkdir()
    (session.folder / "bin/mpirun").symlink_to("/usr/bin/mpirun.mpich")
    session.env["PATH"] = f"{session.folder}/bin:{session.env['PATH']}"
    found = json.loads(session.run("podemu doctor --json", status=1).stdout)["findings"][-1]
    assert (found["verdict"], found["topic"]) == ("problem", "MPI")
    assert "another MPI's" in found["text"] and "PATH" in found["remedy"]


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("podemu ", "doctor predict run serve topo"),
        ("podemu run all-", "all-gather all-reduce all-to-all"),
        ("podemu run matmul --host", "--hostfile"),
        ("podemu run --json --recovery re", "reconfigure reroute"),
        ("podemu run --recovery = s", "standby"),
        ("podemu run --recovery=s", "--recovery=standby"),
        ("podemu run --name topo m", "matmul"),
        ("podemu run matmul --routing ", "balanced tpu"),
        ("podemu run matmul --hostfile ", ""),
        ("podctl --job train re", "release repair report return rewire"),
        ("podctl events --", "--controller --follow --help --job --json --version"),
    ],
)
def test_bash_completes(session, typed, offered):
    words = " ".join(f'"{word}"' for word in typed.split(" "))
    script = f""". {DEPLOY}/completion/podemu.bash; COMP_WORDS=({words})
        COMP_CWORD={typed.count(" ")}; _podemu {typed.split()[0]}; echo ${{COMPREPLY[*]}}"""
    assert session.run(f"bash -c '{script}'").stdout.strip() == offered
