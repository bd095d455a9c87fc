//! A record says what was built, and `push` and `install` act on it.

use serde_json::{Value, json};

use super::{built, on_machine, project};
use crate::fetch_fixture::{Fixture, GDB, PATCH};
use crate::support::projects::wait_until;
use crate::support::{BINARY, Run, Sandbox};

const TOP: &str = "build/artifacts/top_generic.json";

fn record(sandbox: &Sandbox, file: &str) -> Value {
    serde_json::from_str(&sandbox.read(file)).unwrap()
}

/// Of the only build of `name`.
fn source(sandbox: &Sandbox, name: &str) -> Value {
    let record = record(sandbox, &format!("build/artifacts/{name}_generic.json"));
    record["sources"].as_object().unwrap().values().next().unwrap().clone()
}

#[test]
fn a_record_has_the_commit_the_edits_and_the_patches_that_were_built() {
    let f = Fixture::new();
    f.add_tarball();
    f.write("tools/recipe-gdb.toml", "source = 'gdb'\nbuilder = 'cmake'\noverlay = 'over'\n");
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\ninstall(FILES main.c TYPE DATA)\n";
    f.write("tools/over/CMakeLists.txt", lists);
    let built = |args: &str| {
        f.run(&format!("build gdb {args}")).ok();
        source(&f, "gdb")
    };
    for (channel, tag, dir) in [("debian", "debian", "sources/debian/gdb"), ("amd", "amd-mainline", GDB)] {
        let (channel, patch) = (format!("--sources {channel}"), format!("patches/{tag}/gdb/1.patch"));
        f.write(&patch, PATCH).write("patches/other/gdb/2.patch", PATCH.replace("+TWO", "+2"));
        let bare = built(&format!("{channel} --no-apply-patches"));
        assert_eq!([&bare["patches"], &bare["patch_files"], &bare["dirty"]], [&json!(""), &json!([]), &json!(false)]);
        let other = built(&format!("{channel} --patch-tag other"));
        assert_eq!(other["patch_files"], json!(["patches/other/gdb/2.patch"]));
        let usual = built(&channel);
        assert_eq!([&usual["patch_files"], &usual["dirty"]], [&json!([patch]), &json!(false)]);
        assert_ne!(usual["patches"], other["patches"]);
        f.inside(dir, "echo 9 > version; touch -d @1000000000 version");
        assert_eq!(built(&channel)["dirty"], true);
        f.append(&format!("{dir}/main.c"), "four\n");
        assert_eq!(built(&channel)["dirty"], true);
    }
    f.run("build gdb --sources amd --release 1").ok().says("gdb is of a dirty source");
    f.run("push --to ../store --require-clean").exits(1).says("gdb is of a dirty source");
    f.inside(GDB, "git commit -qam Mine");
    let own = built("--sources amd");
    assert_eq!([&own["commit"], &own["pin"], &own["dirty"]], [&json!(f.head(GDB)), &json!(f.pin(GDB)), &json!(false)]);
}

#[test]
fn a_developers_checkout_is_named_and_git_is_asked_only_after_a_change() {
    let sandbox = built();
    assert_eq!(source(&sandbox, "top")["dirty"], Value::Null);
    sandbox
        .sh("mkdir ../own; cp -r parts/top ../own; cd ../own; git init -q; git add -A; git commit -qm 1; touch beside");
    let args = format!("--source top={}", sandbox.arg("../own/top"));
    for (change, dirty) in [(":", false), ("touch top/new", true), ("git add -A; git commit -qm 2", false)] {
        let head = sandbox.sh(&format!("cd ../own; {change}; git rev-parse HEAD"));
        sandbox.build(&args);
        let source = source(&sandbox, "top");
        assert_eq!([&source["commit"], &source["dirty"]], [&json!(head), &json!(dirty)]);
    }
    let trace = sandbox.sh(&format!("strace -f -e execve {BINARY} build {args} 2>&1"));
    assert!(trace.contains("execve(") && !trace.contains("\"git\""), "{trace}");

    sandbox.sh("git init -q; git add parts; git commit -qm 1; echo >> parts/base/text");
    sandbox.build("");
    let [base, top] = ["base", "top"].map(|name| source(&sandbox, name));
    assert_eq!([&base["dirty"], &top["dirty"], &top["commit"]], [&json!(true), &json!(false), &Value::Null]);
}

#[test]
fn an_edit_that_is_dropped_during_the_build_still_makes_it_dirty() {
    let sandbox = Sandbox::new();
    sandbox.script_component("slow", &[], "touch started; until [ -e go ]; do sleep 0.05; done");
    sandbox.sh("git init -q; git add parts; git commit -qm 1; touch parts/slow/edit");
    let mut build = sandbox.rockwright("build -q").spawn().unwrap();
    wait_until("the build runs", || !sandbox.sh("find . -name started 2>/dev/null || :").is_empty());
    sandbox.sh("rm parts/slow/edit; touch $(dirname $(find build -name started))/go");
    assert!(build.wait().unwrap().success());
    assert_eq!(source(&sandbox, "slow")["dirty"], true);
}

