//! Faults that users of similar tools have met, where no test of one feature has the whole situation.

use crate::artifact_support::{snapshot, with_faults};
use crate::fetch_fixture::{Fixture, LIB, PATCH};
use crate::support::projects::{DIST, test_tool};
use crate::support::{Run, Sandbox};

/// Runs the command `$1` as autoconf runs a check, with its diagnostics in `config.log`.
const CHECK: &str = r#"#!/bin/sh
echo "configure:1: checking $2" > config.log
sh -c "$1" 2>> config.log && exit
echo "configure:2: error: $2 failed" >> config.log
echo "configure: error: $2 failed" >&2
exit 1
"#;

#[test]
fn a_probe_that_a_newer_compiler_rejects_is_quoted_and_mended_for_its_component_alone() {
    let sandbox = Sandbox::new();
    sandbox.script_component(
        "old",
        &[],
        "mkdir -p sub; cd sub; $(srcdir)/check '$(CC) $(CFLAGS) $(srcdir)/probe.c' gmp",
    );
    sandbox
        .write("parts/old/check", CHECK)
        .write("parts/old/probe.c", "int f() { return 0; }\nint main(void) { f(1); }\n");
    sandbox.script_component("new", &[], "case '$(CFLAGS)' in *gnu17*) false ;; esac");
    // In C23 `()` means `(void)`. This gives an older compiler the same objection.
    sandbox.write(
        "../cc23",
        "#!/bin/sh\ncase $* in *-std=gnu17*) exec cc \"$@\" ;; esac\nexec cc -Werror=strict-prototypes \"$@\"\n",
    );
    let build = format!("--cc {}", sandbox.arg("../cc23"));
    let outcome = sandbox.run(&format!("build old {build}")).exits(1).says("configure: error: gmp failed");
    outcome.says("sub/config.log: parts/old/probe.c:1:5: error: function declaration isn't a prototype");
    sandbox.append("parts/recipe-old.toml", "cflags = ['-std=gnu17']\n");
    assert_eq!(sandbox.build(&build).outcomes(), "new=built old=built");
}

#[test]
fn a_nested_configure_finds_a_dependency_and_gives_both_versions_of_one_that_is_too_old() {
    let sandbox = Sandbox::with_library_and_program();
    let check = "mkdir -p sub; cd sub; $(srcdir)/check 'pkg-config --exists --print-errors \"words >= 0.75\"' words";
    sandbox.script_component("nested", &["words"], check).write("parts/nested/check", CHECK);
    sandbox.edit("parts/words/words.pc.in", "Version: 1", "Version: 0.70.1");
    sandbox.run("build nested").exits(1).says("sub/config.log: ").says("0.70.1").says(">= 0.75");
    sandbox.edit("parts/words/words.pc.in", "0.70.1", "0.77").build("nested");
}

#[test]
fn a_library_beside_libpython_does_not_shadow_the_components_own() {
    let sandbox = Sandbox::new();
    let conda = test_tool("python").parent().unwrap().parent().unwrap().canonicalize().unwrap();
    let (from, to) = (conda.display(), sandbox.arg("../python"));
    sandbox.write("decoy.c", "const char *origin = \"decoy\";\n").sh(&format!(
        "cc -c decoy.c; mkdir -p {to}/bin; cd {to}; cp -L {from}/bin/python bin; cp -as {from}/lib {from}/include .
         find lib -name '_sysconfigdata*.pyc' -delete; sed -i 's|{from}|{to}|g' lib/python3.*/_sysconfigdata*.py
         rm lib/libpython3*; cp -a {from}/lib/libpython3* lib; ar rc lib/libiberty.a ../project/decoy.o"
    ));
    // As in GDB, Python's flags come before the folder of the bundled library.
    sandbox.make_component(
        "host",
        &[],
        "config = $(patsubst --with-python=%,%,$(filter --with-python=%,$(args)))\n\
         all:\n\tmkdir -p own; $(CC) -c $(srcdir)/own.c; ar rc own/libiberty.a own.o\n\
         \t$(CC) $(LDFLAGS) $(srcdir)/main.c -o host $(if $(config),`$(config) x --ldflags`) -Lown -liberty\n\
         install:\n\tinstall -D host $(out)/bin/host\n",
    );
    let keys =
        "steps = [{ move = 'bin/host', to = 'bin/host-@variant@' }]\npython.with = ['--with-python=@python_config@']\n";
    sandbox.append("parts/recipe-host.toml", keys).write("parts/host/own.c", "const char *origin = \"own\";\n");
    sandbox.write("parts/host/main.c", "#include <stdio.h>\nextern char *origin;\nint main(void) { puts(origin); }\n");
    sandbox.build(&format!("--python {to}/bin/python --python /usr/bin/python3"));
    assert_eq!(sandbox.sh(&format!("for host in {DIST}/bin/*; do $host; done")), "own\nown\nown");
    assert_eq!(sandbox.sh("grep -r -e '-L/usr/lib' -e '-L/lib' build/logs || :"), "");
}

