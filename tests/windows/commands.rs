//! The programs that recipes and users start, and the paths that recipes and settings name.

use crate::fixture::Member::Text;
use crate::support::projects::DIST;
use crate::support::{Run, Sandbox};

fn scripted(keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.component("a", &[], &format!("source = {{ path = 'a' }}\nbuilder = 'script'\n{keys}\n"));
    sandbox.write("parts/a/file", "content");
    sandbox
}

#[test]
fn a_relative_program_is_the_sources_and_not_that_of_our_folder() {
    let sandbox = scripted("commands = [['./gen.bat']]\nsteps = [{ copy = '@build_dir@/out', to = 'share/out' }]");
    sandbox.write("parts/a/gen.bat", "@echo source> out\r\n").write("gen.bat", "@echo wrong> out\r\n").build("");
    assert_eq!(sandbox.read(&format!("{DIST}/share/out")).trim(), "source");
}

#[test]
fn a_large_exit_code_stays_a_failure() {
    let sandbox = scripted("steps = [{ copy = '@source@', to = 'share' }]");
    sandbox.build("");
    sandbox.run("run cmd /c exit 256").exits(255);
}

#[test]
fn a_step_makes_no_reserved_name_and_keeps_its_own_source() {
    for (name, complaint) in
        [("share/y:z", "not a valid path"), ("share/x.", "not a valid path"), ("File", "onto itself")]
    {
        let steps = format!("steps = [{{ copy = '@source@', to = '.' }}, {{ copy = 'file', to = '{name}' }}]");
        scripted(&steps).run("build").exits(1).says(complaint);
    }
}

#[test]
fn the_project_in_another_case_is_no_build_folder() {
    let sandbox = scripted("steps = [{ copy = '@source@', to = 'share' }]");
    let own = sandbox.arg("").to_uppercase();
    sandbox.rockwright("build --build-dir").arg(own).run().exits(1).says("among the sources");
}

#[test]
fn a_path_whose_backslashes_toml_has_swallowed_gets_the_hint() {
    let sandbox = scripted("steps = [{ copy = '@source@', to = 'share' }]");
    sandbox.write("rockwright.local.toml", r#"build-dir = "out\new""#);
    sandbox.rockwright("build").env_remove("ROCKWRIGHT_NO_SETTINGS").run().exits(1).says("single quotes");
}

#[test]
fn a_local_tarball_is_added() {
    let sandbox = scripted("steps = [{ copy = '@source@', to = 'share' }]");
    sandbox.tarball("../b-1.tar.gz", &[Text("b-1/CMakeLists.txt", "project(b NONE)\n")]);
    sandbox.run(r"add ..\b-1.tar.gz --name b").ok();
    sandbox.run("fetch b").ok();
    assert_eq!(sandbox.read("sources/b/CMakeLists.txt"), "project(b NONE)\n");
}
