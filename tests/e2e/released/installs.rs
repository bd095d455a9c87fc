//! Records, stores, downloads, and prefixes with their journal. In all of them `tool` depends on `rocm-base`.

use super::{assert_holds, stored};
use crate::store::web::Web;

#[test]
fn a_store_installs_by_its_records_and_upgrades() {
    let sandbox = stored(&["stores"]);
    sandbox.run("install tool --from ../store-1 --output-dir p").ok().says("install rocm-base");
    assert!(!sandbox.exists("p/share/notes") && !sandbox.exists("p/include"));
    sandbox.run("install --dev --amdgpu-families gfx90a --from ../store-1 --output-dir p").ok();
    assert_holds(&sandbox, "p", 1);
    assert!(sandbox.exists("p/include/base/base.h"));
    sandbox.run("install --from ../store-2 --output-dir p").ok().says("upgrade tool").says("keep    rocm-base");
    assert_holds(&sandbox, "p", 2);
    sandbox.run("verify p").ok();
    assert_eq!(sandbox.run("test --prefix p --json").ok().json()["passed"], 1);
    sandbox.run("install --base-only --from ../store-2 --output-dir base").ok();
    assert!(sandbox.exists("base/lib/libbase.so.1") && !sandbox.exists("base/bin"));
}

#[test]
fn a_store_is_copied_unchanged_and_takes_no_other_content() {
    let sandbox = stored(&["stores"]);
    sandbox.run("copy tool rocm-base notes kernels --from ../store-1 --to ../copy").ok();
    sandbox.sh("for file in ../store-1/*_*; do cmp $file ../copy/${file##*/}; done");
    sandbox.run("copy rocm-base --from ../copy --to ../store-1").ok().says("0 added");
    sandbox.run("copy tool --from ../store-2 --to ../store-1").exits(1).says("tool_");
}

#[test]
fn a_prefix_is_verified_and_repaired() {
    let sandbox = stored(&["stores", "prefix"]);
    sandbox.run("verify ../prefix").ok();
    sandbox.run("owns ../prefix/lib/libbase.so.1").ok().says("rocm-base");
    assert_eq!(sandbox.run("test --prefix ../prefix --json").ok().json()["passed"], 1);
    sandbox.write("../prefix/share/notes/text", "mine").sh("rm ../prefix/lib/libbase.so.1");
    sandbox.run("verify ../prefix").exits(1).says("share/notes/text").says("libbase.so.1");
    sandbox.run("verify ../prefix --repair --from ../store-2").ok();
    assert_holds(&sandbox, "../prefix", 2);
}

#[test]
fn a_prefix_is_rolled_back_without_its_store_and_uninstalled() {
    let sandbox = stored(&["prefix"]);
    for version in [1, 2] {
        sandbox.run("rollback ../prefix").ok();
        assert_holds(&sandbox, "../prefix", version);
        sandbox.run("verify ../prefix").ok();
    }
    sandbox.run("uninstall ../prefix rocm-base").exits(1).says("tool");
    sandbox.write("../prefix/bin/mine", "").run("uninstall ../prefix").ok();
    assert_eq!(sandbox.sh("find ../prefix ! -type d"), "../prefix/bin/mine");
}

#[test]
fn a_killed_upgrade_is_undone_from_its_journal_and_done_again() {
    let sandbox = stored(&["stores", "killed-prefix"]);
    assert_eq!(sandbox.sh("../killed-prefix/bin/tool"), "tool 2");
    sandbox.run("verify ../killed-prefix").ok().says("undid an unfinished change");
    assert_holds(&sandbox, "../killed-prefix", 1);
    sandbox.run("install --from ../store-2 --output-dir ../killed-prefix").ok().says("upgrade tool");
    assert_holds(&sandbox, "../killed-prefix", 2);
}

#[test]
fn downloaded_archives_are_not_downloaded_again() {
    let sandbox = stored(&["stores", "downloads"]);
    sandbox.sh("mv ../store-2 served; truncate -s 0 served/*.tar.zst");
    let server = Web::start(&sandbox, &[]);
    let install = format!("install --from http://127.0.0.1:{}/served --output-dir", server.port);
    sandbox.run(&format!("{install} p")).ok();
    assert_holds(&sandbox, "p", 2);
    sandbox.sh("rm -r ../cache");
    sandbox.run(&format!("{install} q")).exits(1).says("checksum");
}
