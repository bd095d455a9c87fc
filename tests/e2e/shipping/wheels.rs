//! Wheels, installed by pip.

use super::{AWKWARD, product};
use crate::support::{REPOSITORY, Run, Sandbox};

#[test]
fn pip_installs_programs_that_run_and_links_that_leave_with_them() {
    let sandbox = product();
    sandbox.write("parts/hello/share/env", "#!/bin/sh\nenv; grep SigIgn /proc/self/status; exit 7\n");
    sandbox.append("parts/hello/Makefile.in", "\tln -s ../share/env $(out)/bin/show; ln -s hello $(out)/bin/python3\n");
    sandbox.write("parts/hello/share/where", "#!/usr/bin/env python3\nimport sys\nprint(sys.prefix)\n");
    sandbox.append("parts/hello/Makefile.in", "\tln -s ../share/where $(out)/bin/where\n");
    sandbox.build("hello --release 1.0-rc1");
    sandbox.package("wheel", "1.0-rc1", "out").ok().says("the command python3");
    let wheel = "out/demo-1.0rc1-py3-none-manylinux_2_34_x86_64.whl";
    assert_eq!(
        sandbox.sh(&format!("python3 -m zipfile -l {wheel} | grep 2000-01-01 | grep -c 'libwords\\|bin/h'")),
        "2"
    );
    sandbox.sh(&format!("python3 -m venv 'my env'; 'my env/bin/pip' install -q --no-index {wheel}"));

    let tree = sandbox.sh("echo my*/lib/*/site-packages/demo_dist") + "/tree";
    assert_eq!(sandbox.sh(&format!("'{tree}/bin/hello'")), "demo-1.0-rc1 has 3 words");
    assert_eq!(sandbox.sh("'my env/bin/hey'; 'my env/bin/hi'"), "demo-1.0-rc1 has 3 words".repeat(2));
    assert_eq!(sandbox.inode(&format!("{tree}/bin/hi")), sandbox.inode(&format!("{tree}/bin/hello")));
    assert_eq!(
        sandbox.sh(&format!("cd '{tree}/lib'; realpath --relative-to . * | xargs")),
        ["libwords.so.1"; 3].join(" ")
    );
    assert!(
        sandbox.exists(&format!("{tree}/var/empty")) && sandbox.exists(&format!("{tree}/share/{AWKWARD}/module.py"))
    );
    assert_eq!(sandbox.sh("'my env/bin/where'"), sandbox.arg("my env"));
    let shown = sandbox.sh("'my env/bin/show' || echo $?");
    assert!(
        shown.ends_with(&sandbox.sh("grep SigIgn /proc/self/status; echo 7")) && !shown.contains("LC_CTYPE"),
        "{shown}"
    );

    sandbox.sh("'my env/bin/pip' uninstall -qy demo");
    assert_eq!(sandbox.sh("find 'my env' -path '*demo*' -o -name hello"), "");
}

#[test]
fn the_platform_tag_follows_from_what_the_files_need() {
    let sandbox = product();
    sandbox.script_component("data", &[], "true").build("");
    for (name, tag) in [("data", "any"), ("words", "manylinux_2_5_x86_64")] {
        sandbox.run(&format!("package {name} --format wheel --version 1 -o out")).ok();
        assert!(sandbox.exists(&format!("out/rockwright_demo-1-py3-none-{tag}.whl")), "{}", sandbox.sh("ls out"));
    }
    sandbox.append("parts/recipe-hello.toml", "host = ['lzma']\n");
    sandbox.edit("parts/hello/Makefile.in", "-lwords", "-lwords -Wl,--no-as-needed -llzma").build("hello");
    sandbox.package("wheel", "1", "out").ok().says("tagged linux_x86_64").says("the machine's liblzma.so.5");
}

/// The system's GDB stands for a variant: it too embeds a Python that knows nothing of the environment.
#[test]
fn the_debuggers_launcher_embeds_the_environments_python_and_leaves_no_trace_of_that() {
    let sandbox = Sandbox::new();
    let variant = sandbox.sh("gdb -nx -batch -ex 'python import sys; print(\"py%d.%d\" % sys.version_info[:2])'");
    let rules = "all:\ninstall:\n\tinstall -D -t $(out)/bin $(srcdir)/rocgdb*\n";
    sandbox
        .make_component("hello", &[], rules)
        .write(&format!("parts/hello/rocgdb-{variant}"), "#!/bin/sh\nexec gdb \"$@\"\n");
    sandbox.sh(&format!("cp '{REPOSITORY}/debug-tools/rocgdb/launcher.sh' parts/hello/rocgdb"));
    sandbox.build("");
    sandbox.package("wheel", "1", "out").ok();
    sandbox.sh("/usr/bin/python3 -m venv env; env/bin/pip install -q --no-index out/*.whl
                echo 'answer = 42' > $(echo env/lib/*/site-packages)/mine.py; echo 'raise SystemExit(9)' > sysconfig.py");
    let python = "python import mine, ssl, sys; print(mine.answer, sys.prefix)";
    let args = ["-nx", "-batch", "-ex", python, "-ex", "shell env", "-ex", "run", "/usr/bin/env"];
    let said = sandbox.command("env/bin/rocgdb").args(args).run().ok().says(&format!("42 {}", sandbox.arg("env")));
    said.says("exited normally").never_says("PYTHON").never_says("LD_PRELOAD");
}