#[test]
fn a_record_has_compilers_and_flags_but_no_path_of_the_machine() {
    let sandbox = project();
    let records = ["one", "two"].map(|machine| {
        let dir = sandbox.arg(&format!("../{machine}"));
        let args =
            format!("build --build-type Debug --sanitize undefined --cflags=-I{dir} --ldflags=-Wl,-rpath-link,{dir}");
        on_machine(&sandbox, machine, &args).env("CPPFLAGS", format!("-DA=1 -isystem {dir}")).run().ok();
        record(&sandbox, &format!("../{machine}/{TOP}"))
    });
    assert_eq!(records[0], records[1]);
    let (record, build) = (&records[0], records[0]["builds"].as_object().unwrap().values().next().unwrap());
    assert_eq!(record["architecture"], sandbox.sh("uname -m"));
    assert_eq!([&record["sanitizers"], &record["incremental"]], [&json!(["undefined"]), &json!(false)]);
    assert_eq!([&build["build_type"], &build["variables"]["CPPFLAGS"]], ["Debug", "-DA=1 -isystem @path@"]);
    assert!(build["compilers"]["c"].as_str().unwrap().contains(&sandbox.sh("cc -dumpversion")));
    on_machine(&sandbox, "one", "push --to ../store").run().ok().says("top is a Debug build");
}

#[test]
fn what_is_not_clean_is_warned_of_or_refused() {
    let sandbox = built();
    let clean = sandbox.read(TOP);
    let install = |flag: &str| sandbox.run(&format!("install --from ../store --output-dir ../p {flag}"));
    for (key, word) in [("incremental", "incremental"), ("unobserved", "unobserved"), ("dirty", "of a dirty source")] {
        let (old, said) = (if key == "dirty" { "null" } else { "false" }, format!("top is {word}"));
        sandbox.sh("rm -rf ../store ../p");
        sandbox.edit(TOP, &format!("\"{key}\": {old}"), &format!("\"{key}\": true"));
        sandbox.run("push --to ../store --require-clean").exits(1).says(&said);
        assert!(!sandbox.exists("../store"));
        sandbox.run("push --to ../store").ok().says(&said).says("`build --rebuild top`");
        install("--require-clean").exits(1).says(&said);
        assert!(!sandbox.exists("../p"));
        install("").ok().says(&said);

        // A clean build has given the same archives.
        sandbox.write(TOP, &clean).run("push --to ../store --require-clean").ok().says("1 added");
        install("--require-clean").ok().never_says("warning");
    }
}

#[test]
fn an_old_record_is_unknown_and_another_description_is_no_clash() {
    let sandbox = built();
    sandbox.run("push --to ../store").ok();
    let mut old = record(&sandbox, TOP);
    for key in ["architecture", "incremental", "unobserved", "sanitizers", "builds", "recipe", "build_dependencies"] {
        old.as_object_mut().unwrap().remove(key).unwrap();
    }
    sandbox.write("../store/top_generic.json", old.to_string());
    let before = sandbox.listing("../store");
    sandbox.run("push --to ../store").ok().says("0 added");
    assert_eq!(sandbox.listing("../store"), before);
    sandbox.run("install --from ../store --output-dir ../p --require-clean").exits(1).says("top: unknown");
    sandbox.run("install --from ../store --output-dir ../p").ok().says("is unknown");
    sandbox.edit("../store/top_generic.json", "\"base\":false", "\"base\":true");
    sandbox.run("push --to ../store").exits(1).says("with other content");
}

#[test]
fn another_architecture_is_refused() {
    let sandbox = built();
    sandbox.run("push --to ../store").ok();
    sandbox.edit("../store/base_generic.json", std::env::consts::ARCH, "m68k");
    sandbox.run("install --from ../store --output-dir ../p").exits(1).says("base is for m68k");
    assert!(!sandbox.exists("../p"));
    sandbox.run("build top --from ../store").exits(1).says("base is for m68k");

    // A tarball has no record. This byte of an ELF file names the processor, here RISC-V.
    sandbox
        .sh("mkdir -p t/bin t/share; cp /bin/true t/bin; printf '\\363' | dd of=t/bin/true bs=1 seek=18 conv=notrunc");
    sandbox.sh("tar cf foreign.tar -C t .; cp /bin/false t/bin; tar cf mixed.tar -C t .");
    sandbox.run("install --from foreign.tar --output-dir ../p").exits(1).says("bin/true is for riscv64");
    sandbox.run("install --from mixed.tar --output-dir ../p").ok();
}
