//! What is mended in an installed tree so that it works elsewhere, and what is refused.

use crate::support::projects::DIST;
use crate::support::{Run, Sandbox};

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
        (with_zlib, "bin/x needs libz.so.1, which neither the tree nor a declared host library provides"),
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
