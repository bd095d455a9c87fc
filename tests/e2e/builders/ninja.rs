//! Meson, and CMake with Ninja.

use super::{MESON, is_the_same_elsewhere, said, with_app};
use crate::support::{Run, Sandbox};

#[test]
fn meson_follows_edits_and_compiles_no_more_than_they_need() {
    let sandbox = with_app("builder = 'meson'");
    sandbox.write("parts/app/meson.build", MESON).build("app").never_says("warning");
    assert_eq!(said(&sandbox), "one two");
    is_the_same_elsewhere(&sandbox);
    assert!(sandbox.read("build/parts/app/compile_commands.json").contains(&sandbox.arg("parts/app/main.c")));
    let compiled = || sandbox.sh("sed -n 's/.*Compiling C object .*[/]//p' build/logs/app/build.log | sort | xargs");
    sandbox.edit("parts/app/end.h", "\"\"", "\".\"").build("app").never_says("configure");
    assert_eq!((&*compiled(), &*said(&sandbox)), ("main.c.o", "one two."));

    // Meson itself would keep an option's first default.
    let option = "option('name', type: 'string', value: 'first')\n";
    sandbox.append("parts/app/meson.build", "install_data('end.h', rename: get_option('name'))\n");
    sandbox.write("parts/app/meson_options.txt", option).build("app");
    sandbox.edit("parts/app/meson_options.txt", "first", "second").build("app");
    assert_eq!((&*compiled(), &*sandbox.sh("ls build/dist/demo/share/app")), ("", "second"));
    sandbox.append("parts/app/meson.build", "dependency('absent', method: 'pkg-config')\n");
    sandbox.run("build app").exits(1).says("app: configure failed").says("Dependency \"absent\" not found");
}

#[test]
fn meson_takes_build_types_flags_arguments_and_launchers() {
    let sandbox = with_app("builder = 'meson'\nargs = ['--libdir=lib', '--wrap-mode', 'nofallback']");
    let end = "#ifdef __OPTIMIZE__\n#define END \" fast\"\n#else\n#define END \" slow\"\n#endif\n";
    sandbox.write("parts/app/meson.build", MESON).write("parts/app/end.h", end);
    sandbox.build(&format!("app {}", sandbox.counting_launcher()));
    assert!(sandbox.take_compiled().contains("main.c middle.c"));
    assert_eq!(said(&sandbox), "one two fast");
    for args in ["--build-type app=Debug", "--cflags app=-O0"] {
        sandbox.build(&format!("app {args}"));
        assert_eq!(said(&sandbox), "one two slow", "{args}");
    }
    sandbox.run("build app --configure-arg app=-Dabsent=1").exits(1).says("absent");
}

#[test]
fn cmake_can_use_ninja() {
    let sandbox = Sandbox::with_library_and_program();
    let launcher = sandbox.append("parts/recipe-words.toml", "ninja = true\n").counting_launcher();
    sandbox.build(&launcher);
    assert!(sandbox.exists("build/work/words/words/generic/build/build.ninja"));
    sandbox.take_compiled();
    sandbox
        .append("parts/words/CMakeLists.txt", "# Edited.\n")
        .edit("parts/words/first.c", "one", "uno")
        .build(&launcher);
    assert_eq!((&*sandbox.take_compiled(), &*sandbox.spoken()), ("first.c", "uno two"));
}

#[test]
fn mesons_python_module_does_not_depend_on_the_temporary_folder() {
    let sandbox = with_app("builder = 'meson'");
    sandbox.write("parts/app/meson.build", format!("{MESON}import('python').find_installation()\n"));
    let build = |file: &str| {
        let mut command = sandbox.write(&format!("../temporary/{file}"), "").rockwright("build app --json");
        command.env("TMPDIR", sandbox.arg("../temporary")).run().ok().outcomes()
    };
    assert_eq!([build("one"), build("two")], ["app=built words=built", "app=fresh words=fresh"]);
}

#[test]
fn cmake_keeps_libdir_below_the_prefix_and_the_build_folder_out_of_the_users_registry() {
    let sandbox = with_app("builder = 'cmake'");
    let lists = "project(it NONE)\nset(CMAKE_INSTALL_LIBDIR lib64 CACHE PATH \"\")\n\
                 install(FILES end.h DESTINATION ${CMAKE_INSTALL_LIBDIR})\nexport(PACKAGE it)\n";
    sandbox.write("parts/app/CMakeLists.txt", lists).build("app");
    assert!(sandbox.exists("build/dist/demo/lib/end.h") && !sandbox.exists("../home/.cmake"));
}
