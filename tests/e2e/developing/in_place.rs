//! `--in-place`

use std::process::Stdio;

use super::{BUILDERS, app, printed, stops_in};
use crate::support::projects::{DIST, wait_until};
use crate::support::{Run, Sandbox};

const IN_PLACE: &str = "--in-place app --build-type Debug";

#[test]
fn the_debugger_finds_the_developers_files_and_their_tree_is_left_alone() {
    for builder in BUILDERS {
        let sandbox = app(builder);
        let before = sandbox.listing("parts/app");
        let said = sandbox.build(IN_PLACE).never_says("warning");
        assert_eq!(said.stderr.contains("keeps a copy of the source, because it builds inside"), builder == "make");
        stops_in(&sandbox, "parts/app", &[]);
        assert_eq!(sandbox.listing("parts/app"), before);
        assert_eq!(sandbox.build(IN_PLACE).outcomes(), "app=fresh");
        sandbox.edit("parts/app/include/value.h", "1", "2").build(IN_PLACE);
        assert_eq!(printed(&sandbox), "2");
        sandbox.build(&format!("{IN_PLACE} --rebuild app -v")).says("starting with an empty build folder");
    }
}

#[test]
fn make_in_the_shell_compiles_an_edit_that_is_made_while_it_is_open() {
    for builder in ["cmake", "autotools"] {
        let sandbox = app(builder);
        let shell =
            |flags: &str, script: &str| sandbox.rockwright(&format!("shell app {flags} -- sh -ec")).arg(script).run();
        sandbox.build("");
        shell("", "true").ok().says("make reads a copy of the source here");
        shell("--in-place app", "make").exits(1).says("run `build` with these settings first");
        sandbox.build(IN_PLACE);
        let other = sandbox.arg("parts/app/other.c");
        shell("", &format!("sed -i s/0/4/ {other}; make; ./app")).ok().says("\n5\n").never_says("copy of the source");
        shell("", &format!("sed -i s/4/x/ {other}; make")).exits(2).says(&format!("{other}:2:10: error"));
        // The content is as at the last build, and older than the object that make has compiled meanwhile.
        sandbox.sh(&format!("sed -i s/x/0/ {other}; touch -d 2001-01-01 {other}; echo >> parts/app/main.c"));
        sandbox.build(IN_PLACE);
        assert_eq!(printed(&sandbox), "1");
    }
}

#[test]
fn a_file_with_an_old_time_is_compiled() {
    for builder in ["cmake", "meson", "autotools"] {
        let sandbox = app(builder);
        sandbox.write("../old.h", "#define VALUE 7\n").build(IN_PLACE);
        sandbox.sh("mv ../old.h parts/app/include/value.h");
        sandbox.build(IN_PLACE);
        assert_eq!(printed(&sandbox), "7", "{builder}");
    }
}

#[test]
fn a_file_that_is_saved_while_it_compiles_is_compiled_again_and_no_other_is() {
    let sandbox = app("autotools");
    let flags = format!("{IN_PLACE} {}", sandbox.counting_launcher());
    let (read, go) = (sandbox.arg("../read"), sandbox.arg("../go"));
    let slow = format!("case $* in *other.c) \"$@\"; touch {read}; cat {go}; touch other.o; exit; esac\nexec");
    sandbox.edit("../count", "exec", &slow).sh("mkfifo ../go");
    let build = || sandbox.rockwright(&format!("build -j1 {flags}")).stderr(Stdio::piped()).spawn().unwrap();
    let first = build();
    wait_until("other.c is compiled", || sandbox.exists("../read"));
    sandbox.edit("parts/app/other.c", "0", "2").write("../go", "").take_compiled();
    assert!(
        String::from_utf8_lossy(&first.wait_with_output().unwrap().stderr).contains("other.c changed during the build")
    );
    let mut second = build();
    sandbox.write("../go", "");
    assert!(second.wait().unwrap().success());
    assert_eq!((printed(&sandbox), sandbox.take_compiled()), ("3".to_owned(), "other.c".to_owned()));
}

#[test]
fn a_build_that_writes_into_its_source_is_stopped_and_told_why() {
    let sandbox = app("autotools");
    sandbox.edit("parts/app/Makefile.in", "-o $@ $^", "-o $@ $^; echo made > $(srcdir)/made").build("");
    sandbox.run(&format!("build {IN_PLACE}")).exits(1).says("kept from parts/app/made").says("drop --in-place app");
    assert!(!sandbox.exists("parts/app/made"));
}

