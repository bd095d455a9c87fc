//! `fetch --branches` and `run --bisect`.

use super::{app, fetched};
use crate::support::{BINARY, Run};

const PATCH: &str = "--- a/README\n+++ b/README\n@@ -0,0 +1 @@\n+patched\n";

#[test]
fn git_finds_the_commit_that_crashes_past_one_that_does_not_compile() {
    let sandbox = app("autotools");
    let source = fetched(&sandbox);
    let first_bad = sandbox.sh(
        "cd ../up; git tag good; step() { sed -i \"2c $1\" other.c; git commit -qam \"$1\"; }
         step 'return 0 + 0;'; step 'return 0 * 1;'; step 'return'; step 'return 0 * 2;'; step '__builtin_trap();'; git rev-parse HEAD
         step '__builtin_trap();;'; git branch later",
    );
    sandbox.write("patches/all/app/1.patch", PATCH).run("pin app main").ok();
    sandbox.build("").never_says("NOT applied");
    sandbox.run("fetch --branches").ok();
    sandbox.sh(&format!("cd {source}; git rev-parse origin/later; git bisect start HEAD good"));
    let mut bisect = sandbox.command("git");
    let said =
        bisect.current_dir(sandbox.path(source)).args(["bisect", "run", BINARY, "run", "--bisect", "app"]).run().ok();
    said.says(&format!("{first_bad} is the first bad commit")).says("its patches are NOT applied").says("build failed");

    sandbox.sh(&format!("git -C {source} checkout -q origin/main"));
    sandbox.build("").says("its patches are NOT applied");
    let patches = || sandbox.sh("grep -c 1.patch build/artifacts/app_generic.json || :");
    assert_eq!(patches(), "0");
    sandbox.sh(&format!(
        "cd {source}; git bisect reset; mine=$(git rev-parse HEAD); git checkout -q good; git cherry-pick $mine"
    ));
    sandbox.build("").never_says("NOT applied");
    assert_eq!(patches(), "1");
    for wrong in ["appp", "--profile none app", "--unknown app"] {
        sandbox.run(&format!("run --bisect {wrong}")).exits(128);
    }
    sandbox.sh(&format!("git -C {source} tag -f good HEAD; git -C ../up branch newest"));
    sandbox.run("fetch --branches").ok().says("differ from the remote's, and stay:\n  good").never_says("trying again");
    sandbox.sh(&format!("git -C {source} rev-parse origin/newest"));
}
