//! Where a build may write, and what of its surroundings reaches the host's tools.

use super::{SHARE, build, build_with, elsewhere, made, printing};
use crate::support::Sandbox;

#[test]
fn each_way_to_write_outside_is_refused_and_the_error_says_how_to_allow_it() {
    for write in [
        "echo x > $(P)/new",
        "echo x >> $(P)/file",
        "rm $(P)/file",
        "mkdir $(P)/new",
        "mv $(P)/file .",
        "chmod 0 $(P)/file",
        "ln -s $(P) p; touch p/new",
        "ln $(P)/file l; echo x > l",
    ] {
        let sandbox = printing(write);
        sandbox.write("mine/file", "kept").append("parts/recipe-tool.toml", "env.P = '@recipe_dir@/../mine'\n");
        let before = sandbox.listing("mine");
        let remedy = format!("add `writable = [\"{}\"]`", sandbox.arg("mine"));
        build_with(&sandbox, "", &[]).exits(1).says("may not write outside its folders").says(&remedy);
        sandbox.sh("rm -rf build");
        assert_eq!(sandbox.listing("mine"), before, "{write}");
    }
    let sandbox = printing("echo x > $(P)/new");
    sandbox
        .write("mine/file", "")
        .append("parts/recipe-tool.toml", "env.P = '@recipe_dir@/../mine'\nwritable = ['../mine']\n");
    build(&sandbox, "").never_says("warning");
    assert!(sandbox.exists("mine/new"));
}

#[test]
fn copying_a_link_is_no_write_to_its_target() {
    let sandbox = printing("ln -s /usr/bin/env a; ln -s $(prefix)/x b; cp -a b c; tar cf t a; rm a; tar xf t");
    build(&sandbox, "").never_says("warning");
}

#[test]
fn a_refusal_that_the_build_ignores_is_a_warning_but_a_lost_file_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.script_component("dep", &[], "true").script_component("tool", &["dep"], "-touch $(DEPS)/stray");
    sandbox.append("parts/recipe-tool.toml", "env.DEPS = '@deps@'\n");
    build(&sandbox, "").says("warning: tool: the build may not write").says("_deps/stray");
    sandbox.append("parts/tool/Makefile.in", "\t-install -D /dev/null $(prefix)/lost\n");
    build_with(&sandbox, "", &[]).exits(1).says("make it honour DESTDIR");
}

#[test]
fn the_home_and_temporary_folders_stay_writable_and_a_cache_kept_there_is_an_input() {
    let sandbox = printing(
        "t=`mktemp`; echo 1 > $$t; echo ran >> $$HOME/log; mkdir -p $$HOME/.c; test -e $$HOME/.c/v || cp $$t $$HOME/.c/v; \
         rm $$t; cat $$HOME/.c/v",
    );
    build(&sandbox, "").never_says("warning");
    assert_eq!(build(&sandbox, "").outcomes(), "tool=fresh");
    build(sandbox.write("../home/.c/v", "2"), "");
    assert_eq!((made(&sandbox), sandbox.read("../home/log")), ("2".into(), "ran\nran\n".into()));
}

#[test]
fn a_tool_may_write_its_state_back_unchanged() {
    let sandbox = printing("cat $$HOME/state > copy; cp copy $$HOME/state");
    build(sandbox.write("../home/state", "1"), "").never_says("warning");
    assert_eq!(build(&sandbox, "").outcomes(), "tool=fresh");
}

#[test]
fn a_dependencys_library_reaches_the_builds_programs_and_not_the_hosts() {
    let sandbox =
        printing("echo 'int main(){return ours();}' | $(CC) -w -xc - $(LDFLAGS) -l:libz.so.1 -o m; ./m; echo $$?");
    let rules = "all:\n\techo 'int ours(){return 7;}' | $(CC) -xc - -fPIC -shared -Wl,-soname,libz.so.1 -o z\n\
                 install:\n\tinstall -D z $(out)/lib/libz.so.1\n";
    sandbox.edit("features/BUILD_TOPOLOGY.toml", "= []", "= ['z']").make_component("z", &[], rules);
    assert!(sandbox.sh("ldd $(cc -print-prog-name=cc1)").contains("libz.so.1"));
    sandbox.edit("parts/tool/Makefile.in", "-w ", "-std=gnu89 -w -g -gz ");
    build(&sandbox, "");
    assert_eq!(made(&sandbox), "7");
}

#[test]
fn a_compiler_that_needs_a_library_path_gets_it() {
    let sandbox = printing("echo 1 | $(CC) -E -P -");
    sandbox.write(
        "../host/cc.c",
        "#include <unistd.h>\nvoid h(void);\nint main(int c, char **v) { h(); execvp(*v = \"gcc\", v); }\n",
    );
    sandbox.sh("cd ../host; echo 'void h(void){}' | cc -xc - -shared -fPIC -o libh.so; cc cc.c -o own -L. -lh");
    build_with(&sandbox, "", &[("CC", &sandbox.arg("../host/own")), ("LD_LIBRARY_PATH", &sandbox.arg("../host"))]).ok();
    assert_eq!(made(&sandbox), "1");
}

#[test]
fn a_recipes_own_compiler_and_macro_folder_are_used() {
    let sandbox = printing("echo OWN | $(CC) -E -P -");
    build(sandbox.append("parts/recipe-tool.toml", "env.CC = 'cc -DOWN=1'\n"), "");
    assert_eq!(made(&sandbox), "1");

    let sandbox = Sandbox::with_library_and_program();
    sandbox
        .append("parts/recipe-words.toml", "env.CC = 'cc -DOWN=1'\n")
        .append("parts/words/first.c", "int own = OWN;\n");
    sandbox.append("parts/recipe-speak.toml", "autoreconf = true\nenv.ACLOCAL_PATH = '@recipe_dir@/m4'\n");
    sandbox.write("parts/m4/own.m4", "AC_DEFUN([OWN_RULES], [printf 'all:\\ninstall:\\n\\tinstall -D /dev/null $(DESTDIR)%s/own\\n' $prefix > Makefile])\n");
    sandbox.write("parts/speak/configure.ac", "AC_INIT([s], [1])\nOWN_RULES\n").build("");
    assert!(sandbox.exists("build/dist/demo/own"));
}

#[test]
fn a_file_that_a_build_adds_to_and_reads_is_harmless_only_if_it_is_removed() {
    let sandbox = printing("echo line >> $$HOME/list; cat $$HOME/list; rm $$HOME/list");
    build(&sandbox, SHARE).never_says("warning");
    assert_eq!(elsewhere(&sandbox), ("tool=restored".to_owned(), "line".to_owned()));

    let sandbox = printing("echo line >> $$HOME/list; cat $$HOME/list");
    build(&sandbox, "").says("list changed during the build");
    build(&sandbox, "");
    assert_eq!(made(&sandbox), "line\nline");
}
