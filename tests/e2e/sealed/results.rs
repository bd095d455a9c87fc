//! What a sealed build makes: the same bytes anywhere, which need only an old glibc.

use std::path::Path;

use super::{BOTH, Kind, build, command, made, printing, sandbox, share_toolchain};
use crate::support::projects::{DIST, test_tool};
use crate::support::{REPOSITORY, Run, Sandbox};

const THROWER: &str = "#include <sstream>\n#include <stdexcept>\nextern \"C\" int thrown(int n) {\n  \
                       try { std::ostringstream text; text << n; throw std::runtime_error(text.str()); }\n  \
                       catch (const std::exception &error) { return std::stoi(error.what()); }\n}\n";

/// A project for each builder. libtool names the C++ library itself, and the script keeps a tool's path.
fn with_each_builder() -> Sandbox {
    let sandbox = Sandbox::with_library_and_program();
    share_toolchain(&sandbox, "../cache");
    sandbox.component("thrower", &[], "source = { path = 'thrower' }\nbuilder = 'autotools'\nautoreconf = true\n");
    let configure = "AC_INIT(thrower, 1)\nAM_INIT_AUTOMAKE(foreign)\nAC_PROG_CXX\nLT_INIT\nAC_PATH_PROG(PERL, perl)\n\
                     AC_CONFIG_FILES(Makefile script)\nAC_OUTPUT\n";
    sandbox.write("parts/thrower/configure.ac", configure).write("parts/thrower/thrower.cc", THROWER);
    sandbox.write(
        "parts/thrower/Makefile.am",
        "lib_LTLIBRARIES = libthrower.la\nlibthrower_la_SOURCES = thrower.cc\nbin_SCRIPTS = script\n",
    );
    sandbox.write("parts/thrower/script.in", "#!@PERL@\nprint 6 * 7;\n");
    sandbox.component("mesoned", &["words"], "source = { path = 'mesoned' }\nbuilder = 'meson'\n");
    sandbox.write(
        "parts/mesoned/meson.build",
        "project('m', 'c')\nexecutable('mesoned', 'm.c', dependencies: dependency('words'), install: true)\n",
    );
    sandbox.write("parts/mesoned/m.c", "#include <stdio.h>\nint main(void) { return puts(__FILE__ __DATE__) < 0; }\n");
    sandbox
}

#[test]
fn each_builder_gives_the_same_bytes_in_both_kinds_and_any_folder() {
    let sandbox = with_each_builder();
    build(&sandbox, Kind::Root, "--build-type RelWithDebInfo").ok().never_says("warning");
    sandbox.sh("mkdir '../another place'; cp -r features parts '../another place'");
    share_toolchain(&sandbox, "../other-cache");
    let mut other = command(&sandbox, Kind::Filter, "build --json --build-type RelWithDebInfo");
    other.current_dir(sandbox.path("../another place")).env("ROCKWRIGHT_CACHE_DIR", sandbox.path("../other-cache"));
    assert!(!other.run().ok().outcomes().contains("restored"));
    sandbox.sh("diff -r build/artifacts '../another place/build/artifacts'");

    assert_eq!(sandbox.sh(&format!("{DIST}/bin/speak; {DIST}/bin/script")), "one two\n42");
    let needed = sandbox.sh(&format!("objdump -p {DIST}/lib/libthrower.so | grep NEEDED"));
    assert!(needed.contains("libc.so") && !needed.contains("libstdc++"), "{needed}");
    sandbox.write(
        "user.cc",
        "#include <iostream>\nextern \"C\" int thrown(int);\nint main() { std::cout << thrown(42); }\n",
    );
    assert_eq!(sandbox.sh(&format!("g++ user.cc -L{DIST}/lib -lthrower -Wl,-rpath,$PWD/{DIST}/lib; ./a.out")), "42");
}

