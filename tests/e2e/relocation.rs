//! What is mended in an installed tree so that it works elsewhere, and what is refused.

use crate::support::projects::DIST;
use crate::support::{Outcome, Run, Sandbox};

/// A component whose install runs `script` in the installed tree, with the compiler in `$CC`.
fn installing(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let rules =
        "all:\ninstall:\n\tcd $(out) && mkdir bin lib && prefix=$(prefix) build=$(CURDIR) sh -e $(srcdir)/install.sh\n";
    sandbox.make_component("tree", &[], rules).write("parts/tree/install.sh", script);
    sandbox
}

const CHAIN: &str = "mkdir -p lib/deep libexec/a/b
    echo 'int b(void) { return 7; }' | $CC -xc - -shared -fPIC -o lib/deep/libb.so
    echo 'int b(void); int a(void) { return b(); }' | $CC -xc - -shared -fPIC -o lib/liba.so -Llib/deep -lb $FLAGS
    echo 'int a(void); int main(void) { return a(); }' | $CC -xc - -o libexec/a/b/x -Llib -la -Wl,-rpath-link,lib/deep $FLAGS
    ln libexec/a/b/x bin/x";

#[test]
fn a_chain_of_libraries_is_found_from_every_name_with_or_without_our_link_flags() {
    for flags in ["$LDFLAGS", "", "-Wl,--disable-new-dtags,-rpath,$build"] {
        let sandbox = installing(&format!("FLAGS=\"{flags}\"\n{CHAIN}"));
        sandbox.build("");
        sandbox.sh("mv build/dist/demo ../moved; rm -r build");
        for name in ["bin/x", "libexec/a/b/x"] {
            sandbox.command(sandbox.path(&format!("../moved/{name}"))).env_clear().run().exits(7);
        }
        assert_eq!(sandbox.runpath("../moved/lib/liba.so"), "$ORIGIN/deep");
    }
}

#[test]
fn a_patchelf_that_damages_its_file_is_noticed() {
    let sandbox = installing(&format!("unset LD_RUN_PATH\n{CHAIN}"));
    sandbox.write("../bin/patchelf", "#!/bin/sh\ntruncate -s 100 \"$3\"\n");
    let path = format!("{}:/usr/bin:/bin", sandbox.arg("../bin"));
    sandbox.rockwright("build").env("PATH", path).run().exits(1).says("patchelf damaged its copy");
}

#[test]
fn paths_in_pc_and_cmake_files_and_symlinks_become_relative() {
    let sandbox = installing(
        "mkdir -p lib/pkgconfig lib/cmake/t; echo \"set(T $prefix/lib)\" > lib/cmake/t/t.cmake
         printf 'prefix=${pcfiledir}/../..\\nlibdir=%s/lib\\nLibs: %s\\n' $prefix \"$LDFLAGS\" > lib/pkgconfig/t.pc
         chmod 444 lib/pkgconfig/t.pc; echo '# libt.la - a libtool library file' > lib/libt.la
         ln -s $prefix/lib/cmake bin/by-prefix; ln -s $PWD/lib bin/by-stage",
    );
    sandbox.build("");
    let pc = "prefix=${pcfiledir}/../..\nlibdir=${pcfiledir}/../../lib\nLibs: -Wl,--enable-new-dtags \n";
    assert_eq!(sandbox.read(&format!("{DIST}/lib/pkgconfig/t.pc")), pc);
    assert_eq!(sandbox.read(&format!("{DIST}/lib/cmake/t/t.cmake")), "set(T ${CMAKE_CURRENT_LIST_DIR}/../../../lib)\n");
    assert_eq!(sandbox.sh(&format!("readlink {DIST}/bin/*")), "../lib/cmake\n../lib");
    assert!(!sandbox.exists(&format!("{DIST}/lib/libt.la")));
}

