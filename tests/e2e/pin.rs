//! Moving pins.

use crate::fetch_fixture::{Fixture, GDB, PATCH};

#[test]
fn a_pin_moves_to_the_branch_a_tag_or_a_commit_in_all_three_places() {
    let f = Fixture::new();
    f.upstream("gdb", "git tag -am One v1 main~2");
    let [first, second, third] =
        ["main~2", "main~", "main"].map(|name| f.upstream("gdb", &format!("git rev-parse {name}")));
    // The file's own spelling survives.
    let original = format!("\u{feff}{}", f.read("features/sources.toml").replace('\n', "\r\n"));
    f.write("features/sources.toml", &original);
    for (revision, commit) in [("", &third), ("v1", &first), (&second, &second), (&third[..9], &third)] {
        f.run(&format!("pin gdb {revision}")).ok().says(&format!("-> {commit}"));
        assert_eq!([&f.pin(GDB), &f.head(GDB)], [commit, commit]);
        assert_eq!(f.read("features/sources.toml"), original.replace(&second, commit));
    }
    f.run("pin gdb main").ok().says("already pinned");
}

#[test]
fn a_pin_stays_when_the_move_fails() {
    let f = Fixture::new();
    f.add_tarball();
    f.write("patches/amd-mainline/gdb/1.patch", PATCH);
    f.run("fetch gdb").ok();
    f.upstream("gdb", "echo other > main.c; git commit -qam Rewrite");
    let look = || (f.pin(GDB), f.head(GDB), f.read("features/sources.toml"));
    let before = look();
    f.run("pin gdb").exits(1).says("the pin of gdb stays as it was").says("1.patch does not apply");
    f.run("pin gdb nowhere").exits(1).says("has no branch or tag `nowhere`");
    f.run("pin gdb --offline").exits(1).says("drop --offline");
    f.run("pin gbd").exits(2).says("unknown source `gbd`");
    f.run("pin gdb --sources debian").exits(1).says("is a tarball");
    f.write("tools/gdb/source/notes", "mine");
    f.run("pin gdb --no-apply-patches").exits(1).says("untracked notes");
    assert_eq!(look(), before);
}

#[test]
fn a_monorepo_is_pinned_by_its_own_name() {
    let f = Fixture::new();
    let old = f.add_monorepo();
    let new = f.upstream("mono", "git rev-parse main");
    assert_eq!(f.run("pin mono --sources monorepo").ok().stdout, format!("mono: {old} -> {new}\n"));
    f.run("fetch --sources monorepo").ok().says("up to date");
}
