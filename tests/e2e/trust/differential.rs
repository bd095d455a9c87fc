//! Random changes to a project and its host. After each, this folder and a second machine must equal a clean build.
//!
//! `ROCKWRIGHT_TEST_STEPS` and `ROCKWRIGHT_TEST_SEED` make it longer, or another.

use std::process::Stdio;

use crate::support::{Run, Sandbox};

const MAIN: &str = "#include <stdio.h>\n#include <host.h>\n#include <dep.h>\n#include \"own.h\"\n#include \"made.h\"\n\
                    #include \"read.local.h\"\n\
                    int from_library(void);\nint main(void) {\n  \
                    printf(\"%d %d %d %d %d %d %d %d %d\", 0, IGNORED, HOST, DEP, OWN, MADE, FOUND, WRAPPED, from_library());\n}\n";

const RULES: &str = "app: main.o\n\t$(CC) $(LDFLAGS) -o $@ $^ -lhost\nmain.o: main.c made.h\n\t$(CC) $(CFLAGS) -I. -DFOUND=`cat found` -MD -c $<\n\
                     made.h:\n\tgen > $@\n-include main.d\ninstall:\n\tinstall -D app $(out)/bin/app\n";

const CMAKE: &str = "cmake_minimum_required(VERSION 3.20)\nset(CMAKE_C_COMPILER_WORKS 1)\nset(CMAKE_C_ABI_COMPILED 1)\n\
                     project(app C)\nfind_program(EXTRA extra)\nstring(COMPARE NOTEQUAL ${EXTRA} EXTRA-NOTFOUND found)\n\
                     add_custom_command(OUTPUT made.h COMMAND gen > made.h)\nadd_executable(app main.c made.h)\n\
                     target_include_directories(app PRIVATE ${PROJECT_BINARY_DIR})\n\
                     target_compile_definitions(app PRIVATE FOUND=${found})\ntarget_link_libraries(app host)\ninstall(TARGETS app)\n";

/// Each sets one thing to the state `$n`, which is 0 or 1. So earlier states come back, and their entries are used.
const CHANGES: [&str; 17] = [
    "sed -i \"s/%d\\\", ./%d\\\", $n/\" parts/app/main.c",
    "echo \"#define OWN $n\" > parts/app/own.h; touch -d 200$n-01-01 parts/app/own.h",
    "rm -f parts/app/unused.c; [ $n = 0 ] || touch parts/app/unused.c",
    "echo \"#define IGNORED $n\" > parts/app/read.local.h",
    "rm -f parts/app/unread.local; [ $n = 0 ] || touch parts/app/unread.local",
    "echo \"--cflags -O$n\" > ../options",
    "echo \"#define HOST $n\" > ../host/late/host.h",
    "rm -f ../host/early/host.h; [ $n = 0 ] || echo '#define HOST 2' > ../host/early/host.h",
    "cp ../library$n.a ../host/late/libhost.a",
    "rm -f ../host/early/libhost.a; [ $n = 0 ] || cp ../library2.a ../host/early/libhost.a",
    "put ../host/late/gen \"echo '#define MADE $n'\"",
    "rm -f ../host/early/gen; [ $n = 0 ] || put ../host/early/gen \"echo '#define MADE 2'\"",
    "rm -f ../host/late/extra; [ $n = 0 ] || put ../host/late/extra :",
    "ln -sf cc$n ../host/alternative",
    "sed -i \"s/^commit.*/commit = '$(git -C ../dep rev-parse v$n)'/\" features/sources.toml",
    "echo $n > ../host/late/never-read.h",
    "[ $n = 0 ] || rm -rf ../cache/stages-v1",
];

const PUT: &str = "put() { printf '#!/bin/sh\\n%s\\n' \"$2\" > $1; chmod +x $1; }";

