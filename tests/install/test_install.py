"""Each way to install rcprobe, in a root that has nothing but what that way brings."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, Report, Target, children, copy_of, run, trace
from roots import Root, output_of
from test_top import Terminal

MAIN_JOB = "cd /; sudo rcprobe --json - -- /app pairs 1234"


def assert_counted(output):
    report = Report(json.loads(output))
    report.assert_complete()
    assert report.counts("App.Counted")[0] == 1234


def package():
    [path] = BUILD.glob("rcprobe_*.deb")
    return path


def test_lintian_has_no_complaint():
    output_of("lintian", "--fail-on", "error,warning", package())


def test_the_package(debian):
    copy_of(package(), debian.path / "tmp/rcprobe.deb")
    debian.install("/tmp/rcprobe.deb")
    assert not (debian.path / "usr/bin/gcc").exists()
    assert_counted(debian.as_user(MAIN_JOB))
    assert "FAIL" not in debian.as_user("sudo rcprobe doctor")
    assert "App.Counted" in debian.as_user("rcprobe heap -- /app pairs 1")
    assert debian.shell("dpkg --verify rcprobe") == ""
    assert (debian.path / "lib/systemd/system/rcprobe@.service").exists()

    debian.install("man-db bash-completion zsh")
    assert "--max-live" in debian.as_user("man rcprobe heap")
    load = ". /usr/share/bash-completion/bash_completion; __load_completion rcprobe"
    assert "_rcprobe" in debian.as_user(f"bash -c '{load}; complete -p rcprobe'")
    load = "autoload compinit; compinit"
    assert "_rcprobe" in debian.as_user(f"zsh -fc '{load}; echo $_comps[rcprobe]'")

    debian.shell("dpkg --purge rcprobe")
    assert debian.shell("find /usr /etc -name '*rcprobe*'") == ""


def test_the_readme_and_an_install_from_a_clone(debian):
    debian.add_swift()
    debian.clone()
    assert re.search(r"Shop\.\w+", debian.as_user("cd rcprobe; sudo make demo"))

    debian.as_user("cd rcprobe; sudo make install; cd; mv rcprobe away")
    assert debian.as_user("find away ! -user user") == ""
    assert_counted(debian.as_user(MAIN_JOB))
    debian.as_user("mv away rcprobe; cd rcprobe; sudo make uninstall")
    assert debian.shell("find /usr -name '*rcprobe*'") == ""

    # pytest imports every test's module, so a missing Python package shows whatever is chosen.
    chosen = os.environ.get("README_TESTS", "-k 'test_counts or test_reference'")
    assert " passed" in debian.as_user(f'cd rcprobe; sudo make test PYTEST_FLAGS="{chosen}"')
    assert debian.as_user("cd rcprobe; git status --porcelain; find . ! -user user") == ""


@pytest.fixture
def empty(tmp_path):
    """No library and no locale. The name service is set to modules that are not there."""
    root = Root(tmp_path / "root")
    copy_of(BUILD / "rcprobe-static", root.path / "rcprobe")
    copy_of("/lib/terminfo/x/xterm", root.path / "lib/terminfo/x/xterm")
    (root.path / "etc").mkdir()
    for name, text in {
        "passwd": "service:x:700:701::/srv/home:/bin/sh\n",
        "group": "service:x:701:\nlogs:x:702:other,service\nwheel:x:703:other\n",
        "nsswitch.conf": "passwd: sss systemd\ngroup: sss systemd\n",
    }.items():
        (root.path / "etc" / name).write_text(text)
    return root


def inside(root):
    return dict(program="/rcprobe", wrapper=root.wrapper())


@pytest.mark.parametrize("engine", ["uprobe", "inline"])
def test_static_counts(empty, engine):
    result = run("--engine", engine, "--sites", "--json", "-", "--", "/app", "pairs", 1234,
                 **inside(empty))
    assert result.status == 0, result.stderr
    assert_counted(result.stdout)


def test_static_heaps_and_doctor(empty):
    assert run("heap", "-o", "/heap.rcp", "--", "/app", "pairs", 1, **inside(empty)).status == 0
    assert "App.Counted" in run("report", "/heap.rcp", **inside(empty)).stdout
    assert run("doctor", **inside(empty)).status == 0


def test_static_names_need_no_locale(empty):
    result = trace(Target(PROGRAMS / "names"), "--json", "-", env={"LC_ALL": "en_US.UTF-8"},
                   **inside(empty))
    assert "App.猫<App.Größe>" in result.report().types


def test_static_loads_no_library_where_it_could(tmp_path):
    """Under a character set that needs one of glibc's modules, and for a user who is not local."""
    output_of("localedef", "-f", "EUC-JP", "-i", "ja_JP", tmp_path / "ja_JP.EUC-JP")
    log = tmp_path / "log"
    result = run("--user", "stranger", "--", "true", program=BUILD / "rcprobe-static",
                 wrapper=["strace", "-o", log, "-e", "trace=openat"],
                 env={"LOCPATH": str(tmp_path), "LC_ALL": "ja_JP.EUC-JP"})
    result.assert_fails(1, "not in /etc/passwd")
    assert "ja_JP.EUC-JP/LC_CTYPE" in log.read_text()
    assert not re.search(r'\.so[."]', log.read_text())


@pytest.mark.parametrize("flags, env, groups", [
    (["--user", "service"], {}, "701 702"),
    (["--user", "700"], {}, "701 702"),
    ([], {"SUDO_UID": "700", "SUDO_GID": "701"}, "701 702"),
    ([], {"SUDO_UID": "900", "SUDO_GID": "701"}, ""),
])
def test_static_users_and_groups(empty, flags, env, groups):
    target = Target(*empty.wrapper(), "/rcprobe", *flags, "--", "/app", "identity", env=env)
    status = Path(f"/proc/{children(target.pid)[0]}/status").read_text()
    assert re.search(r"Groups:(.*)", status)[1].strip() == groups
    assert ("700 701 /srv/home" if groups else "900 701") in target.work()
    target.finish()
    assert (b"not in /etc/passwd" in target.process.stderr.read()) == (not groups)


def test_static_top(empty, tmp_path):
    terminal = Terminal(tmp_path)
    terminal.start("--", "/app", "steady", program="/rcprobe",
                   env=["TERM=xterm", "TMPDIR=/tmp", *empty.wrapper()])
    try:
        terminal.expect(r"App\.Early")
        terminal.tmux("send-keys", "q")
        assert "App.Early" in terminal.ended()
    finally:
        terminal.tmux("kill-server")
