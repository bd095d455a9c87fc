//! Only whole artifacts of builds that fit each other are kept, pushed and installed.

use std::process::Stdio;

use super::relay::{Relay, Trouble};
use super::web::Web;
use super::{artifacts_in, built, on_machine, project};
use crate::support::projects::wait_until;
use crate::support::{Run, Sandbox};

fn records(sandbox: &Sandbox) -> String {
    let owners = sandbox.sh("ls build/artifacts | sed -E 's/_(.*_)?/_/; s/\\..*//' | sort -u | xargs");
    assert_eq!(sandbox.sh("ls build/artifacts | sed -n 's/.json$//p' | sort | xargs"), owners);
    owners
}

/// `top` is built for two GPU families.
fn make_specific(sandbox: &Sandbox) {
    let families = "default = ['gfx90a', 'gfx942']\n[families]\na = ['gfx90a']\nb = ['gfx942']\n";
    sandbox.write("features/gpu-families.toml", families.replace("a = ", "gfxA = ").replace("b = ", "gfxB = "));
    sandbox.append("features/BUILD_TOPOLOGY.toml", "type = 'target-specific'\n");
}

#[test]
fn an_old_type_or_family_leaves_the_build_folder_and_a_current_one_stays() {
    let sandbox = built();
    make_specific(&sandbox);
    sandbox.build("").says("outdated archives are removed");
    let all = records(&sandbox);
    assert!(all.split(' ').count() == 3 && !all.contains("top_generic"), "{all}");
    sandbox.build("--amdgpu-families gfx90a").never_says("outdated");
    assert_eq!(records(&sandbox), all);
    for file in ["parts/top/text", "parts/recipe-top.toml", "parts/base/text"] {
        sandbox.append(file, "\n").build("--amdgpu-families gfx90a");
        assert_eq!(records(&sandbox), all.rsplit_once(' ').unwrap().0, "{file}");
        sandbox.build("");
    }
    sandbox.edit("features/BUILD_TOPOLOGY.toml", "type = 'target-specific'", "").build("");
    assert_eq!(records(&sandbox), "base_generic top_generic");
}

#[test]
fn dependents_leave_the_build_folder_when_their_dependency_changes() {
    let sandbox = project();
    sandbox.script_component("above", &["top"], "true").script_component("apart", &[], "true").build("");
    sandbox.build("base --rebuild base");
    assert_eq!(records(&sandbox), "above_generic apart_generic base_generic top_generic");
    sandbox.write("parts/base/text", "new").build("base");
    assert_eq!(records(&sandbox), "apart_generic base_generic");
    sandbox.build("");
    sandbox.write("parts/base/text", "newer").write("parts/top/Makefile.in", "all:\n\tfalse\n");
    sandbox.run("build top").exits(1);
    assert_eq!(records(&sandbox), "apart_generic base_generic");
}

#[test]
fn a_push_refuses_builds_that_do_not_fit_each_other_or_the_store() {
    let sandbox = project();
    make_specific(&sandbox);
    sandbox.build("--amdgpu-families gfx90a");
    sandbox.sh("cp -r build/artifacts ../old");
    let copy = |name: &str, to: &str| sandbox.run(&format!("copy {name} --from ../old --to {to}"));
    copy("top", "../top").ok();
    copy("base", "../base").ok();
    sandbox.write("parts/top/text", "new").build("--amdgpu-families gfx942");
    let before = sandbox.listing("../top");
    sandbox.run("push --to ../top").exits(1).says("come from different builds");
    sandbox.write("parts/base/text", "new").build("--amdgpu-families gfx942");
    sandbox.run("push base --to ../top").exits(1).says("was made against another build of base");
    sandbox.run("push top --to ../base").exits(1).says("was made against another build of base");
    assert_eq!(sandbox.listing("../top"), before);
    sandbox.sh("cp build/artifacts/base_* ../old");
    copy("base top", "../none").exits(1).says("do not belong together");
    assert!(!sandbox.exists("../none"));
}