fn world(is_cmake: bool) -> Sandbox {
    let sandbox = Sandbox::new();
    let header = "dep.h:\n\techo \"#define DEP `cat $(srcdir)/version`\" > $@\ninstall:\n\tinstall -D dep.h $(out)/include/dep.h\n";
    sandbox.make_component("dep", &[], header).edit("parts/recipe-dep.toml", "{ path = 'dep' }", "'dep'");
    sandbox.make_component("app", &["dep"], RULES).write("parts/app/main.c", MAIN);
    sandbox.append("parts/app/configure", "command -v extra > /dev/null && echo 1 > found || echo 0 > found\n");
    if is_cmake {
        sandbox.edit("parts/recipe-app.toml", "autotools", "cmake").write("parts/app/CMakeLists.txt", CMAKE);
    }
    let (dep, host) = (sandbox.arg("../dep"), sandbox.arg("../host"));
    sandbox.write(
        "features/sources.toml",
        format!("[channels.amd.sources.dep]\ngit.repository = 'dep'\n[channels.amd.repositories.dep]\nurl = 'file://{dep}'\ncommit = ''\n"),
    );
    sandbox.sh(&format!(
        "{PUT}; mv parts/dep ../dep; cd ..; mkdir -p host/early host/late remote; git init -q dep
         put host/wrapper 'exec {host}/alternative \"$@\"'
         for n in 0 1 2; do
           echo $n > dep/version; git -C dep add -A; git -C dep commit -qm $n; git -C dep tag v$n
           put host/cc$n \"exec cc -DWRAPPED=$n -I{host}/early -I{host}/late -L{host}/early -L{host}/late \\\"\\$@\\\"\"
           echo \"int from_library(void) {{ return $n; }}\" | cc -xc -c - -o l.o; ar rc library$n.a l.o
         done"
    ));
    sandbox.write(".gitignore", "*.local*\n").sh("git init -q");
    sandbox.sh(&format!("{PUT}; n=0; {}", CHANGES.join("\n")));
    sandbox
}

fn compare_with_clean_builds(is_cmake: bool) {
    let number = |name: &str, usual: u64| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (steps, seed) = (number("ROCKWRIGHT_TEST_STEPS", 10), number("ROCKWRIGHT_TEST_SEED", 5));
    let (sandbox, mut random) = (world(is_cmake), fastrand::Rng::with_seed(seed * 2 + u64::from(is_cmake)));
    let build = |folder: &str, cache: &str, args: &str| {
        let options = sandbox.read("../options");
        let mut command =
            sandbox.rockwright(&format!("build --json --no-pack -j1 --build-dir ../{folder} {options} {args}"));
        let host = sandbox.arg("../host");
        command.env("PATH", format!("{host}/early:{host}/late:/usr/bin:/bin")).env("CC", format!("{host}/wrapper"));
        command.env("ROCKWRIGHT_CACHE_DIR", sandbox.path(&format!("../{cache}")));
        command
    };
    let result = |folder: &str| {
        sandbox.sh(&format!("cd ../{folder}/dist/demo; bin/app; cat include/dep.h; sha256sum < bin/app"))
    };
    let (mut history, mut states, mut shared) = (Vec::new(), [0; CHANGES.len()], 0);
    for _ in 0..steps {
        // A flip of the last few things makes it likely that a state comes back.
        let is_near = !history.is_empty() && random.bool();
        let recent =
            |random: &mut fastrand::Rng| history.iter().rev().nth(random.usize(..2)).map(|it: &(usize, u8, &str)| it.0);
        let change = is_near.then(|| recent(&mut random)).flatten().unwrap_or_else(|| random.usize(..CHANGES.len()));
        states[change] ^= 1;
        let (state, signal) = (states[change], ["INT", "KILL"].get(random.usize(..10)).copied().unwrap_or_default());
        history.push((change, state, signal));
        sandbox.sh(&format!("{PUT}; n={state}; {}; rm -rf ../second ../clean ../new-cache/stages-v1", CHANGES[change]));
        if !signal.is_empty() {
            let mut run =
                build("own", "cache", super::SHARE).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(std::time::Duration::from_millis(random.u64(..600)));
            sandbox.sh(&format!("kill -{signal} {}", run.id()));
            run.wait().unwrap();
        }
        build("own", "cache", super::SHARE).run().ok();
        let outcomes = build("second", "new-cache", super::SHARE).run().ok().outcomes();
        // Where the second machine has compiled the program, that is a clean build already.
        let is_shared = outcomes.contains("app=restored");
        if is_shared {
            sandbox.sh("rm -rf ../new-cache/stages-v1");
            build("clean", "new-cache", "").run().ok();
            shared += 1;
        }
        let clean = result(if is_shared { "clean" } else { "second" });
        assert!(clean.contains(&format!("DEP {}", sandbox.read("sources/amd/dep/version"))), "after {history:?}");
        assert_eq!([result("own"), result("second")], [clean.as_str(); 2], "seed {seed}, after {history:?}");
    }
    println!("{steps} steps with no difference; in {shared} the second machine restored the program");
    assert!(shared > 0);
}

#[test]
fn an_autotools_project_always_equals_a_clean_build() {
    compare_with_clean_builds(false);
}

#[test]
fn a_cmake_project_always_equals_a_clean_build() {
    compare_with_clean_builds(true);
}