#[test]
fn machines_that_differ_share_every_entry_but_follow_the_recipes_files() {
    let sandbox = printing("");
    sandbox.write("parts/steps/first.sh", ". ${0%/*}/second.sh").write("parts/steps/second.sh", "echo one > made");
    sandbox.append("parts/recipe-tool.toml", "steps = [{ run = ['sh', '@recipe_dir@/steps/first.sh'] }]\n");
    build(&sandbox, Kind::Root, "").ok();
    sandbox.sh("mkdir ../second ../path; cp -r features parts ../second; ln -s /usr/bin/unshare /bin/sh ../path");
    for (kind, folder) in [(Kind::Filter, "a"), (Kind::Root, "b")] {
        let mut other = command(&sandbox, kind, &format!("build --json --root ../second --build-dir ../{folder}"));
        let outcome = other.env("PATH", sandbox.path("../path")).env("HOME", "/nonexistent").run().ok();
        assert_eq!(outcome.outcomes(), "tool=restored");
    }
    for (kind, word) in [(Kind::Root, "two"), (Kind::Filter, "three")] {
        sandbox.write("parts/steps/second.sh", format!("echo {word} > made"));
        build(&sandbox, kind, "").ok();
        assert_eq!(made(&sandbox), word);
    }
}

#[test]
fn a_file_that_needs_more_than_the_old_glibc_fails_the_build() {
    let sandbox = sandbox();
    sandbox.make_component("tool", &[], "all:\ninstall:\n\tinstall -D $(srcdir)/prebuilt $(out)/lib/libprebuilt.so\n");
    sandbox
        .write("a.cc", THROWER)
        .write("b.c", "#include <stdlib.h>\nint random_number(void) { return arc4random(); }\n");
    for (compile, fault) in [
        ("gcc b.c", "lib/libprebuilt.so needs glibc 2.3"),
        ("g++ a.cc", "needs the machine's libstdc++.so.6"),
        ("g++ a.cc -static-libstdc++ -static-libgcc", "exports its C++ library"),
    ] {
        sandbox.sh(&format!("{compile} -shared -fPIC -Wl,-soname,libprebuilt.so -o parts/tool/prebuilt"));
        build(&sandbox, Kind::Root, "").exits(1).says(fault);
    }
}

#[test]
fn a_variant_takes_the_libpython_of_the_machine_where_it_runs() {
    for kind in BOTH {
        let sandbox = sandbox();
        sandbox.copy_in(&Path::new(REPOSITORY).join("tests/e2e/sealed/project"), "");
        sandbox.append("features/BUILD_TOPOLOGY.toml", "[metadata]\ndist = 'demo'\n");
        command(&sandbox, kind, "build --python 3.9").run().exits(2).says("3.14");
        build(&sandbox, kind, "--python 3.14").ok();
        let launcher = std::fs::read(Path::new(REPOSITORY).join("debug-tools/rocgdb/launcher.sh")).unwrap();
        sandbox.copy_in(&sandbox.path(DIST), "../moved").write("../moved/bin/rocgdb", launcher);
        sandbox.sh("mv ../moved/lib/embedder ../moved/lib/rocgdb");
        assert_eq!(sandbox.sh("find ../moved -type l"), "");

        let users = test_tool("python3").parent().unwrap().canonicalize().unwrap();
        let started = |path: &Path| sandbox.command(sandbox.path("../moved/bin/rocgdb")).env("PATH", path).run().ok();
        started(&users).says("/test-tools None");
        started(Path::new("/nonexistent")).says("no Python");
    }
}

/// A component `tool` whose `script` runs in its source, with `$out` as the installed tree.
fn scripted(script: &str) -> Sandbox {
    let sandbox = sandbox();
    sandbox.component("tool", &[], "source = { path = 'tool' }\nbuilder = 'script'\ncommands = [['./script']]\n");
    sandbox.write(
        "parts/tool/script",
        format!("#!/bin/sh -e\nout=$DESTDIR$PREFIX; mkdir -p $out/bin $out/lib\n{script}\n"),
    );
    sandbox
}

#[test]
fn exceptions_threads_and_link_time_optimisation_work_as_with_any_compiler() {
    for kind in BOTH {
        let sandbox = scripted(
            "$CXX -shared -fPIC library.cc -o $out/lib/libthrows.so
             $CXX main.cc $LDFLAGS -L$out/lib -lthrows -o $out/bin/main; LD_LIBRARY_PATH=$out/lib $out/bin/main
             echo 'int main(void) { return 0; }' | $CC -flto -xc -c - -o l.o; ar rc l.a l.o; $CC -flto l.a; getconf PAGESIZE",
        );
        sandbox.write(
            "parts/tool/library.cc",
            "#include <stdexcept>\nvoid fail() { throw std::runtime_error(\"caught\"); }\n",
        );
        sandbox.write(
            "parts/tool/main.cc",
            "#include <cstdio>\n#include <stdexcept>\n#include <thread>\nvoid fail();\n\
             struct Guard { ~Guard() { std::puts(\"unwound\"); } };\nint main() {\n\
             try { fail(); } catch (const std::exception &error) { std::puts(error.what()); }\n\
             std::thread([] { Guard guard; pthread_exit(nullptr); }).join();\n}\n",
        );
        build(&sandbox, kind, "").ok();
        assert_eq!(sandbox.sh(&format!("{DIST}/bin/main")), "caught\nunwound");
    }
}