#[test]
fn what_cannot_work_elsewhere_fails_and_names_the_file() {
    let with_zlib = "echo 'char *zlibVersion(void); int main(void) { zlibVersion(); }' | $CC -xc - -o bin/x -lz";
    for (script, message) in [
        (
            with_zlib,
            "bin/x needs libz.so.1, which neither the tree nor a declared host library provides; add its component to `artifact_deps`, or \"zlib\"",
        ),
        (&format!("{CHAIN}; rm lib/deep/libb.so"), "lib/liba.so needs libb.so"),
        ("ln -s /etc/hostname bin/x", "bin/x is a symlink to /etc/hostname"),
        ("echo \"Cflags: -I$build\" > lib/t.pc", "lib/t.pc names the build folder"),
        ("touch bin/x ../../stray", "files are installed outside the prefix:\n  /stray"),
        ("true", "nothing was installed"),
    ] {
        let sandbox = installing(script);
        sandbox.run("build").exits(1).says(message);
        assert!(!sandbox.exists("build/artifacts"));
    }
    installing("echo $build > bin/x-config").build("").says("bin/x-config holds the build folder's path");
    let sandbox = installing(&format!("{with_zlib} -Wl,-rpath,/opt/elsewhere $LDFLAGS"));
    sandbox
        .append("parts/recipe-tree.toml", "host = ['zlib']\n")
        .build("")
        .says("/opt/elsewhere is dropped from its RUNPATH");
}

#[test]
fn two_components_that_install_different_files_under_one_name_are_both_named() {
    let sandbox = installing("echo a > bin/x");
    sandbox.make_component("rival", &[], "all:\ninstall:\n\tinstall -D /dev/null $(out)/bin/x\n");
    sandbox.run("build").exits(1).says("bin/x (from tree and rival)");
}

#[test]
fn the_build_folders_path_is_found_in_a_file_of_any_size() {
    let sandbox = Sandbox::new();
    sandbox.make_component("big", &[], "all:\ninstall:\n\ttruncate -s 70M $(out)/big; pwd >> $(out)/big\n");
    sandbox.build("--no-pack").says("big holds the build folder's path");
}

/// Builds, and leaves nothing but the tree, at `../my tree`.
fn moved(sandbox: &Sandbox) -> (Outcome, String) {
    let outcome = sandbox.build("--no-pack");
    sandbox.sh("mv build/dist/demo '../my tree'; rm -r build");
    (outcome, sandbox.arg("../my tree"))
}

#[test]
fn a_shell_script_finds_the_tree_in_every_kind_of_quotes_and_keeps_its_bytes() {
    let sandbox = installing(
        "sed \"s|@P@|$prefix|g; s|@FLAGS@|$CFLAGS $LDFLAGS|\" ${0%/*}/config.in > bin/t1-config
         chmod 555 bin/t1-config; mkdir -p libexec/a; ln bin/t1-config libexec/a/hard; ln -s bin/t1-config soft",
    );
    let script = br#"#!/usr/bin/env -S sh -e
# It's in @P@.
eval set -- "$(getopt -n "$0" -o x -- | grep --ignore-case z)"; bare=@P@/a flags="@FLAGS@"
printf '%s\n' "$bare" "@P@/b" '$x @P@/c' "$(echo '@P@/d')" "`echo "${unset:-@P@/e}"`" $((1 + 2)) $#
case x in x) cat <<-END ;; esac
	it's @P@/f
	END
sed -n '$=' "$0"; echo $flags
"#;
    sandbox.write("parts/tree/config.in", [&script[..], b"printf caf\xe9 | od -An -tx1\n"].concat());
    let (outcome, top) = moved(&sandbox);
    outcome.never_says("warning");
    let expected = "@/a\n@/b\n$x @/c\n@/d\n@/e\n3\n0\nit's @/f\n9\n".replace('@', &top);
    for name in ["bin/t1-config", "libexec/a/hard", "soft"] {
        let said = sandbox.command(format!("{top}/{name}")).run().ok().says("63 61 66 e9").never_says("rockwright");
        assert!(said.stdout.starts_with(&expected), "{}", said.stdout);
    }
}