#[test]
fn of_two_rival_pushes_one_wins() {
    let sandbox = project();
    for machine in ["one", "two"] {
        sandbox.write("parts/base/text", machine).write("parts/top/text", machine);
        on_machine(&sandbox, machine, "build").run().ok();
    }
    for round in 0..20 {
        let store = format!("../store{round}");
        let push = |machine| on_machine(&sandbox, machine, &format!("push --to {store}")).stderr(Stdio::null()).spawn();
        let wins = ["one", "two"].map(push).map(|job| job.unwrap().wait().unwrap().success());
        assert_ne!(wins[0], wins[1]);
        let winner = if wins[0] { "../one/build/artifacts" } else { "../two/build/artifacts" };
        assert_eq!(artifacts_in(&sandbox, &store), artifacts_in(&sandbox, winner));
    }
}

#[test]
fn a_damaged_or_absent_record_never_gives_a_part_in_silence() {
    let sandbox = built();
    let install = |args: &str| sandbox.run(&format!("install --from ../store --output-dir ../p {args}"));
    for (harm, said) in [("truncate -s 40", "is damaged"), ("rm", "but not top_generic.json")] {
        sandbox.sh(&format!("rm -rf ../p ../store; cp -r build/artifacts ../store; {harm} ../store/top_generic.json"));
        install("").exits(1).says(said);
        assert!(!sandbox.exists("../p"));
        install("base").ok();
        install("--force").ok().says(said);
        sandbox.sh(&format!("rm -r ../p; cp build/artifacts/* ../store; {harm} ../store/base_generic.json"));
        install("top").exits(1).says("base, which top needs");
    }
    sandbox.write("build/artifacts/top_generic.json", "{").run("push --to ../other").exits(1).says("is damaged");
}

#[test]
fn an_index_page_that_is_cut_short_is_an_error() {
    let sandbox = built();
    let web = Web::start(&sandbox, &[]);
    let links = sandbox.sh(r#"cd build/artifacts; for file in base_*; do echo "<a href='$file'>$file</a>"; done"#);
    let args = format!("install --from http://127.0.0.1:{}/build/artifacts --output-dir ../p", web.port);
    for page in [format!("<html><body>{links}"), format!("<pre>{links}\n"), format!("{links}<a hr")] {
        sandbox.write("build/artifacts/index.html", page);
        sandbox.rockwright(&args).env("ROCKWRIGHT_RETRIES", "0").run().exits(1).says("cut short");
    }
    sandbox.write("build/artifacts/index.html", format!("<html><pre>{links}</pre></html>")).run(&args).ok();
}

#[test]
fn the_cache_keeps_the_downloads_of_a_running_command() {
    let sandbox = built();
    let web = Web::start(&sandbox, &[]);
    let relay = Relay::to(web.port);
    relay.once(&["GET", "/top_", ".zst "], Trouble::HoldDownload(1));
    let args = format!("install --from {}/build/artifacts --output-dir ../p -q", relay.url);
    let mut install = sandbox.rockwright(&args).stderr(Stdio::null()).spawn().unwrap();
    let kept = || sandbox.sh("find ../cache -path '*/whole/base_*.zst' 2>/dev/null || :");
    relay.wait_for_held(1);
    wait_until("base has arrived", || !kept().is_empty());
    sandbox.run("cache gc --max-size 0").ok();
    relay.release();
    assert!(install.wait().unwrap().success());
    sandbox.run("cache gc --max-size 0").ok();
    assert_eq!(sandbox.sh("find ../cache -path '*/downloads-*/*'"), "");
}

#[test]
fn a_work_folder_that_the_packer_cannot_remove_is_no_part_of_the_artifact() {
    let sandbox = project();
    let code = "#include <fcntl.h>\n#include <string.h>\n#include <unistd.h>\nint unlink(const char *path) {
        return strstr(path, \".rockwright-work/lock\") ? unlinkat(-1, \"x\", 0) : unlinkat(AT_FDCWD, path, 0); }\n";
    sandbox.write("../fail.c", code).sh("cc -shared -fPIC ../fail.c -o ../fail.so");
    sandbox.rockwright("build").env("LD_PRELOAD", sandbox.path("../fail.so")).run().ok();
    assert_ne!(sandbox.sh("find build/work -name '*.rockwright-work'"), "");
    sandbox.build("--build-dir ../other");
    assert_eq!(sandbox.sh("find build/artifacts ../other/artifacts -name '.*'"), "");
}
