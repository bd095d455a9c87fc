//! Applying patches to git and tarball sources, and saving commits as patches.

use crate::fetch_fixture::{Fixture, GDB, PATCH};

const FIRST: &str = "patches/amd-mainline/gdb/0001-shout.patch";
/// A plain diff, which fits only after [`PATCH`].
const SECOND: &str = "--- a/main.c\n+++ b/main.c\n@@ -1,3 +1,3 @@\n one\n-TWO\n+TWO! \n three\n";

/// The channel, its patch folder and its copy of `gdb`.
const KINDS: [(&str, &str, &str); 2] =
    [("amd", "patches/amd-mainline/gdb", GDB), ("debian", "patches/debian/gdb", "sources/debian/gdb")];

#[test]
fn patches_apply_in_name_order_whatever_the_users_git_settings() {
    let f = Fixture::new();
    f.add_tarball();
    f.write("../hooks/post-checkout", "#!/bin/sh\nexit 1\n");
    let settings = format!(
        "[core]\nautocrlf = true\nhooksPath = {}\n[commit]\ngpgsign = true\n[apply]\nwhitespace = error\n\
         [user]\nuseConfigOnly = true\n[color]\nui = always\n",
        f.arg("../hooks")
    );
    f.write("../home/.gitconfig", settings);
    for (channel, folder, dir) in KINDS {
        // As a Windows checkout and a careless editor leave them.
        f.write(&format!("{folder}/1.patch"), format!("\u{feff}{}", PATCH.replace('\n', "\r\n")));
        f.write(&format!("{folder}/2.patch"), SECOND.trim_end()).write(&format!("{folder}/README"), "no patch");
        f.run(&format!("fetch gdb --sources {channel}")).ok().says("2 patches");
        f.run(&format!("fetch gdb --sources {channel}")).ok().says("up to date");
        assert_eq!(f.read(&format!("{dir}/main.c")), "one\nTWO! \nthree\n");
        assert_eq!(f.state(&format!("gdb --sources {channel}")), "patched");

        f.sh(&format!("rm {folder}/2.patch"));
        f.run(&format!("fetch gdb --sources {channel} --offline")).ok();
        assert_eq!(f.read(&format!("{dir}/main.c")), "one\nTWO\nthree\n");
    }
    assert_eq!(f.inside(GDB, "git log -1 --format='%an: %B'"), "Pat Author: Shout\n\nBecause.");
}

#[test]
fn a_patch_that_fails_is_named_with_its_hunk_and_nothing_changes() {
    let f = Fixture::new();
    f.add_tarball();
    for (channel, folder, dir) in KINDS {
        let fetch = format!("fetch gdb --sources {channel}");
        f.write(&format!("{folder}/1.patch"), PATCH).write(&format!("{folder}/2.patch"), SECOND.replace("-TWO", "-2"));
        let fails = || {
            let failure = f.run(&fetch).exits(1).says(&format!("{folder}/2.patch does not apply"));
            failure.says("hunk 1 of main.c does not match: @@ -1,3 +1,3 @@").never_says("--mirror");
        };
        fails();
        assert!(f.is_empty(dir));
        f.run(&format!("{fetch} --no-apply-patches")).ok();
        fails();
        assert_eq!(f.read(&format!("{dir}/main.c")), "one\ntwo\nthree\n");
        f.write(&format!("{folder}/2.patch"), "");
        f.run(&fetch).exits(1).says("2.patch is empty");
    }
}

#[test]
fn patches_never_reach_the_gitlink_and_return_after_git_drops_them() {
    let f = Fixture::new();
    let pin = f.pin(GDB);
    f.write(FIRST, PATCH);
    f.run("fetch gdb").ok();
    f.sh("git add -A");
    assert_eq!(f.pin(GDB), pin);
    f.inside(GDB, &format!("git checkout -q {pin}"));
    f.run("fetch gdb").ok();
    assert_eq!(f.read("tools/gdb/source/main.c"), "one\nTWO\nthree\n");
}

#[test]
fn a_monorepo_patch_may_touch_a_folder_that_is_not_checked_out() {
    let f = Fixture::new();
    f.add_monorepo();
    f.write("patches/monorepo/mono/1.patch", PATCH.replace("/main.c", "/projects/gdb/main.c"));
    f.run("fetch lib --sources monorepo").ok();
    f.run("fetch gdb --sources monorepo").ok();
    assert_eq!(f.read("sources/monorepo/mono/projects/gdb/main.c"), "one\nTWO\nthree\n");
    assert!(f.git.take_bytes() < 50_000);
}

#[test]
fn saved_commits_become_patches_that_follow_the_pin() {
    let f = Fixture::new();
    f.run("patches save gdb").exits(1).says("has not been fetched");
    f.write(FIRST, PATCH);
    f.run("fetch gdb").ok();
    f.sh("git config --global format.noprefix true; git config --global format.coverLetter true");
    f.inside(
        GDB,
        "printf '\\0\\1' > logo; printf 'a\\r\\n' > dos; git add .; git commit -qm 'Add a logo'; touch notes",
    );
    let saved = f.run("patches save gdb").ok().says("untracked notes").stdout;
    assert_eq!(saved, "patches/amd-mainline/gdb/0001-Shout.patch\npatches/amd-mainline/gdb/0002-Add-a-logo.patch\n");
    assert!(!f.exists(FIRST));
    f.sh("rm tools/gdb/source/notes");
    assert_eq!(f.state("gdb"), "patched");

    f.run("pin gdb").ok().says("2 patches");
    assert_eq!(f.inside(GDB, "cat version logo dos main.c"), "3\n\0\u{1}a\r\none\nTWO\nthree");
    f.edit("patches/amd-mainline/gdb/0001-Shout.patch", "+TWO", "+Two");
    f.run("patches save gdb").exits(1).says("would lose changes");
}

#[test]
fn saving_deletes_a_patch_whose_commit_is_gone_only_by_force() {
    let f = Fixture::new();
    f.write(FIRST, PATCH);
    f.run("fetch gdb").ok();
    for script in ["git checkout -q HEAD~", "echo c > added; git add added; git commit -qm Add"] {
        f.inside(GDB, script);
        f.run("patches save gdb").exits(1).says("would delete patches").says("Shout");
        assert_eq!(f.read(FIRST), PATCH);
    }
    f.run("patches save gdb --force").ok();
    f.inside(GDB, "echo d > added; git commit -qa --amend --no-edit");
    f.run("patches save gdb").ok();
    assert_eq!(f.sh("ls patches/amd-mainline/gdb"), "0001-Add.patch");
}

#[test]
fn patches_for_every_channel_lie_in_one_folder_that_no_tag_adds_to() {
    let f = Fixture::new();
    f.add_tarball();
    let patch = "--- a/version\n+++ b/version\n@@ -1 +1 @@\n-1\n+2\n";
    f.write("patches/all/gdb/two.patch", patch);
    f.run("fetch gdb --sources debian").ok().says("1 patch");
    assert_eq!(f.read("sources/debian/gdb/version"), "2\n");
    f.run("host-packages gdb --sources debian --manager apt").ok().says("git\n");
    f.write("patches/debian/gdb/more.patch", patch);
    f.run("fetch gdb --sources debian").exits(1).says("keep them in one of the two");
}
