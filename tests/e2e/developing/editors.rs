//! `compile_commands.json`, `gdbinit` and profiles.

use super::{BUILDERS, app, printed, stops_in};
use crate::support::{Outcome, Run, Sandbox};

fn clangd(sandbox: &Sandbox, file: &str) -> Outcome {
    sandbox.command("clangd").arg(format!("--check={}", sandbox.arg(file))).run()
}

#[test]
fn clangd_and_gdb_find_the_developers_files_with_every_builder() {
    for builder in BUILDERS {
        let sandbox = app(builder);
        clangd(&sandbox, "parts/app/main.c").says("'value.h' file not found");
        sandbox.build("--build-type Debug --launcher ccache");
        stops_in(&sandbox, "parts/app", &["-x", "build/gdbinit"]);
        sandbox.edit("parts/app/other.c", "0", "1").build("--build-type Debug --launcher ccache");
        for file in ["parts/app/main.c", "parts/app/other.c"] {
            clangd(&sandbox, file)
                .ok()
                .says("Compile command from CDB")
                .says(", 0 errors")
                .says(&format!("-I{}", sandbox.arg("parts/app/include")));
        }
        let list: serde_json::Value = serde_json::from_str(&sandbox.read("build/compile_commands.json")).unwrap();
        let files = Vec::from_iter(list.as_array().unwrap().iter().map(|it| it["file"].as_str().unwrap().to_owned()));
        assert_eq!(files, ["parts/app/main.c", "parts/app/other.c"].map(|file| sandbox.arg(file)), "{builder}");
    }
}

#[test]
fn clangd_takes_the_compilers_own_dialect_where_the_build_names_none() {
    let sandbox = Sandbox::new();
    sandbox.script_component("new", &[], "c++ -c $(srcdir)/new.cc");
    sandbox.write("parts/new/new.cc", "#include <optional>\nstd::optional<int> answer;\n").build("");
    clangd(&sandbox, "parts/new/new.cc").ok().says("-std=gnu++").says(", 0 errors");
}

#[test]
fn the_list_covers_all_components_is_there_after_a_failure_and_spares_a_file_of_the_users() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.edit("parts/speak/speak.c", "END)", "ENDE)").run("build").exits(1);
    sandbox.edit("parts/speak/speak.c", "ENDE)", "END)");
    for file in ["parts/speak/speak.c", "parts/words/first.c"] {
        clangd(&sandbox, file).ok().says("Compile command from CDB");
    }
    sandbox.run("clean speak").ok();
    assert!(!sandbox.read("build/compile_commands.json").contains("speak.c"));
    sandbox.run("clean").ok();
    sandbox.write("build/gdbinit", "mine").build("").says("build/gdbinit is not from Rockwright");
    assert_eq!(sandbox.read("build/gdbinit"), "mine");
}

#[test]
fn each_profile_has_its_own_folders_and_switching_compiles_nothing() {
    let sandbox = app("cmake");
    let run = |args: &str| sandbox.rockwright(args).env_remove("ROCKWRIGHT_NO_SETTINGS").run();
    sandbox.edit("parts/app/include/value.h", "1", "LEVEL").write(
        "rockwright.local.toml",
        "cflags = '-DLEVEL=1'\n[profiles.debug]\ncflags = '-DLEVEL=2'\nin-place = 'app'\n[profiles.debug.build]\nno-pack = true\n",
    );
    for expected in ["app=built", "app=fresh"] {
        for (flag, level) in [("", "-DLEVEL=1"), ("--profile debug", "-DLEVEL=2")] {
            assert_eq!(run(&format!("build --json {flag}")).ok().outcomes(), expected);
            clangd(&sandbox, "parts/app/main.c").ok().says(level);
        }
    }
    assert_eq!((printed(&sandbox), run("run --profile debug app").ok().stdout), ("1".to_owned(), "2\n".to_owned()));
    assert!(!sandbox.exists("build/profiles/debug/artifacts"));
    run("build --profile debgu").exits(2).says("did you mean `debug`?");
    sandbox.run("build --profile debug").exits(2).says("needs a project's rockwright.local.toml");
    sandbox.edit("rockwright.local.toml", "cflags", "profile = 'debug'\ncflags").edit(
        "rockwright.local.toml",
        "]\nprofile = 'debug'",
        "]",
    );
    assert_eq!(run("run app").ok().stdout, "2\n");
    for (text, problem) in
        [("[profile.a]\njobs = 1", "go under [profiles.NAME]"), ("[profiles.'../a']\njobs = 1", "name of a folder")]
    {
        sandbox.write("rockwright.local.toml", text);
        run("plan").exits(2).says("rockwright.local.toml:2").says(problem);
    }
}
