//! The files of a source that git ignores.

use super::{BUILDERS, app, printed};
use crate::support::Sandbox;

fn in_git(builder: &str) -> Sandbox {
    let sandbox = app(builder);
    let value = "#if __has_include(\"local.h\")\n#include \"local.h\"\n#else\n#define VALUE 1\n#endif\n";
    sandbox.write("parts/app/include/value.h", value).write(".gitignore", "/build\n*.swp\n*.log\n.cache\nlocal*\n");
    sandbox.sh("git init -q; git add -A; git commit -qm Start");
    sandbox
}

#[test]
fn those_that_the_build_does_not_read_cause_no_work() {
    for (builder, flags) in BUILDERS.map(|it| (it, "")).into_iter().chain([("cmake", "--in-place app")]) {
        let sandbox = in_git(builder);
        sandbox.write("parts/app/.main.c.swp", "1").build(flags);
        sandbox
            .write("parts/app/notes.log", "1")
            .write("parts/app/.cache/clangd/main.idx", "1")
            .sh("rm parts/app/.*.swp");
        assert_eq!(sandbox.build(flags).outcomes(), "app=fresh", "{builder}");
        assert_eq!(sandbox.build("--build-dir ../other").outcomes() == "app=restored", flags.is_empty());
        let said = sandbox.edit("parts/app/other.c", "0", "1").build(&format!("{flags} -v"));
        assert_eq!(said.reason("app"), "source file other.c was changed");
        said.never_says("app: configure").never_says("empty build folder");
    }
}

#[test]
fn one_that_it_reads_or_seeks_counts_here_and_in_the_cache() {
    for (builder, flags) in BUILDERS.map(|it| (it, "")).into_iter().chain([("cmake", "--in-place app")]) {
        let sandbox = in_git(builder);
        sandbox.build(flags);
        sandbox.write("parts/app/include/local.h", "#define VALUE 2\n").build("--build-dir ../other");
        assert_eq!(sandbox.sh("../other/dist/demo/bin/app"), "2");
        sandbox.build(flags);
        assert_eq!(printed(&sandbox), "2", "{builder}");
        let said = sandbox.write("parts/app/include/local.h", "#define VALUE 3\n").build(flags);
        assert_eq!(said.reason("app"), "source file include/local.h, which git ignores, was changed");
        assert_eq!(printed(&sandbox), "3", "{builder}");
        sandbox.sh("rm parts/app/include/local.h");
        sandbox.build(flags);
        assert_eq!(printed(&sandbox), "1", "{builder}");
    }
}

#[test]
fn one_that_a_wildcard_finds_or_a_step_copies_counts() {
    let sandbox = in_git("cmake");
    sandbox.edit(
        "parts/app/CMakeLists.txt",
        "add_executable(app main.c other.c)",
        "file(GLOB all *.c)\nadd_executable(app ${all})",
    );
    sandbox
        .write("parts/app/data/local.txt", "1")
        .append("parts/recipe-app.toml", "steps = [{ copy = '@source@/data', to = 'data' }]\n");
    sandbox.build("");
    sandbox.write(
        "parts/app/local.c",
        "int puts(const char *);\n__attribute__((constructor)) static void f(void) { puts(\"0\"); }\n",
    );
    sandbox.build("");
    assert_eq!(printed(&sandbox), "0\n1");
    sandbox.write("parts/app/data/local.txt", "2").build("");
    assert_eq!(sandbox.read("build/dist/demo/data/local.txt"), "2");
}

#[test]
fn one_in_a_folder_that_is_installed_whole_counts() {
    let sandbox = in_git("cmake");
    sandbox
        .append("parts/app/CMakeLists.txt", "install(DIRECTORY data DESTINATION .)\n")
        .write("parts/app/data/a.txt", "")
        .build("");
    sandbox.write("parts/app/data/local/model.bin", "new").build("");
    assert_eq!(sandbox.read("build/dist/demo/data/local/model.bin"), "new");
}

#[test]
fn a_link_counts_and_so_does_what_it_leads_to() {
    for flags in ["", "--in-place app"] {
        let sandbox = in_git("cmake");
        sandbox
            .write("parts/app/local-a/value.h", "#define VALUE 4\n")
            .write("parts/app/local-b/value.h", "#define VALUE 5\n");
        sandbox.write("parts/app/include/value.h", "#include \"local/value.h\"\n");
        for (change, value) in [
            ("ln -s ../local-a include/local", "4"),
            ("ln -sfn ../local-b include/local", "5"),
            ("sed -i s/5/6/ local-b/*", "6"),
        ] {
            sandbox.sh(&format!("cd parts/app; {change}"));
            sandbox.build(flags);
            assert_eq!(printed(&sandbox), value, "{flags}");
        }
    }
}

#[test]
fn the_projects_own_tests_run_on_todays() {
    let sandbox = in_git("cmake");
    sandbox.append(
        "parts/app/CMakeLists.txt",
        "enable_testing()\nadd_test(NAME is-three COMMAND sh -c \"./app | grep 3\")\n",
    );
    sandbox.write("parts/app/include/local.h", "#define VALUE 2\n").build("");
    sandbox.write("parts/app/include/local.h", "#define VALUE 3\n").build("--rebuild app");
    sandbox.write("parts/app/include/local.h", "#define VALUE 2\n").run("build --check").exits(1).says("is-three");
}
