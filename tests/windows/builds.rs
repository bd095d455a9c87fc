//! Builds with CMake, Ninja and the machine's compiler, which is MinGW's GCC under Wine.

use std::process::Stdio;

use crate::fixture::project;
use crate::support::projects::{DIST, wait_until};
use crate::support::{Run, Sandbox};

const START: &str = "cmake_minimum_required(VERSION 3.20)\n";

fn cmake_component(sandbox: &Sandbox, name: &str, deps: &[&str], commands: &str) {
    sandbox.component(name, deps, &format!("source = {{ path = '{name}' }}\nbuilder = 'cmake'\n"));
    sandbox.write(&format!("parts/{name}/CMakeLists.txt"), format!("{START}project({name} C)\n{commands}"));
}

#[test]
fn a_dll_and_its_program_are_built_rebuilt_and_installed_elsewhere() {
    let sandbox = Sandbox::new();
    let library = "add_library(words SHARED words.c)\ninstall(TARGETS words EXPORT all)\n\
                   install(EXPORT all FILE words-config.cmake DESTINATION lib/cmake/words)\n";
    cmake_component(&sandbox, "words", &[], library);
    sandbox.write("parts/words/words.c", "__declspec(dllexport) const char *word(void) { return \"one\"; }\n");
    let program = "find_package(words REQUIRED)\nadd_executable(speak speak.c)\n\
                   target_link_libraries(speak words)\ninstall(TARGETS speak)\n";
    cmake_component(&sandbox, "speak", &["words"], program);
    let code = "#include <stdio.h>\nconst char *word(void);\nint main(void) { printf(\"%s\", word()); return 0; }\n";
    sandbox.write("parts/speak/speak.c", code);
    sandbox
        .append("parts/recipe-speak.toml", "[[tests.smoke]]\nname = 's'\nrun = ['@prefix@/bin/speak']\nsays = ['two']");
    let spoken = |tree: &str| sandbox.command(sandbox.path(&format!("{tree}/bin/speak.exe"))).run().ok().stdout;

    assert_eq!(sandbox.build("").outcomes(), "speak=built words=built");
    assert_eq!(spoken(DIST), "one");
    assert_eq!(sandbox.run("run speak").ok().stdout, "one");
    assert_eq!(sandbox.build("").outcomes(), "speak=fresh words=fresh");
    sandbox.edit("parts/words/words.c", "one", "two").build("");
    sandbox.install(r"speak --from build\artifacts").ok();
    sandbox.remove("build");
    assert_eq!(spoken("p"), "two");
    assert_eq!(sandbox.run("test --prefix p --json").ok().json()["passed"], 1);
}

#[test]
fn flags_keep_their_backslashes_and_a_compiler_error_names_the_users_file() {
    let sandbox = Sandbox::new();
    cmake_component(&sandbox, "a", &[], "add_library(a STATIC a.c)\ninstall(TARGETS a)\n");
    sandbox.write("../new/there.h", "#define THERE 1\n").write("parts/a/a.c", "#include <there.h>\nint a = ;\n");
    let build = || sandbox.rockwright("build --cflags").arg(format!("-I{}", sandbox.arg("../new"))).run();
    let failed = build().exits(1).says("a: build failed").never_says("there.h");
    assert!(failed.stderr.replace('\\', "/").contains("parts/a/a.c"), "{}", failed.stderr);
    sandbox.edit("parts/a/a.c", "= ;", "= THERE;");
    build().ok();
}

#[test]
fn a_dependency_is_found_from_a_build_folder_with_spaces_by_a_launcher_with_backslashes() {
    let sandbox = Sandbox::new();
    sandbox.copied_component("core", &[]).write("parts/core/include/core.h", "#define CORE 1\n");
    cmake_component(&sandbox, "a", &["core"], "add_library(a STATIC a.c)\ninstall(TARGETS a)\n");
    sandbox.write("parts/a/a.c", "#include <core.h>\nint a = CORE;\n").write("parts/core/lib/notes", "");
    let found =
        sandbox.command("cmake").args(["-P", &sandbox.write("where", "message(${CMAKE_COMMAND})").arg("where")]).run();
    let launcher = format!("\"{}\" -E env", found.ok().stderr.trim().replace('/', "\\"));
    let launcher = if launcher.matches(' ').count() == 2 { launcher.replace('"', "") } else { launcher };
    sandbox.rockwright("build --build-dir").args(["My Builds", "--launcher", &launcher]).run().ok();
    assert!(sandbox.names("My Builds/dist/demo").contains("lib/"));
}

#[test]
fn the_example_builds_in_a_folder_with_spaces_and_skips_its_linux_part() {
    let sandbox = Sandbox::new();
    sandbox.rockwright("init --example").arg("My Projects").run().ok();
    sandbox.rockwright("build --root").arg("My Projects").run().ok().says("skipping roll");
    let names = sandbox.names("My Projects/build/dist/example");
    assert!(names.contains("dice.dll") && names.contains("include/dice.h"), "{names}");
}