#[test]
fn once_the_missing_tools_are_there_the_same_command_builds() {
    let sandbox = Sandbox::new();
    sandbox.script_component("parser", &[], "makeinfo; bison; flex");
    sandbox.append("parts/recipe-parser.toml", "host = ['makeinfo', 'bison', 'flex']\n");
    let path = sandbox.path_without(&["makeinfo", "bison", "flex"]);
    let build = || sandbox.rockwright("build").env("PATH", &path).run();
    build().exits(1).says("makeinfo (for parser)\n    bison (for parser)\n    flex (for parser)");
    sandbox.sh("for tool in makeinfo bison flex; do ln -s /bin/true ../bin/$tool; done");
    build().ok();
}

/// The fixture, where `gdb` depends on `lib` and installs what `lib` installed.
fn buildable() -> Fixture {
    let f = Fixture::new();
    for (name, path, installed) in [("lib", LIB, "main.c version"), ("gdb", crate::fetch_fixture::GDB, "${seen}")] {
        let project = format!(
            "cmake_minimum_required(VERSION 3.20)\nproject({name} NONE)\nfind_file(seen main.c PATH_SUFFIXES lib-files)\n\
             install(FILES {installed} DESTINATION {name}-files)\n"
        );
        f.write(&format!("../remotes/org/{name}.git/CMakeLists.txt"), project);
        f.set_pin(path, &f.upstream(name, "git add -A; git commit -qm Build; git rev-parse HEAD"));
    }
    f.edit("features/BUILD_TOPOLOGY.toml", "[artifacts.gdb]\n", "[artifacts.gdb]\nartifact_deps = ['lib']\n");
    f
}

#[test]
fn after_a_prebuilt_import_a_new_pin_a_patch_and_an_edit_each_rebuild_it_and_its_dependent() {
    let f = buildable();
    let build = |args: &str| f.run(&format!("build gdb --json {args}")).ok();
    build("");
    f.sh("cp -r build/artifacts ../store; rm -r build");
    let changes: [&dyn Fn(); 3] = [
        &|| f.set_pin(LIB, &f.upstream("lib", "echo 4 > version; git commit -qam Four; git rev-parse HEAD")),
        &|| _ = f.write("patches/amd-mainline/lib/0001-shout.patch", PATCH),
        &|| _ = f.append("tools/lib/main.c", "mine\n"),
    ];
    let reports = ["and the pin is now", "lib with other patches", "other files than are now in tools/lib"];
    for (change, report) in changes.into_iter().zip(reports) {
        f.sh("if [ -d build/artifacts ]; then rm -r ../store; cp -r build/artifacts ../store; fi");
        build("--from ../store").says("taken from prebuilt artifacts").never_says("was made from");
        change();
        build("--from ../store").says("warning: the prebuilt lib was made from").says(report);
        assert_eq!(build("").outcomes(), "gdb=built lib=built");
    }
    assert_eq!(f.read("build/dist/rocm/gdb-files/main.c"), "one\nTWO\nthree\nmine\n");
    let record: serde_json::Value = f.read("build/artifacts/lib_generic.json").parse().unwrap();
    assert_eq!(record["sources"]["lib"]["pin"], f.upstream("lib", "git rev-parse HEAD"));
}

#[test]
fn a_symlink_that_fails_midway_fails_the_unpacking_and_marks_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .write("links/artifact_manifest.txt", "a/stage\n")
        .write("links/a/stage/target", "x")
        .write("out/notes", "mine");
    sandbox.sh("for n in 0 1 2 3 4 5 6 7 8 9; do ln -s target links/a/stage/link$n; done");
    sandbox.run("artifact pack links -o links.tar.zst").ok();
    let (populate, before) = ("artifact populate links.tar.zst --bootstrap -o out", snapshot(&sandbox, "out"));
    with_faults(&sandbox, "/^symlink:error=EPERM:when=3", populate).exits(1).says("link").says("not permitted");
    assert_eq!(snapshot(&sandbox, "out"), before);
    sandbox.run(populate).ok();
    assert_eq!(sandbox.sh("cat out/a/stage/link*"), "x".repeat(10));
}

#[test]
fn too_little_disk_is_announced_before_the_build_and_one_component_can_be_cleaned() {
    let sandbox = Sandbox::new();
    sandbox.script_component("huge", &[], "true").script_component("small", &[], "true");
    sandbox.write("features/disk-space.toml", "huge = { build = '9000T', cache = '1M' }\n");
    sandbox.build("small").never_says("warning");
    let said = sandbox.build("").says("the build takes about 9000.0 TiB").stderr;
    assert!(said.starts_with("warning: "), "{said}");
    sandbox.build("").never_says("warning");
    sandbox.run("clean huge").ok();
    assert_eq!(sandbox.sh(&format!("ls {DIST}/share; ls build/artifacts | grep -c huge || :")), "small\n0");
}