#[test]
fn neither_the_result_nor_its_dependents_are_shared_and_those_follow_it() {
    let sandbox = Sandbox::with_library_and_program();
    let share = "--remote-cache ../remote --remote-cache-write";
    sandbox.sh("mkdir ../remote");
    let said = sandbox.build(&format!("--in-place words {share}"));
    said.says("speak: not added to the remote cache, because words is built in place");
    assert_eq!(sandbox.sh("find ../remote -path '*-v1/*' -type f"), "");
    sandbox.edit("parts/words/first.c", "one", "ONE").build("--in-place words");
    assert_eq!(sandbox.spoken(), "ONE two");
    sandbox.run("push --to ../store --require-clean").exits(1).says("words was built in place");
    assert_eq!(sandbox.build("--build-dir ../other").outcomes(), "speak=built words=built");

    sandbox.build("--in-place words --release 1").says("words: built from a copy");
    assert_eq!(sandbox.listing(DIST), sandbox.listing("../other/dist/demo"));
    sandbox.run("build --in-place wrods").exits(2).says("did you mean `words`?");
}

#[test]
fn a_path_that_make_cannot_take_gets_a_copy_and_cmake_reads_it() {
    for (builder, is_copied) in [("autotools", true), ("cmake", false)] {
        let sandbox = app(builder);
        sandbox.sh("mv parts/app '../my tree'");
        let said = sandbox.rockwright(&format!("build {IN_PLACE}")).args(["--source", "app=../my tree"]).run().ok();
        assert_eq!(said.stderr.contains("keeps a copy"), is_copied);
        stops_in(&sandbox, "../my tree", &["-x", "build/gdbinit"]);
    }
}

#[test]
fn a_sanitizer_names_the_developers_file_and_a_sanitized_library_passes_its_tests() {
    let sandbox = Sandbox::with_library_and_program();
    let script = "echo 'const char *first(void); int main(void) { return !first(); }' > use.c\n\
                  @cc@ use.c -L@prefix@/lib -Wl,-rpath,@prefix@/lib -lwords -o use; ./use";
    sandbox.append(
        "parts/recipe-words.toml",
        &format!("[[tests.smoke]]\nname = 'links'\nscript = \"\"\"{script}\"\"\"\n"),
    );
    let flags = "--in-place words --sanitize address --no-pack";
    sandbox.build(flags);
    sandbox.run("test words").ok().says("1 passed");
    sandbox
        .edit("parts/words/first.c", "return", "volatile char few[1]; volatile int n = 1; few[n] = 0; return")
        .build(flags);
    sandbox.run("run speak").exits(1).says(&format!("in first {}:1", sandbox.arg("parts/words/first.c")));
}

#[test]
fn what_make_compiled_by_hand_or_left_in_the_tree_is_not_trusted() {
    let sandbox = app("autotools");
    sandbox.build(IN_PLACE);
    sandbox.sh("cd parts/app; sed -i.old s/0/5/ other.c; make -C ../../build/work/app/app/generic/build; mv other.c.old other.c; echo >> main.c");
    sandbox.build(IN_PLACE);
    assert_eq!(printed(&sandbox), "1");
    sandbox.sh("cd parts/app; sed s/0/5/ other.c | cc -xc -c - -o other.o");
    sandbox.build(&format!("{IN_PLACE} --rebuild app")).says("make would take the objects that lie in it");
    assert_eq!(printed(&sandbox), "1");
}

#[test]
fn a_header_in_a_cache_folder_of_the_tree_is_an_input() {
    let sandbox = app("cmake");
    sandbox.write("parts/app/include/CACHEDIR.TAG", "").build(IN_PLACE);
    sandbox.edit("parts/app/include/value.h", "1", "2").build(IN_PLACE);
    assert_eq!(printed(&sandbox), "2");
}

#[test]
fn a_link_to_the_tree_is_followed_when_it_changes() {
    let sandbox = app("meson");
    sandbox.sh("cp -a parts/app ../two; sed -i s/1/2/ ../two/include/value.h");
    for (tree, value) in [("project/parts/app", "1"), ("two", "2")] {
        sandbox.sh(&format!("ln -sfn {tree} ../current"));
        sandbox.build(&format!("{IN_PLACE} --source app=../current"));
        assert_eq!(printed(&sandbox), value);
    }
}

#[test]
fn a_quicker_linker_serves_only_a_build_in_place_that_allows_it_and_names_none() {
    let sandbox = app("autotools");
    sandbox.write("../tools/ld.mold", "#!/bin/sh\nexit 1\n").write("../tools/ld.lld", "#!/bin/sh\nexit 1\n");
    let is_golds = |args: &str| {
        let path = format!("{}:/usr/bin:/bin", sandbox.arg("../tools"));
        sandbox.rockwright(&format!("build {args}")).env("PATH", path).run().ok();
        assert_eq!(sandbox.sh(&format!("{DIST}/bin/app")), "1");
        sandbox.sh(&format!("readelf -S -W {DIST}/bin/app")).contains("gold-version")
    };
    assert!(!is_golds("--in-place app"));
    sandbox.append("parts/recipe-app.toml", "any_linker = true\n");
    assert!(is_golds("--in-place app"));
    assert!(!is_golds("--in-place app --ldflags -fuse-ld=bfd"));
    assert!(!is_golds(""));
}