#[test]
fn a_script_runs_with_the_trees_own_interpreter() {
    let sandbox = installing(
        r#"mkdir libexec; printf '#!/bin/sh\nexec perl "$@"\n' > bin/perl5
           printf '#!%s/bin/perl5 -w\nprint "$^W @ARGV ", __LINE__;\n' $prefix > libexec/x; chmod +x bin/* libexec/*"#,
    );
    let (outcome, top) = moved(&sandbox);
    outcome.never_says("warning");
    assert_eq!(sandbox.sh(&format!("ln -s '{top}/libexec/x' link; ./link 'a b'")), "1 a b 2");
}

#[test]
fn cmake_pkg_config_and_the_linker_use_a_moved_tree() {
    let sandbox = installing(
        r#"mkdir -p lib/cmake lib/t/pkgconfig lib/pkgconfig; echo found > lib/data
           sed "s|@P@|$prefix|g; s|@FLAGS@|$LDFLAGS|" ${0%/*}/t.cmake > lib/cmake/t.cmake; ln -s lib/cmake/t.cmake t.cmake
           printf '# \351\ndata=%s/lib/data\nName: t\nDescription: t\nVersion: 1\n' $prefix > lib/t/pkgconfig/t.pc
           ln -s ../t/pkgconfig/t.pc lib/pkgconfig/t.pc; ln lib/t/pkgconfig/t.pc lib/hard.pc
           echo 'int t = 7;' | $CC -xc - -c -o lib/t/t.o; echo "GROUP ( $prefix/lib/t/t.o )" > lib/libt.so"#,
    );
    sandbox.write(
        "parts/tree/t.cmake",
        "\u{feff}set(FLAGS \"@FLAGS@\") # function(\nFUNCTION (f)\n file(READ \"@P@/lib/data\" a)\n message(\"f ${a}\")\n\
         endfunction()\nmacro(m)\n file(READ @P@/lib/data a)\n message(\"m ${a}\")\nendmacro()\nfile(READ @P@/lib/data a)\n",
    );
    let (outcome, top) = moved(&sandbox);
    outcome.never_says("warning");
    for file in ["lib/cmake/t.cmake", "t.cmake"] {
        let user = format!("function(load)\ninclude(\"{top}/{file}\")\nendfunction()\nload()\nf()\nm()\n");
        sandbox
            .write("use.cmake", user)
            .command("cmake")
            .args(["-P", "use.cmake"])
            .run()
            .ok()
            .says("f found")
            .says("m found");
    }
    sandbox.sh("mv '../my tree' ../plain");
    for file in ["pkgconfig/t.pc", "t/pkgconfig/t.pc", "hard.pc"] {
        assert_eq!(sandbox.sh(&format!("cat $(pkg-config --variable=data ../plain/lib/{file})")), "found");
    }
    sandbox.sh("echo 'extern int t; int main(void) { return t - 7; }' | cc -xc - -L../plain/lib -lt; ./a.out");
}

#[test]
fn whatever_still_holds_the_prefix_is_left_whole_and_named_also_from_the_cache() {
    let sandbox = installing(
        r#"compile() { echo "int puts(const void *); int main(void) { $2 }" | $CC -O2 -xc - -o bin/$1; }
           compile whole "puts(\"$prefix/share\");"; compile pieces "char b[] = \"$prefix\"; puts(b);"
           compile wide "puts(L\"$prefix\");"; cp bin/whole bin/clever; compile flags "puts(\"$LDFLAGS\");"
           printf '#!/bin/sh\ncat <<"END"\n%s\nEND\n' $prefix > bin/document
           printf '#!/bin/sh\nexec tclsh "$0"\nputs %s\n' $prefix > bin/tcl; chmod +x bin/*
           echo "P=$prefix" > lib/read.sh; echo "set(P [[$prefix]])" > lib/t.cmake
           mkdir -p share/man; echo $prefix > share/man/t.1"#,
    );
    sandbox.append("parts/recipe-tree.toml", "finds_prefix = ['bin/cle*']\n");
    for expected in ["tree=built", "tree=restored"] {
        let mut outcome = sandbox.build("--no-pack").says("rewrite_prefix = true").says("manuals name");
        for name in ["bin/whole", "bin/pieces", "bin/wide", "bin/document", "bin/tcl", "lib/read.sh", "lib/t.cmake"] {
            outcome = outcome.says(&format!("{name} holds the prefix"));
        }
        assert_eq!(outcome.never_says("bin/clever").never_says("bin/flags").outcomes(), expected);
        sandbox.sh(&format!("! grep -r rockwright_prefix {DIST} || exit 1; rm -r build"));
    }
}

#[test]
fn shared_indexes_and_libtool_files_go_with_their_links() {
    let sandbox = installing(
        "mkdir -p share/info; touch share/info/dir share/info/t.info; echo '# a libtool library file' > lib/libt1.la
         ln -s libt1.la lib/libt.la; ln -s $prefix/lib/libt.la lib/liba.la; echo data > lib/other.la",
    );
    sandbox.build("--no-pack");
    assert_eq!(sandbox.sh(&format!("cd {DIST}; find * ! -type d | sort")), "lib/other.la\nshare/info/t.info");
}

#[test]
fn a_runpath_keeps_the_folders_that_a_later_component_may_fill() {
    let link = "echo 'int main(void) {}' | $CC -xc - -o bin/x $LDFLAGS -Wl,-rpath,'$ORIGIN/../a':$prefix/b:$build";
    let sandbox = installing(link);
    sandbox.build("--no-pack").never_says("warning");
    assert_eq!(sandbox.runpath(&format!("{DIST}/bin/x")), "$ORIGIN/../a:$ORIGIN/../b:$ORIGIN/../lib");
}

#[test]
fn cmake_installs_the_build_type_that_the_project_chose() {
    let sandbox = Sandbox::with_library_and_program();
    let export =
        "set(CMAKE_BUILD_TYPE MinSizeRel)\ninstall(TARGETS words EXPORT w)\ninstall(EXPORT w DESTINATION lib/cmake)\n";
    sandbox.append("parts/words/CMakeLists.txt", export).build("words --no-pack");
    assert!(sandbox.read(&format!("{DIST}/lib/cmake/w-minsizerel.cmake")).contains("IMPORTED_LOCATION"));
}

#[test]
fn patchelf_is_needed_only_where_no_room_was_reserved_and_must_then_be_declared() {
    let sandbox = installing(CHAIN);
    let path = sandbox.path_without(&["patchelf"]);
    sandbox.rockwright("build").env("PATH", &path).run().ok().never_says("warning");
    sandbox.write("parts/tree/install.sh", format!("unset LD_RUN_PATH\n{CHAIN}"));
    sandbox.rockwright("build").env("PATH", &path).run().exits(1).says("add \"patchelf\" to the recipe's `host`");
    sandbox.build("").says("needs patchelf, which the recipe does not declare");
    sandbox.append("parts/recipe-tree.toml", "host = ['patchelf']\n").build("").never_says("warning");
}

#[test]
fn a_script_that_cannot_be_followed_is_left_whole_and_named() {
    let scripts = [
        "''''exec python3 \"$0\" # '''\nprint('@P@')",
        "\"exec\" \"python3\" \"$0\"\nprint('@P@')",
        "echo \"$(case a in a) echo '@P@';; esac)\"",
        "cat <<E\n$(echo '@P@')\nE",
        "sed '1,/^exit/d' \"$0\"\nexit 0\n@P@",
    ];
    let sandbox =
        installing("for n in 0 1 2 3 4; do sed \"s|@P@|$prefix|\" ${0%/*}/$n > bin/$n; chmod +x bin/$n; done");
    for (n, script) in scripts.iter().enumerate() {
        sandbox.write(&format!("parts/tree/{n}"), format!("#!/bin/sh\n{script}\n"));
    }
    let outcome = sandbox.build("");
    for n in 0..scripts.len() {
        assert!(outcome.stderr.contains(&format!("bin/{n} holds the prefix")), "{}", outcome.stderr);
        assert_eq!(sandbox.sh(&format!("{DIST}/bin/{n}")), "/nonexistent/rockwright");
    }
    sandbox.append("parts/recipe-tree.toml", "rewrite_prefix = true\n").build("").never_says("warning");
    assert_eq!(sandbox.sh(&format!("for script in {DIST}/bin/*; do $script; done | uniq")), sandbox.arg(DIST));
}
