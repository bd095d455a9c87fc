//! `--bundle-sysdeps`: components that stand in for host libraries.

use crate::support::projects::DIST;
use crate::support::{REPOSITORY, Run, Sandbox};

/// `own-zlib` offers a zlib of version "ours". `by-make` and `by-cmake` print the version of the zlib that they use.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    let main = "#include <stdio.h>\n#include <zlib.h>\nint main(void) { printf(\"%s %s\\n\", ZLIB_VERSION, zlibVersion()); }\n";
    let rules = "main: main.o\n\t$(CC) $(LDFLAGS) -o $@ $^ `pkg-config --libs zlib`\ninstall:\n\tinstall -D main $(out)/bin/by-make\n";
    sandbox.make_component("by-make", &[], rules).append("parts/recipe-by-make.toml", "host = ['zlib']\n");
    sandbox.component("by-cmake", &[], "source = { path = 'by-cmake' }\nbuilder = 'cmake'\nhost = ['zlib']\n");
    sandbox.write("parts/by-make/main.c", main).write("parts/by-cmake/main.c", main).write(
        "parts/by-cmake/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nfind_package(ZLIB REQUIRED)\nadd_executable(by-cmake main.c)\n\
         target_link_libraries(by-cmake ZLIB::ZLIB)\ninstall(TARGETS by-cmake)\n",
    );
    sandbox.make_component(
        "own-zlib",
        &[],
        "libz.a: z.o\n\tar rc $@ $^\ninstall:\n\tinstall -Dm644 -t $(out)/lib libz.a\n\
         \tinstall -Dm644 -t $(out)/include $(srcdir)/zlib.h\n\tmkdir $(out)/lib/pkgconfig\n\
         \tprintf 'Name: z\\nDescription: z\\nVersion: 1\\nLibs: -L$(prefix)/lib -lz\\n' > $(out)/lib/pkgconfig/zlib.pc\n\
         \tln -s $(prefix)/include/zlib.h $(out)/include/zconf.h\n",
    );
    sandbox.append("features/BUILD_TOPOLOGY.toml", "bundles = ['zlib']\n").append(
        "parts/recipe-own-zlib.toml",
        &format!(
            "cflags = ['-fPIC']\ninstall_under = 'lib/rocm_sysdeps'\n\
             steps = [{{ run = ['sh', '{REPOSITORY}/third-party/link-private.sh', 'z', '1', 'zlib*'] }}]\n"
        ),
    );
    sandbox.write("parts/own-zlib/zlib.h", "#define ZLIB_VERSION \"ours\"\nconst char *zlibVersion(void);\n");
    sandbox.write("parts/own-zlib/z.c", "int inner;\nconst char *zlibVersion(void) { return \"ours\"; }\n");
    sandbox
}

#[test]
fn a_bundled_library_is_planned_only_on_request() {
    let sandbox = project();
    let planned = |args: &str| sandbox.run(&format!("plan --json {args}")).ok().json()["build"].to_string();
    assert_eq!(planned(""), r#"["by-make","by-cmake"]"#);
    assert_eq!(planned("own-zlib"), r#"["own-zlib"]"#);
    assert_eq!(planned("by-make --bundle-sysdeps"), r#"["own-zlib","by-make"]"#);
    assert_eq!(planned("-DTHEROCK_BUNDLE_SYSDEPS=on"), r#"["own-zlib","by-make","by-cmake"]"#);
    sandbox.run("plan by-make --bundle-sysdeps --without own-zlib").exits(1).says("needs own-zlib");

    let topology = "features/BUILD_TOPOLOGY.toml";
    sandbox.edit(topology, "[]\nrecipe = 'parts/recipe-own", "['by-make']\nrecipe = 'parts/recipe-own");
    sandbox.edit(topology, "by-cmake.toml'\n", "by-cmake.toml'\nbundles = ['zlib']\n");
    sandbox.run("plan").exits(1).says("by-cmake bundles zlib already").says("and by-make has not");
    sandbox.edit(topology, "bundles = ['zlib']\n", "").run("plan --bundle-sysdeps").exits(2).says("`bundles` list");
}

#[test]
fn programs_use_the_private_copy_after_a_move_and_the_hosts_without_the_flag() {
    let sandbox = project();
    sandbox.build("--bundle-sysdeps").never_says("warning").says("the tree runs on glibc 2.");
    sandbox.sh(&format!("cp -a {DIST} ../moved; mv build ../hidden"));
    for program in ["../moved/bin/by-make", "../moved/bin/by-cmake"] {
        assert_eq!(sandbox.sh(program), "ours ours");
        let said = sandbox.command("readelf").args(["-dV", program]).run().ok();
        said.says("[librocm_sysdeps_z.so.1]").says("AMDROCM_SYSDEPS_1.0").never_says("[libz.so");
    }
    let private = sandbox.arg("../moved/lib/rocm_sysdeps");
    let found = sandbox.sh(&format!("realpath $(pkg-config --libs-only-L {private}/lib/pkgconfig/zlib.pc | cut -c3-)"));
    assert_eq!(found, format!("{private}/lib"));
    assert_eq!(sandbox.sh(&format!("readlink {private}/include/zconf.h")), "zlib.h");
    assert!(!sandbox.sh(&format!("nm -D {private}/lib/libz.so")).contains("inner"));
    let record: serde_json::Value = sandbox.read("../hidden/artifacts/by-make_generic.json").parse().unwrap();
    assert!(record["dependencies"]["own-zlib"].is_string() && record["host"] == serde_json::json!([]), "{record}");

    sandbox.sh("mv ../hidden build");
    sandbox.build("");
    let hosts = sandbox.sh("pkg-config --modversion zlib");
    assert_eq!(
        sandbox.sh(&format!("{DIST}/bin/by-make; {DIST}/bin/by-cmake")),
        format!("{hosts} {hosts}\n{hosts} {hosts}")
    );
}
