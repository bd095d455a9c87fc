//! When a used build folder or source view may not be used again.

use std::process::Stdio;

use super::{SHARE, build, build_with, elsewhere, made, printing};
use crate::support::projects::{DIST, wait_until};
use crate::support::{BINARY, Sandbox};

fn cmake(body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.component("tool", &[], "source = { path = 'tool' }\nbuilder = 'cmake'\n").write(
        "parts/tool/CMakeLists.txt",
        format!("cmake_minimum_required(VERSION 3.20)\nproject(tool NONE)\n{body}\ninstall(FILES ${{PROJECT_BINARY_DIR}}/made DESTINATION .)\n"),
    );
    sandbox
}

fn interrupt(sandbox: &Sandbox) {
    let mut run = sandbox.rockwright("build").stderr(Stdio::null()).spawn().unwrap();
    wait_until("the tool runs", || sandbox.exists("../reached"));
    sandbox.sh(&format!("kill -INT {}", run.id()));
    assert_eq!(run.wait().unwrap().code(), Some(130));
    sandbox.write("../go", "");
}

#[test]
fn a_new_pin_or_patch_starts_from_an_empty_folder() {
    let sandbox = printing("cat $(srcdir)/unlisted");
    sandbox
        .edit("parts/recipe-tool.toml", "{ path = 'tool' }", "'tool'")
        .sh("mv parts/tool ../tool; git init -q ../tool");
    for text in ["1", "2"] {
        let commit = sandbox
            .sh(&format!("cd ../tool; echo {text} > unlisted; git add -A; git commit -qm x; git rev-parse HEAD"));
        let url = sandbox.arg("../tool");
        sandbox.write(
            "features/sources.toml",
            format!("[channels.amd.repositories.tool]\nurl = 'file://{url}'\ncommit = '{commit}'\n[channels.amd.sources.tool]\ngit.repository = 'tool'\n"),
        );
        build(&sandbox, SHARE).says("added to the remote cache");
        assert_eq!(made(&sandbox), text);
    }
    sandbox
        .sh("cd ../tool; echo 3 > unlisted; git commit -qam y; git format-patch -q -1 -o ../project/patches/amd/tool");
    build(&sandbox, "");
    assert_eq!(made(&sandbox), "3");
}

#[test]
fn a_source_file_that_configuring_read_configures_again() {
    let sandbox = cmake("file(STRINGS v.h v)\nfile(WRITE ${PROJECT_BINARY_DIR}/made ${v})");
    for text in ["1", "2"] {
        build(sandbox.write("parts/tool/v.h", text), "");
        assert_eq!(made(&sandbox), text);
    }
}

#[test]
fn what_autoreconf_generated_does_not_outlive_a_file_or_variable_that_it_read() {
    let sandbox = printing("echo @PACKAGE_VERSION@");
    sandbox
        .edit("parts/tool/Makefile.in", "$(out)", "$(DESTDIR)@prefix@")
        .append("parts/recipe-tool.toml", "autoreconf = true\nenv.END = 'a'\n");
    sandbox.write(
        "parts/tool/configure.ac",
        "AC_INIT([t], m4_esyscmd_s([echo `cat VERSION`$END]))\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
    );
    for text in ["1", "2"] {
        build(sandbox.write("parts/tool/VERSION", text), "");
        assert_eq!(made(&sandbox), format!("{text}a"));
    }
    build(sandbox.edit("parts/recipe-tool.toml", "'a'", "'b'"), "");
    assert_eq!(made(&sandbox), "2b");
}

#[test]
fn time_stamps_decide_nothing_but_whether_a_generators_input_was_edited_and_that_is_in_the_key() {
    for (input, after_edit) in [("table.txt", "shipped"), ("table.y", "edited")] {
        let sandbox = printing("cat $(srcdir)/table.c");
        sandbox.append(
            "parts/tool/Makefile.in",
            &format!("made: $(srcdir)/table.c\n$(srcdir)/table.c: $(srcdir)/{input}\n\tcp $< $@\n"),
        );
        sandbox.write(&format!("parts/tool/{input}"), "edited").write("parts/tool/table.c", "shipped");
        build(&sandbox, SHARE);
        assert_eq!(made(&sandbox), "shipped");
        sandbox.sh("touch -d 2020-01-01 parts/tool/table.c");
        assert_eq!(elsewhere(&sandbox).1, after_edit);
        build(&sandbox, "");
        assert_eq!(made(&sandbox), after_edit);
        build(&sandbox, "--audit");
    }
}

#[test]
fn a_file_that_make_regenerated_in_the_view_stays_so_through_other_edits() {
    let sandbox = printing("cat $(srcdir)/table.c");
    sandbox.append(
        "parts/tool/Makefile.in",
        "made: $(srcdir)/table.c other\n$(srcdir)/table.c: $(srcdir)/table.txt\n\tcp $< $@\n",
    );
    build(
        sandbox.write("parts/tool/table.txt", "1").write("parts/tool/table.c", "1").write("parts/tool/other", ""),
        "",
    );
    build(sandbox.write("parts/tool/table.txt", "2"), "");
    build(sandbox.write("parts/tool/other", "edited"), "");
    assert_eq!(made(&sandbox), "2");
}

#[test]
fn a_variants_object_is_not_reused_when_the_assembler_read_a_file_for_it() {
    let sandbox = printing("echo $(V) > data; $(CC) -MD -MF m.d -c $(srcdir)/m.c -o m.o; strings m.o | grep from_");
    sandbox
        .edit("parts/tool/Makefile.in", "$(out)/made", "$(out)/$(V)")
        .write("parts/tool/m.c", "__asm__(\".incbin \\\"data\\\"\");\n");
    sandbox.append("parts/recipe-tool.toml", "env.V = 'from_@variant@'\n[python]\n");
    build(&sandbox, "");
    let files = sandbox.sh(&format!("cd {DIST}; grep . from_*"));
    assert!(
        files.lines().count() == 2 && files.lines().all(|it| it.split_once(':').is_some_and(|(a, b)| a == b)),
        "{files}"
    );
}