/// AMD's source needs MSVC and a network, so a library of one file takes its place under our recipe.
#[test]
fn the_recipe_of_amd_dbgapi_asks_for_a_static_library() {
    let sandbox = Sandbox::new();
    sandbox.run("init").ok();
    let commands = "project(dbgapi CXX)\noption(BUILD_SHARED_LIBS \"\" ON)\nadd_library(amd-dbgapi a.cpp)\n\
                    install(TARGETS amd-dbgapi)\n";
    sandbox.write("../mine/CMakeLists.txt", [START, commands].concat()).write("../mine/a.cpp", "int answer = 42;\n");
    assert_eq!(sandbox.build(r"amd-dbgapi --source amd-dbgapi=..\mine").outcomes(), "amd-dbgapi=built");
    sandbox.install("--from build/artifacts --dev").ok();
    assert!(["lib/libamd-dbgapi.a", "lib/amd-dbgapi.lib"].contains(&&*sandbox.names("p")), "{}", sandbox.names("p"));
}

#[test]
fn an_edit_that_keeps_size_and_time_is_built() {
    let sandbox = project("one");
    sandbox.build("");
    sandbox.edit_unseen("parts/tool/bin/tool.exe", "eno");
    assert_eq!(sandbox.build("").outcomes(), "core=fresh tool=built");
    assert_eq!(sandbox.read(&format!("{DIST}/bin/tool.exe")), "eno");
}

#[test]
fn a_source_file_that_changes_only_its_case_does_so_in_the_result() {
    let sandbox = project("one");
    sandbox.build("core");
    sandbox.remove("parts/core/bin/core.dll").write("parts/core/bin/Core.dll", "core").build("core");
    assert_eq!(sandbox.names(DIST), "bin/Core.dll include/core.h");
}

#[test]
fn a_damaged_cache_is_not_believed() {
    let sandbox = project("one");
    sandbox.build("core");
    let without_stage = || sandbox.remove("build/parts/core/stage").remove(DIST).build("core").outcomes();
    assert_eq!(without_stage(), "core=restored");
    let cached = sandbox.files("../cache").into_iter().filter(|(_, content)| content == b"header");
    let damaged = cached.map(|(name, _)| sandbox.edit_unseen(&format!("../cache/{name}"), "rotten"));
    assert_eq!(damaged.count(), 1);
    assert_eq!(without_stage(), "core=built");
    assert_eq!(sandbox.read(&format!("{DIST}/include/core.h")), "header");
}

#[test]
fn read_only_files_are_built_released_and_cleaned_away() {
    let sandbox = project("one");
    sandbox.write("parts/notice", "text").protect("parts/notice").protect("parts/core/bin/core.dll");
    sandbox.edit("parts/recipe-core.toml", "}]", "}, { copy = '@recipe_dir@/notice', to = 'share/notice' }]");
    sandbox.build("core --release 1.0");
    let release = sandbox.files("build").into_keys().find(|name| name.contains("1.0") && name.ends_with(".tar.zst"));
    sandbox.install(&format!("--from build/{}", release.unwrap())).ok();
    assert_eq!(sandbox.read("p/share/notice"), "text");
    sandbox.run("clean").ok();
    assert_eq!([sandbox.names("build/work"), sandbox.names(DIST)], [""; 2]);
    sandbox.run("cache gc --max-size 0").ok();
    assert!(!sandbox.files("../cache").values().any(|content| content == b"text"));
}

#[test]
fn a_killed_build_takes_its_tools_along() {
    let sandbox = project("one");
    // The lock lasts for as long as the tool's own child does.
    let (lock, ready) = (sandbox.arg("../lock").replace('\\', "/"), sandbox.arg("../ready").replace('\\', "/"));
    let wait = "execute_process(COMMAND ${CMAKE_COMMAND} -E sleep 100)";
    sandbox.write("parts/inner.cmake", format!("file(LOCK \"{lock}\")\nfile(TOUCH \"{ready}\")\n{wait}\n"));
    sandbox.write(
        "parts/outer.cmake",
        "execute_process(COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_LIST_DIR}/inner.cmake)",
    );
    sandbox.append("parts/recipe-core.toml", "commands = [['cmake', '-P', '@recipe_dir@/outer.cmake']]\n");
    let mut build = sandbox.rockwright("build core").stderr(Stdio::null()).spawn().unwrap();
    wait_until("the tool runs", || sandbox.exists("../ready"));
    let is_free = || std::fs::File::open(&lock).is_ok_and(|file| file.try_lock().is_ok());
    assert!(!is_free());
    let start = std::time::Instant::now();
    build.kill().and_then(|()| build.wait()).unwrap();
    wait_until("the tool has ended", is_free);
    assert!(start.elapsed().as_secs() < 50, "it ran to its end");
}
