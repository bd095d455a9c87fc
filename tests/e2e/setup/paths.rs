//! Paths with `~`, spaces and accents.

use super::example;
use crate::support::{Run, Sandbox};

#[test]
fn a_tilde_that_the_shell_left_means_home() {
    let sandbox = Sandbox::new();
    sandbox.run("init --example ~/p").ok();
    sandbox.write("../home/cc", "#!/bin/sh\nexec cc \"$@\"\n").write("../home/launch", "#!/bin/sh\nexec \"$@\"\n");
    sandbox.write("../home/artifact.toml", "[components.run.'parts/roll/stage']\n");
    for command in [
        "build --root=~/p --build-dir=~/b --source=roll=~/p/parts/roll --cc=~/cc --launcher=~/launch \
         --remote-cache=~/shared --remote-cache-write",
        "push --root=~/p --build-dir=~/b --to=~/store",
        "artifact split --root-dir=~/b --descriptor=~/artifact.toml --artifact-name=roll run ~/part",
        "artifact pack ~/part --output=~/a.tar.zst --hash-file=~/a.tar.zst.sha256sum",
        "artifact populate ~/a.tar.zst --flatten --output=~/flat",
        "artifact diff ~/part ~/a.tar.zst",
        "manifest --root=~/p --output=~/manifest.json",
        "manifest diff --root=~/p ~/manifest.json ~/manifest.json",
    ] {
        sandbox.run(command).ok();
    }
    for made in ["b/dist", "shared", "store", "a.tar.zst.sha256sum", "flat/bin/roll"] {
        assert!(sandbox.exists(&format!("../home/{made}")), "{made}");
    }
    assert_eq!(sandbox.sh("ls"), "");
}

#[test]
fn checkout_build_folder_and_prefix_may_hold_spaces_and_accents() {
    let sandbox = Sandbox::new();
    let [root, build, prefix] = ["../Zoë's projet (1)", "../à bâtir $x", "../préfixe 語"].map(|dir| sandbox.arg(dir));
    sandbox.rockwright("init --example").arg(&root).run().ok();
    let run = |args: &str| sandbox.rockwright(args).args(["--root", &root, "--build-dir", &build]).run().ok();
    run("build --timings");
    assert_eq!(run("build --json").outcomes(), "libdice=fresh roll=fresh");
    let store = format!("{build}/artifacts");
    sandbox.rockwright("install roll").args(["--from", &store, "--output-dir", &prefix]).run().ok();
    sandbox.rockwright("verify").arg(&prefix).run().ok();
    run("test").says("rolls");
    run("clean");
    sandbox.command(format!("{prefix}/bin/roll")).run().ok().says("2 dice with 6 sides");
}

#[test]
fn make_works_among_accents_and_is_refused_spaces_at_once() {
    let sandbox = example();
    let mut spaced = sandbox.rockwright("build --build-dir");
    spaced.arg("my build").env("ROCKWRIGHT_CACHE_DIR", sandbox.path("../my cache"));
    spaced.run().exits(1).says("because of spaces or punctuation").says("--build-dir").never_says("libdice: configure");
    sandbox.run("build --build-dir bâti").ok();
    assert!(sandbox.exists("bâti/work/roll"));
    sandbox.command(sandbox.path("bâti/dist/example/bin/roll")).run().ok();
}
