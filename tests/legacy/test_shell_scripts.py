"""Shell scripts under `run`, and the processes that Python scripts start."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, write_recipe

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a shell")
RUN = [sys.executable, str(ROOT / "tools/run")]
VERSION = "caffe version 1.0.0"


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.delenv("CAFFE_ROOT", raising=False)
    return folder


def write(**files):
    for name, text in files.items():
        path = Path(name.replace("__", "/").replace("_", "."))
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())


def run(*arguments, status=0):
    done = subprocess.run([*RUN, *arguments], capture_output=True, text=True, timeout=100)
    assert done.returncode == status, done.stderr
    return done.stdout.splitlines(), done.stderr


def test_every_way_to_name_a_tool(scratch):
    write(
        main_sh="""set -e
            PATH=/usr/bin:/bin
            caffe -version
            TOOLS=/home/author/caffe/build/tools
            [ -x "$TOOLS/caffe" ]
            GLOG_v=1 nohup $TOOLS/caffe --version
            CMD="$CAFFE_ROOT/build/tools/caffe -version"; $CMD
            eval "$CMD | cat"
            sudo ./build/tools/caffe -version
            . ./in/sourced.sh
            ./in/nested.sh
        """,
        in__sourced_sh='echo "$(../build/tools/caffe -version)"; return; exit 1',
        in__nested_sh="#!/bin/sh\r\nsh -c '$0/build/tools/caffe \\\r\n -version' /x\r\n",
    )
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    out, log = run("main.sh")
    assert out == [VERSION] * 7 and log.count("Adapted") == 1
    assert before == {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    assert not list(scratch.iterdir())


def test_a_script_keeps_its_name_its_lines_and_its_status():
    write(
        in__job='#!/bin/bash -e\necho "$0|$(dirname "$0")|$#|$1"; source in/b.sh\nabsent\necho on',
        in__b_sh='echo "${BASH_SOURCE[0]} ${BASH_SOURCE%/*} $LINENO"',
    )
    out, log = run("in/job", "a b", "-gpu", status=127)
    assert out == ["in/job|in|2|a b", "in/b.sh in 1"]
    assert "in/job: line 3: absent: command not found" in log


def test_python_means_run_with_the_same_flags():
    show = "import caffe, sys; print(caffe.pycaffe.process_settings.current.dialect, sys.argv[1:])"
    write(
        show_py=f"#!/opt/anaconda/bin/python\n{show}",
        main_sh=f"""mkdir in; cd in
            /usr/local/bin/python3.5 -u ../show.py -x
            ../show.py
            python -c '{show}' c
            python <<END\n{show}\nEND
            python -c 'raise SystemExit(7)'
        """,
    )
    out, _ = run("--dialect", "ssd", "main.sh", status=7)
    assert out == ["ssd ['-x']", "ssd []", "ssd ['c']", "ssd []"]


def test_training_in_the_background_with_a_signal_and_the_tools_for_its_log(scratch):
    write_recipe(max_iter=10**8, display=1, test_iter=1, test_interval=2)
    write(
        main_sh="""set -e
            CAFFE=/opt/caffe/build/tools/caffe.bin
            $CAFFE -solver solver.prototxt train -iterations 3 -gpu "" 2> >(tee log >/dev/null) &
            until grep -qs 'Iteration 5, lr' log; do kill -0 $!; sleep 0.05; done
            kill -TERM $!; wait $! || true
            $CAFFE_ROOT/tools/extra/parse_log.sh $TMPDIR/caffe.bin.INFO
            python /opt/caffe/tools/extra/parse_log.py log .
            python ../python/draw_net.py net.prototxt net.svg
        """
    )
    run("--snapshot_prefix", "mine", "main.sh")
    assert list(Path().glob("mine_iter_*.caffemodel")) and Path("net.svg").exists()
    head, first, *_ = Path("caffe.bin.INFO.train").read_text().splitlines()
    loss = re.search(r"Iteration 0 .*loss = (\S+)", Path("log").read_text())[1]
    assert head == "#Iters Seconds TrainingLoss LearningRate"
    assert first.split()[::2] == ["0", loss] and Path("log.train").exists()


def test_a_signal_reaches_the_script_itself():
    write(main_sh="trap 'exit 9' TERM; echo $$; while :; do sleep 0.02; done")
    with subprocess.Popen([*RUN, "main.sh"], stdout=subprocess.PIPE) as child:
        number = int(child.stdout.readline())
        child.send_signal(signal.SIGTERM)
        assert (number, child.wait(60)) == (child.pid, 9)


def test_ssds_helpers_are_translated_and_find_its_net_spec():
    Path("python/caffe").mkdir(parents=True)
    Path("python/caffe/model_libs.py").write_text("assert len > 0\nLAST = lambda n: n.keys()[-1]")
    write(
        main_py="""if True:
            from caffe import NetSpec, layers as L
            from caffe.model_libs import LAST
            n = NetSpec()
            n.a, n.b = L.Input(), L.Input()
            del n["b"]
            n.update(LAST(n), {"shape": {"dim": 7}})
            n.update = L.ReLU(n.vals()[0])
            print LAST(n), n.update.to_proto().layer[0].input_param.shape[0].dim[0]
        """
    )
    assert subprocess.check_output([*RUN, "main.py"], text=True) == "update 7\n"


def test_a_python_script_starts_tools_and_finds_caffes_tree():
    Path("src/caffe/proto").mkdir(parents=True)
    Path("python/caffe").mkdir(parents=True)
    Path("python/caffe/model_libs.py").write_text("import caffe; NAME = caffe.Net.__name__")
    write(
        job_sh="./build/tools/caffe -version",
        child_py="import caffe; print('child')",
        in__main_py="""if True:
            import os, subprocess, sys
            root = os.environ["CAFFE_ROOT"]
            sys.path.insert(0, root + "python")
            from caffe.model_libs import NAME
            print(root, NAME, flush=True)
            tool = root + "build/tools/caffe"
            assert os.path.isfile(tool) and not os.path.exists(root + "build/tools/other")
            assert os.system(tool + " -version") == 0
            subprocess.check_call([tool, "-version"], env={})
            subprocess.check_call("./job.sh", shell=True)
            subprocess.check_call([sys.executable, "child.py"])
            try:
                subprocess.call(["./absent"])
            except FileNotFoundError:
                print("absent")
        """,
    )
    out, _ = run("in/main.py")
    assert out == [f"{Path.cwd()}/ Net", *[VERSION] * 3, "child", "absent"]


def test_python_2_follows_the_output_of_a_tool():
    write(
        main_sh="python2 follow.py; python3 -c 'print(7 / 2)'",
        follow_py="""if True:
            from subprocess import PIPE, Popen
            tool = Popen(["build/tools/caffe", "-version"], stdout=PIPE)
            for _, line in zip(range(3), iter(tool.stdout.readline, "")):
                print("%s %s" % (7 / 2, line.split(" ")[-1].strip()))
        """,
    )
    assert run("main.sh")[0] == ["3 1.0.0", "3.5"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("echo ${CAFFE_ROOT:-own}", "own"),
        ('if [ -z "$CAFFE_ROOT" ]; then\n CAFFE_ROOT=own\nfi; echo $CAFFE_ROOT', "own"),
        ('echo "[$CAFFE_ROOT]"; false && rm -r "$CAFFE_ROOT"; true', "[]"),
    ],
)
def test_caffe_root_stays_unset_for_a_script_with_plans_for_it(text, shown):
    write(main_sh=text)
    assert run("main.sh")[0] == [shown]


def test_a_python_that_is_isolated_stays_plain():
    write(main_sh="""python3 -I -S -c 'import sys; print("pycaffe_lite" in sys.modules)'""")
    assert run("main.sh")[0] == ["False"]


def test_refusals():
    Path("wide.sh").write_text("echo", encoding="utf-16")
    assert "wide.sh is no shell script" in run("wide.sh", status=1)[1]
    assert "cannot open absent.sh" in run("absent.sh", status=1)[1]
    write(z_sh="#!/bin/zsh\necho", w_bat="caffe.exe train")
    assert "z.sh:1: it is a script for zsh" in run("z.sh", status=1)[1]
    assert "w.bat is a Windows batch file" in run("w.bat", status=1)[1]
    write(main_sh="tools/extra/parse_log.sh; ../build/tools/compute_bn_statistics")
    log = run("main.sh", status=127)[1]
    assert "usage: parse_log.sh LOG" in log and "none of the tools of Caffe 1.0" in log
