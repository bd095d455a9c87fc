//! The compiler's own words.

use super::{BUILDERS, app, fetched};
use crate::support::Sandbox;

const UNUSED: &str = "static int idle(void) { return 0; }\n";

#[test]
fn the_errors_of_two_files_are_shown_whole_at_the_users_paths() {
    for builder in BUILDERS {
        let sandbox = app(builder);
        sandbox.edit("parts/app/main.c", "VALUE", "VALEU").edit("parts/app/other.c", "0;", "0");
        // From an empty folder, and again in the used one.
        for _ in 0..2 {
            let said = sandbox.run("build -j1 -q").exits(1).says("app: 2 errors\n").never_says("build/work");
            let said = said
                .says("\nparts/app/main.c:5:18: error: ")
                .says("    5 |   printf(")
                .says("^~~~~")
                .says(": note: each");
            said.says("\nparts/app/other.c:2:11: error: expected ';'").says("parts/app/other.c: In function 'other':");
            sandbox.append("parts/app/main.c", "\n").append("parts/app/other.c", "\n");
        }
        sandbox.run("build --color always").says("\x1b[1;31merror:\x1b[0m").says("\x1b[1;32m");
        sandbox.edit("parts/app/main.c", "VALEU", "VALUE").edit("parts/app/other.c", "return 0", "return 0;").build("");
    }
}

#[test]
fn a_template_error_names_the_users_line_and_a_linkers_is_shown() {
    let sandbox = app("cmake");
    sandbox.edit("parts/app/CMakeLists.txt", "app C)", "app C CXX)").edit(
        "parts/app/CMakeLists.txt",
        "other.c",
        "other.cc",
    );
    sandbox.write(
        "parts/app/other.cc",
        "#include <algorithm>\nstruct S {} all[2];\nvoid order() { std::sort(all, all + 2); }\n",
    );
    let said = sandbox.run("build -q").exits(1).says("from parts/app/other.cc:1:").stderr;
    assert!(
        said.split("build failed").all(|part| part.contains("parts/app/other.cc:3:25:   required from here")),
        "{said}"
    );
    sandbox.write("parts/app/other.cc", "").run("build -q").exits(1).says("in function `main':").says("app: 1 error\n");
}

#[test]
fn a_flood_is_cut_short_and_counted_and_every_file_is_heard() {
    let sandbox = app("autotools");
    sandbox.write("parts/app/main.c", String::from_iter((0..500).map(|n| format!("int a{n} = b{n};\n"))));
    sandbox.edit("parts/app/other.c", "0;", "0");
    let said = sandbox.run("build -j1 -q --cflags -fdiagnostics-color=always").exits(1).says("other.c:2:11: error");
    let said = said.says("app: 501 errors; 20 are shown, and all are in build/logs/app/build.log").never_says("\x1b");
    assert!(said.stderr.lines().count() < 100, "{}", said.stderr);
}

#[test]
fn a_search_for_more_errors_is_given_up_and_the_folder_is_kept() {
    let sandbox = app("autotools");
    sandbox.edit("parts/app/Makefile.in", "app: main.o other.o", "app: other.o main.o | slow");
    sandbox.append("parts/app/Makefile.in", "slow:\n\tgrep -q return.0 $(srcdir)/other.c || sleep 600\n").build("");
    sandbox.edit("parts/app/other.c", "0;", "x;").write("parts/app/unused.h", "int unused;\n");
    sandbox.run("build -j1").exits(1).says("app: 1 error\n");
    sandbox.edit("parts/app/other.c", "x;", "0 + 0;").run("build -v").ok().never_says("empty build folder");
}

#[test]
fn warnings_stay_until_their_file_is_mended() {
    for builder in BUILDERS {
        let sandbox = app(builder);
        let build = || sandbox.build("-q --cflags -Wall");
        sandbox.append("parts/app/other.c", UNUSED);
        build().says("parts/app/other.c:4:12: warning: 'idle' defined but not used").says("app: 1 warning\n");
        assert_eq!(build().says("    4 | static int idle").outcomes(), "app=fresh");
        sandbox.append("parts/app/main.c", UNUSED);
        build().says("other.c:4:12: warning").says("main.c:7:12: warning").says("app: 2 warnings\n");
        sandbox.edit("parts/app/other.c", UNUSED, "");
        build().says("app: 1 warning\n").never_says("other.c:");
        sandbox.edit("parts/app/main.c", UNUSED, "");
        build().never_says("warning");
    }
}

#[test]
fn a_fetched_source_is_quiet_until_it_is_edited() {
    let sandbox = app("autotools");
    let source = fetched(sandbox.append("parts/app/other.c", UNUSED));
    sandbox.build("--cflags -Wall").never_says("warning");
    sandbox.append(&format!("{source}/main.c"), "\n").build("--cflags -Wall").says("sources/app/other.c:4:12: warning");
    sandbox.sh(&format!("git -C {source} commit -qam Edit"));
    sandbox.build("--cflags -Wall").says("app: 1 warning");
}

#[test]
fn verbose_output_comes_as_it_is_written_and_is_not_mixed() {
    let sandbox = Sandbox::new();
    let (log, talk) = (sandbox.arg("../log"), sandbox.arg("../"));
    // Each goes on only when the other has spoken, and something has reached the terminal.
    for (name, other) in [("a", "b"), ("b", "a")] {
        let wait = format!("until [ -e {talk}/{other}.spoke ] && grep -q 'says.1' {log}; do sleep 0.05; done");
        sandbox.script_component(
            name,
            &[],
            &format!("@echo {name} says 1; touch {talk}/{name}.spoke; {wait}; echo {name} says 2"),
        );
    }
    let mut build = sandbox.rockwright("build -v -j2");
    assert!(build.stderr(std::fs::File::create(&log).unwrap()).status().unwrap().success());
    let order = sandbox.sh("grep '^. says' ../log | cut -c1,8 | xargs");
    assert!(["a1 a2 b1 b2", "b1 b2 a1 a2"].contains(&order.as_str()), "{order}");
}

#[test]
fn a_dependencys_header_is_named_where_it_is_edited() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.edit("parts/speak/speak.c", "first()", "first(1)");
    sandbox.run("build -q").exits(1).says("\nparts/words/words.h:1:13: note: declared here").never_says("_deps");
}
