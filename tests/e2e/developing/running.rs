//! `run`, and `test --only`.

use super::app;
use crate::support::{Run, Sandbox};

#[test]
fn run_builds_with_the_last_settings_and_gives_the_programs_status_and_the_trees_variables() {
    let sandbox = app("autotools");
    sandbox.run("run app").exits(1).says("run `build` first");
    sandbox.edit("parts/app/include/value.h", "1", "LEVEL").build("--cflags -DLEVEL=4");
    sandbox.edit("parts/app/other.c", "0", "1");
    assert_eq!(sandbox.run("run --no-build app").ok().stdout, "4\n");
    assert_eq!(sandbox.rockwright("run bin/app --help").current_dir(sandbox.path("parts")).run().ok().stdout, "5\n");
    let script = "app; basename $PWD; echo $LD_LIBRARY_PATH; exit 7";
    let said = sandbox.rockwright("run sh -c").arg(script).current_dir(sandbox.path("parts")).run().exits(7);
    assert_eq!(said.says("the tree has no sh").stdout, format!("5\nparts\n{}\n", sandbox.arg("build/dist/demo/lib")));
    sandbox.run("build --source app=typo").exits(1);
    assert_eq!(sandbox.run("run app").ok().stdout, "5\n");
    sandbox.rockwright("run app").env("CFLAGS", "-g").run().exits(2).says("the last build had no CFLAGS");
    sandbox.run("run appp").exits(2).says("did you mean `app`?");
    assert_eq!(sandbox.edit("parts/app/other.c", "1;", "1").run("run app").exits(1).stdout, "");
}

#[test]
fn a_debugger_is_told_where_the_sources_are() {
    let sandbox = app("cmake");
    sandbox.build("--build-type Debug");
    let gdb = format!("gdb -nx -batch -ex 'break {}:2' -ex run", sandbox.arg("parts/app/other.c"));
    sandbox
        .rockwright("run --debugger")
        .args([&gdb, "app"])
        .run()
        .ok()
        .says("Breakpoint 1, other ()")
        .says("return 0;");
}

#[test]
fn one_test_runs_by_its_name() {
    let sandbox = Sandbox::with_library_and_program();
    let tests = "tests.smoke = [{ name = 'passes', run = ['true'] }, { name = 'fails', run = ['false'] }]\n";
    sandbox.append("parts/recipe-speak.toml", tests).build("");
    sandbox.run("test --only passes").ok().says("1 passed").never_says("fails");
    sandbox.run("test speak --only fails").exits(1);
    sandbox.run("test --only pases").exits(2).says("did you mean `passes`?");
}
