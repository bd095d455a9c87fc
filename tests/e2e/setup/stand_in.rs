//! The debug-tools project in small: its real topology, with sources that are local and build at once.

use crate::support::Sandbox;

const FETCHED: [(&str, &str); 3] = [
    ("amd-dbgapi", "debug-tools/amd-dbgapi"),
    ("rocr-debug-agent", "debug-tools/rocr-debug-agent"),
    ("rocgdb", "debug-tools/rocgdb/source"),
];

/// Installs a program and a library named by `--name`. amd-dbgapi also compiles a file, for the guide to break.
const CONFIGURE: &str = r#"#!/bin/sh
for arg; do case $arg in --prefix=*) out='$(DESTDIR)'${arg#*=} ;; --name=*) name=${arg#*=} ;; esac; done
printf 'all:\ninstall:\n\tinstall -D %s/program %s\n' "${0%/*}" "$out/bin/$name" > Makefile
printf '\tinstall -Dm644 %s/README %s\n' "${0%/*}" "$out/lib/lib$name.so" >> Makefile
[ "$name" != amd-dbgapi ] || printf 'all: log.o\nlog.o: %s/src/logging.cpp\n\tc++ -c $<\n' "${0%/*}" >> Makefile
"#;

const DEBUGGER: &str = "python = {}
steps = [{ copy = 'bin/rocgdb', to = 'bin/rocgdb-@variant@' }, { copy = '@source@/suite', to = 'tests/testsuite' }]
tests.variants = 'bin/rocgdb-@variant@'
tests.suite = { dir = 'tests/testsuite', tool = 'gdb', default = ['gdb.dwarf2'] }
";
const SUITE: [(&str, &str); 4] =
    [("lib/gdb.exp", ""), ("config/unix.exp", ""), ("gdb.dwarf2/a.exp", "pass a"), ("gdb.python/py-a.exp", "pass a")];

/// Committed to git and built once. `~/gdb` is a developer's own tree.
pub fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("init").ok();
    sandbox
        .write("../up/configure", CONFIGURE)
        .write("../up/program", "#!/bin/sh\necho GNU gdb in small\n")
        .write("../up/src/logging.cpp", "void log_it() {}\n")
        .write("../up/README", "1\n");
    for (file, text) in SUITE {
        sandbox.write(&format!("../up/suite/{file}"), text);
    }
    let hash = sandbox.sh("rm -rf patches; cp -R ../up small; cp -R ../up ../home/gdb; tar cf ../up.tar -C .. up
         cd ../up; git init -q -b amd-staging; git add -A; git commit -qm Start; sha256sum ../up.tar | cut -c -64");
    let (up, commit) = (sandbox.arg("../up"), sandbox.sh("git init -q -b main; git -C ../up rev-parse HEAD"));
    let pin = format!("url = 'file://{up}', branch = 'amd-staging', commit = '{commit}'");
    let mut sources = format!("[channels]\nmonorepo.repositories.up = {{ {pin} }}\n");
    for (name, path) in FETCHED {
        sources += &format!(
            "amd.sources.{name}.submodule = {{ path = '{path}', {pin} }}\n\
             monorepo.sources.{name}.git = {{ repository = 'up' }}\n\
             debian.sources.{name}.tarball = {{ file = 'up.tar', sha256 = '{hash}', urls = ['file://{up}.tar'] }}\n"
        );
        sandbox.sh(&format!(
            "git config -f .gitmodules submodule.{name}.url 'file://{up}'
             mkdir -p {path}; git update-index --add --cacheinfo 160000,{commit},{path}"
        ));
    }
    sandbox.write("features/sources.toml", sources);

    for file in sandbox.sh("find . -name 'recipe-*.toml'").lines() {
        let name = file.rsplit_once("recipe-").unwrap().1.trim_end_matches(".toml");
        let is_fetched = FETCHED.iter().any(|(fetched, _)| *fetched == name);
        let source = if is_fetched { format!("'{name}'") } else { format!("{{ path = '{}' }}", sandbox.arg("small")) };
        let more = if name == "rocgdb" { DEBUGGER } else { "" };
        let smoke = format!("tests.smoke = [{{ name = 'loads', run = ['@prefix@/bin/{name}'] }}]");
        sandbox
            .write(file, format!("source = {source}\nbuilder = 'autotools'\nargs = ['--name={name}']\n{more}{smoke}"));
    }
    sandbox.sh("git add -A; git commit -qm Start; git update-ref refs/remotes/origin/main HEAD");
    sandbox.build("");
    sandbox
}
