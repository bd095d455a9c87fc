//! Links. Where symlinks cannot be made, as under Wine or without Developer Mode, copies stand in and a warning says so.

use crate::fixture::Member::{Hardlink, Symlink, Text};
use crate::fixture::{MANIFEST, makes_symlinks};
use crate::support::{Outcome, Sandbox};

#[track_caller]
fn tells_of_copies(outcome: Outcome) {
    let warning = "copies stand in";
    if makes_symlinks() {
        outcome.ok().never_says(warning)
    } else {
        outcome.ok().says(warning).says("Developer Mode")
    };
}

#[test]
fn a_hardlink_stays_one_file() {
    let sandbox = Sandbox::new();
    sandbox.tarball("a.tar.gz", &[MANIFEST, Text("s/nm", "old"), Hardlink("s/bin/rocnm", "s/nm")]);
    sandbox.run("artifact populate a.tar.gz -o out --flatten").ok().never_says("warning");
    assert_eq!(sandbox.write("out/nm", "new").read("out/bin/rocnm"), "new");
}

#[test]
fn a_chain_of_symlinks_leads_to_its_file_in_any_order() {
    let sandbox = Sandbox::new();
    let members = [MANIFEST, Symlink("s/x.so", "x.so.1"), Symlink("s/x.so.1", "real/x"), Text("s/real/x", "code")];
    sandbox.tarball("a.tar.gz", &members);
    tells_of_copies(sandbox.run("artifact populate a.tar.gz -o out --flatten"));
    assert_eq!([sandbox.read("out/x.so"), sandbox.read("out/x.so.1")], ["code"; 2]);
}

#[test]
fn a_link_to_a_folder_shows_the_links_in_that_folder_too() {
    let sandbox = Sandbox::new();
    let in_lib = [Text("s/lib/x.1", "code"), Symlink("s/lib/x", "x.1"), Hardlink("s/lib/y", "s/lib/x.1")];
    let members = [MANIFEST, Symlink("s/a", "b"), Symlink("s/b", "lib")].into_iter().chain(in_lib);
    sandbox.tarball("a.tar.gz", &Vec::from_iter(members));
    tells_of_copies(sandbox.run("artifact populate a.tar.gz -o out --flatten"));
    assert_eq!([sandbox.names("out/a"), sandbox.names("out/b")], ["x x.1 y"; 2]);
}

#[test]
fn a_link_is_made_or_is_an_error_but_is_never_left_out() {
    for target in ["../lib/x", "absent", "link"] {
        let sandbox = Sandbox::new();
        sandbox.tarball("a.tar.gz", &[MANIFEST, Text("s/lib/x", "code"), Symlink("s/bin/link", target)]);
        let populated = sandbox.run("artifact populate a.tar.gz -o out --flatten");
        if makes_symlinks() {
            populated.ok();
            sandbox.run("artifact list out").ok().says(&format!("bin/link\tsymlink to {target}\n"));
        } else {
            populated.exits(1).says("the link `bin/link`").says("Developer Mode");
            assert!(!sandbox.exists("out"));
        }
    }
}

#[test]
fn a_link_takes_no_place_of_a_name_in_another_case() {
    let sandbox = Sandbox::new();
    sandbox
        .tarball("a.tar.gz", &[MANIFEST, Text("s/Foo", "real"), Text("s/other", "other"), Symlink("s/foo", "other")]);
    sandbox.run("artifact populate a.tar.gz -o out --flatten").exits(1).says("only in case");
}

fn with_links() -> Sandbox {
    let sandbox = Sandbox::new();
    for version in ["one", "two"] {
        let members = [Text("lib/x.1", version), Symlink("lib/x", "x.1"), Symlink("lib64", "lib")];
        sandbox.tarball(&format!("{version}.tar.gz"), &members);
    }
    tells_of_copies(sandbox.install("--from one.tar.gz"));
    sandbox
}

#[test]
fn a_prefix_with_links_verifies_and_is_repaired() {
    let sandbox = with_links();
    assert_eq!(sandbox.names("p"), "lib/x lib/x.1 lib64/x lib64/x.1");
    sandbox.run("verify p").ok();
    sandbox.remove("p/lib/x").remove("p/lib64").run("verify p").exits(1).says("missing: lib/x ");
    sandbox.run("verify p --repair").ok();
    assert_eq!([sandbox.read("p/lib/x"), sandbox.read("p/lib64/x")], ["one"; 2]);
    sandbox.remove("p/lib64").run("verify p --repair").ok();
    assert_eq!(sandbox.read("p/lib64/x"), "one");
}

#[test]
fn links_follow_an_upgrade_a_rollback_and_an_uninstall() {
    let sandbox = with_links();
    for (args, version) in [("install --output-dir p --from two.tar.gz", "two"), ("rollback p", "one")] {
        sandbox.run(args).ok().never_says("modified");
        assert_eq!([sandbox.read("p/lib/x"), sandbox.read("p/lib64/x")], [version; 2]);
    }
    sandbox.run("uninstall p").ok();
    assert!(!sandbox.exists("p"));
}

#[test]
fn a_link_in_one_part_follows_the_file_in_another() {
    let sandbox = Sandbox::new();
    sandbox.copied_component("x", &[]).write("parts/x/include/x.h", "");
    for version in ["one", "two"] {
        sandbox.write("parts/x/bin/x.dll", version).build("");
        sandbox.run(&format!("push --to {version}")).ok();
        // A build here might make no link, so the part is replaced by one that has it.
        let (dev, file) = (format!("{version}/x_dev_generic.tar.zst"), format!("{version}/x_generic.json"));
        let sum = sandbox.tarball(&dev, &[MANIFEST, Symlink("s/bin/link", "x.dll")]);
        let mut record: serde_json::Value = serde_json::from_str(&sandbox.read(&file)).unwrap();
        let part = record["archives"].as_array_mut().unwrap().iter_mut().find(|it| it["component"] == "dev").unwrap();
        (part["sha256"], part["size"]) = (sum.clone().into(), sandbox.path(&dev).metadata().unwrap().len().into());
        sandbox.write(&file, record.to_string()).write(&format!("{dev}.sha256sum"), sum);
    }
    sandbox.install("--from one").ok();
    for version in ["one", "two"] {
        sandbox.install(&format!("--from {version} --dev")).ok();
        assert_eq!(sandbox.read("p/bin/link"), version);
    }
}

#[test]
fn no_copy_stands_in_for_a_link_to_another_artifact() {
    let sandbox = Sandbox::new();
    sandbox.tarball("store/x_lib_generic.tar.zst", &[MANIFEST, Text("s/lib/x", "code")]);
    sandbox.tarball("store/y_lib_generic.tar.zst", &[MANIFEST, Symlink("s/lib64", "lib")]);
    let installed = sandbox.install("--from store");
    if makes_symlinks() {
        installed.ok();
        assert_eq!(sandbox.read("p/lib64/x"), "code");
    } else {
        installed.exits(1).says("lib64, a link of y to files of x");
    }
}

#[test]
fn a_source_with_a_link_is_fetched_and_counts_as_unchanged() {
    let members = [Symlink("src-1/README", "README.md"), Text("src-1/README.md", "read me")];
    let sandbox = crate::tarballs::with_source(&members);
    tells_of_copies(sandbox.run("fetch"));
    assert_eq!(sandbox.read(&format!("{}/README", crate::tarballs::DIR)), "read me");
    sandbox.run("status").ok().says("at pin");
}