#[test]
fn programs_that_are_called_by_their_paths_are_the_toolchains() {
    let said = BOTH.map(|kind| {
        let sandbox =
            scripted("(echo {a,b}; ./version; /bin/sed --version | head -1 | cut -d' ' -f2-; make -s) > $out/made");
        sandbox
            .write("parts/tool/version", "#!/usr/bin/perl\nprint \"$]\\n\";\n")
            .write("parts/tool/Makefile", "all:\n\techo {c,d};\n");
        build(&sandbox, kind, "").ok();
        made(&sandbox)
    });
    assert!(said[0].starts_with("a b\n5.") && said[0].ends_with("c d"), "{}", said[0]);
    assert_eq!(said[0], said[1]);
    for script in ["/usr/bin/autoconf --version > $out/made", "cp /usr/bin/make $out/made"] {
        build(&scripted(script), Kind::Filter, "").exits(1).says("/usr/bin/");
    }
}

#[test]
fn a_path_of_the_toolchain_is_taken_out_or_named() {
    for kind in BOTH {
        let sandbox = scripted(
            "echo $(command -v sed) $CFLAGS > $out/made; echo \"char *m4 = \\\"$(command -v m4)\\\";\" | $CC -xc -c - -o $out/lib/holder.o",
        );
        let outcome =
            build(&sandbox, kind, "").ok().says("lib/holder.o holds a path of the toolchain").never_says("made holds");
        assert_eq!(Vec::from_iter(made(&sandbox).split_whitespace()), ["sed", "-O2"]);
        assert_eq!(outcome.stderr.contains("holds a path of this machine"), kind == Kind::Filter);
        let elsewhere = build(&sandbox, kind, "--json --build-dir ../other").ok().outcomes();
        assert_eq!(elsewhere, if kind == Kind::Root { "tool=restored" } else { "tool=built" });
    }
}

#[test]
fn steps_tests_and_stores_bring_in_nothing_of_the_host() {
    let sandbox = scripted("echo 'int main(void) { return 0; }' | $CC -xc - -o $out/bin/tool");
    sandbox
        .write("parts/test.sh", "echo tested")
        .append("parts/recipe-tool.toml", "check = ['sh', '@recipe_dir@/test.sh']\n");
    build(&sandbox, Kind::Root, "--check").ok().says("1 passed");
    sandbox.run("build").ok();
    sandbox.run("push --to ../store").ok();
    sandbox.script_component("user", &["tool"], "true");
    build(&sandbox, Kind::Root, "user --from ../store --build-dir ../b").exits(1).says("was not built with --sealed");
    sandbox.append("parts/recipe-tool.toml", "steps = [{ copy = '/etc/passwd', to = 'users' }]\n");
    build(&sandbox, Kind::Root, "tool").exits(1).says("the seal hides this machine's /etc/passwd");
}

/// GDB's header has this pragma, which GCC 14 does not keep in a precompiled header.
#[test]
fn a_precompiled_header_gives_the_plain_object_with_the_locked_compiler() {
    let rules = "made: a.cc\n\t$(CXX) $(CXXFLAGS) -include $(srcdir)/all.h -MMD -MF a.d -c $< -o a.o\n\
                 \tfind .. -name '*.gch' | wc -l > made\ninstall:\n\tinstall -D -t $(out) made a.o\n";
    for kind in BOTH {
        let sandbox = sandbox();
        sandbox.make_component("tool", &[], rules);
        sandbox.write("parts/tool/all.h", "#pragma GCC optimize(\"-fno-ipa-modref\")\n#include <string>\n");
        sandbox
            .write("parts/tool/a.cc", "std::string twice(int n) { return std::to_string(n) + std::to_string(n); }\n");
        build(&sandbox, kind, "--build-dir plain");
        build(sandbox.append("parts/recipe-tool.toml", "precompile_include = true\n"), kind, "");
        assert_eq!(made(&sandbox), "1");
        sandbox.sh("cmp build/dist/demo/a.o plain/dist/demo/a.o");
    }
}
