//! Changes that a project's own make rules do not follow.

use crate::support::projects::DIST;
use crate::support::{Run, Sandbox};

/// A component that installs the output of the rule `made`.
fn making(rule: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.make_component("tool", &[], &format!("{rule}\ninstall:\n\tinstall -D made $(out)/made\n"));
    sandbox
}

fn made(sandbox: &Sandbox) -> String {
    sandbox.build("");
    sandbox.read(&format!("{DIST}/made")).trim().to_owned()
}

#[test]
fn what_make_gives_after_an_edit_never_reaches_another_build_folder() {
    let sandbox = making("made:\n\tcp $(srcdir)/unlisted made");
    assert_eq!(made(sandbox.write("parts/tool/unlisted", "old")), "old");
    assert_eq!(made(sandbox.write("parts/tool/unlisted", "new")), "old");
    assert_eq!(sandbox.build("--build-dir ../other").outcomes(), "tool=built");
    sandbox.run("clean").ok();
    assert_eq!(made(&sandbox), "new");
}

#[test]
fn files_read_by_configure_named_by_the_recipe_included_or_linked_to_are_followed() {
    let sandbox = making("made:\n\tcat early > made");
    sandbox.append("parts/tool/configure", "cat ${0%/*}/VERSION > early\n");
    for version in ["1", "2"] {
        assert_eq!(made(sandbox.write("parts/tool/VERSION", version)), version);
    }
    let sandbox = making("made: main.c\n\t$(CC) $(CFLAGS) -E -P $< | xargs > made");
    sandbox
        .append("parts/recipe-tool.toml", "cflags = ['-include', '@recipe_dir@/first.h']\n")
        .write("parts/first.h", "a\n");
    sandbox
        .write("parts/tool/one.c", "#include \"part.c\"\n")
        .write("parts/tool/two.c", "two\n")
        .write("parts/tool/part.c", "b\n");
    sandbox.sh("ln -s one.c parts/tool/main.c");
    assert_eq!(made(&sandbox), "a b");
    assert_eq!(made(sandbox.write("parts/first.h", "A\n")), "A b");
    assert_eq!(made(sandbox.write("parts/tool/part.c", "B\n")), "A B");
    sandbox.sh("ln -sf two.c parts/tool/main.c");
    assert_eq!(made(&sandbox), "A two");
}

#[test]
fn cmake_reads_its_data_files_again_and_forgets_what_it_no_longer_generates() {
    let sandbox = Sandbox::new();
    sandbox.component("data", &[], "source = { path = 'data' }\nbuilder = 'cmake'\n").write(
        "parts/data/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(data NONE)\nfile(STRINGS VERSION v)\n\
         file(WRITE ${PROJECT_BINARY_DIR}/gen/old ${v})\ninstall(DIRECTORY ${PROJECT_BINARY_DIR}/gen DESTINATION .)\n",
    );
    sandbox.write("parts/data/VERSION", "1").build("");
    sandbox.write("parts/data/VERSION", "2").build("");
    assert_eq!(sandbox.read(&format!("{DIST}/gen/old")), "2");
    sandbox.edit("parts/data/CMakeLists.txt", "gen/old", "gen/new").build("");
    assert_eq!(sandbox.sh(&format!("ls {DIST}/gen")), "new");
}

#[test]
fn a_lost_symbol_fails_the_link_and_a_generator_runs_again_when_its_library_changes() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.make_component("tool", &["speak"], "made:\n\tspeak > made\ninstall:\n\tinstall -D made $(out)/made\n");
    assert_eq!(made(&sandbox), "one two");
    assert_eq!(made(sandbox.edit("parts/words/first.c", "one", "uno")), "uno two");
    sandbox
        .edit("parts/words/first.c", "first", "renamed")
        .run("build")
        .exits(1)
        .says("undefined reference to `first'");
}

#[test]
fn a_regenerated_build_system_keeps_the_order_of_its_times() {
    let sandbox =
        making("made: $(srcdir)/aclocal.m4\n\techo fine > made\n$(srcdir)/aclocal.m4: $(srcdir)/configure.ac\n\tfalse");
    sandbox.write("parts/tool/aclocal.m4", "");
    for version in ["1", "2"] {
        sandbox
            .write("parts/tool/configure.ac", version)
            .sh("cd parts/tool; touch -d 2020-01-01 configure.ac; touch -d 2021-01-01 aclocal.m4");
        assert_eq!(made(&sandbox), "fine");
    }
}

#[test]
fn a_new_header_that_shadows_an_old_one_ends_the_reuse_of_objects() {
    let sandbox = making(
        "made:\n\t$(CC) -I$(srcdir)/a -I$(srcdir)/b -MD -MF x.d -c $(srcdir)/x.c -o x.o\n\tstrings x.o | grep from_ > made",
    );
    sandbox.append("parts/recipe-tool.toml", "[python]\n").write("parts/tool/x.c", "#include <x.h>\n");
    for dir in ["b", "a"] {
        sandbox
            .write(&format!("parts/tool/{dir}/x.h"), format!("int from_{dir} = 1;\n"))
            .append("parts/tool/Makefile.in", "\n");
        sandbox.rockwright("build --no-python").run().ok();
        assert_eq!(sandbox.read(&format!("{DIST}/made")), format!("from_{dir}\n"));
    }
}

#[test]
fn autoreconf_runs_in_the_private_copy_and_only_when_the_build_system_changes() {
    let sandbox = Sandbox::new();
    sandbox.component("hi", &[], "source = { path = 'hi' }\nbuilder = 'autotools'\n");
    sandbox
        .write("parts/hi/Makefile.am", "bin_PROGRAMS = hi\n")
        .write("parts/hi/hi.c", "int main(void) { return N; }\n");
    sandbox.write(
        "parts/hi/configure.ac",
        "AC_INIT([hi], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_DEFINE([N], [1])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
    );
    sandbox.run("build").exits(1).says("and `autoreconf = true`");
    sandbox.append("parts/recipe-hi.toml", "autoreconf = true\n").build("").says("hi: autoreconf");
    let answer = || sandbox.sh("build/dist/demo/bin/hi || echo $?");
    assert_eq!((answer(), sandbox.sh("ls parts/hi | xargs")), ("1".into(), "Makefile.am configure.ac hi.c".into()));
    sandbox.edit("parts/hi/hi.c", "N;", "N + 1;").build("").never_says("hi: autoreconf").never_says("hi: configure");
    assert_eq!(answer(), "2");
    sandbox.run("shell hi -- true").ok().never_says("saved in");
    sandbox.edit("parts/hi/configure.ac", "[N], [1]", "[N], [5]").build("").says("hi: autoreconf");
    assert_eq!(answer(), "6");
}