#[test]
fn an_interrupted_cmake_build_waits_for_make_or_starts_from_empty() {
    // The first command is slow to stop, and the second must be killed.
    for (trap, is_emptied) in [("'sleep 0.5; exit 1'", false), ("''", true)] {
        let sandbox = cmake(
            "add_custom_command(OUTPUT made COMMAND sh ${PROJECT_SOURCE_DIR}/slow)\nadd_custom_target(m ALL DEPENDS made)",
        );
        let top = sandbox.arg("../");
        let script = format!(
            "trap {trap} TERM; echo half > made; touch {top}/reached; until [ -e {top}/go ]; do sleep 0.05; done; echo whole > made"
        );
        interrupt(sandbox.write("parts/tool/slow", script));
        assert!(is_emptied || !sandbox.exists("build/work/tool/tool/generic/build/made"));
        let run = sandbox.build("-v");
        assert!(!is_emptied || run.stderr.contains("did not end cleanly"), "{}", run.stderr);
        assert_eq!(made(&sandbox), "whole");
    }
}

#[test]
fn a_configure_script_that_make_started_and_a_signal_ended_is_not_trusted() {
    let sandbox = printing("cat answer");
    let top = sandbox.arg("../");
    sandbox.append("parts/tool/Makefile.in", "made: configured\nconfigured:\n\t$(srcdir)/sub/configure; touch $@\n").write(
        "parts/tool/sub/configure",
        format!("#!/bin/sh\n[ ! -e answer ] || exit 0\ntrap 'echo no > answer; exit 1' TERM\ntouch {top}/reached\nuntil [ -e {top}/go ]; do sleep 0.05; done\necho yes > answer\n"),
    );
    interrupt(&sandbox);
    sandbox.build("");
    assert_eq!(made(&sandbox), "yes");
}

#[test]
fn a_test_of_configure_that_a_full_disk_spoiled_fails_the_build_and_the_retry_starts_from_empty() {
    let sandbox = printing("cat answer");
    sandbox.append(
        "parts/tool/configure",
        "echo 'int main(){}' | $CC -xc - 2> config.log && echo yes > answer || echo no > answer\n",
    );
    let full = "mkdir ../small; mount -t tmpfs -o size=4k t ../small; cat /dev/zero > ../small/fill";
    sandbox.edit("parts/tool/configure", "| $CC", &format!("| TMPDIR={} $CC", sandbox.arg("../small")));
    let said = sandbox.sh(&format!("unshare -rm sh -c '{full}; ! {BINARY} build' 2>&1"));
    assert!(said.contains("a test of the configuration was cut short"), "{said}");
    build(&sandbox, "");
    assert_eq!(made(&sandbox), "yes");
}

#[test]
fn a_compile_error_keeps_the_folder_and_an_unexplained_first_failure_does_not() {
    for (failure, is_kept) in [("echo 'x.c:1:1: error: no'; false", true), ("false", false)] {
        let sandbox = printing("echo 1");
        sandbox.append("parts/tool/Makefile.in", &format!("made: check\ncheck:\n\t@{failure}\n"));
        build_with(&sandbox, "", &[]).exits(1);
        assert_eq!(build_with(&sandbox, "", &[]).exits(1).stderr.contains("tool: configure"), !is_kept);
    }
}

#[test]
fn a_release_is_built_from_empty_and_only_an_incremental_result_is_pushed_with_a_warning() {
    let sandbox = printing("cat $(srcdir)/unlisted");
    build(sandbox.write("parts/tool/unlisted", "1"), "");
    assert_eq!(build(&sandbox, "--release 1").outcomes(), "tool=fresh");
    build(sandbox.write("parts/tool/unlisted", "2"), "");
    sandbox.run("push --to ../store").ok().says("--rebuild tool");
    assert_eq!(build(&sandbox, "--release 2").reason("tool"), "the last build was incremental");
    assert_eq!(sandbox.sh("tar xOf build/demo-linux-2.tar.zst demo-2/made"), "2");
    sandbox.run("push --to ../second-store").ok().never_says("--rebuild");
}

#[test]
fn what_one_family_generated_in_the_view_brings_its_inputs_to_the_other() {
    let sandbox = printing("cat $(srcdir)/table");
    sandbox.append("parts/tool/Makefile.in", "made: $(srcdir)/table\n$(srcdir)/table:\n\tcp $(H)/table $@\n");
    sandbox.append("features/BUILD_TOPOLOGY.toml", "type = 'target-specific'\n");
    sandbox.write("features/gpu-families.toml", "default = ['a', 'b']\n[families]\na = ['gfx90a']\nb = ['gfx942']\n");
    build(sandbox.write("../host/table", "1"), "-j1");
    build(sandbox.write("../host/table", "2"), "-j1").says("tool (a): built").says("tool (b): built");
}

#[test]
fn an_interrupt_keeps_the_work_of_a_build_that_writes_in_its_view() {
    let sandbox = printing("echo 1");
    let top = sandbox.arg("../");
    let rules = format!(
        "made: gate\ngate:\n\ttouch $(srcdir)/new; [ -e {top}/reached ] || {{ sleep 3; touch {top}/reached; sleep 600; }}\n"
    );
    sandbox.append("parts/tool/Makefile.in", &rules);
    interrupt(&sandbox);
    sandbox.build("").never_says("tool: configure");
}
