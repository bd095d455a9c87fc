//! A developer's work in a source is never lost.

use crate::fetch_fixture::{Fixture, GDB};

const WORK: &str = "echo c > committed; git add committed; git commit -qm 'My commit'
                    echo staged > main.c; git add main.c; echo edit > main.c; echo notes > notes.txt";

#[test]
fn work_is_left_alone_then_stops_a_move_and_force_saves_it() {
    let f = Fixture::new();
    f.run("fetch gdb").ok();
    f.inside(GDB, WORK);
    let look = || f.inside(GDB, "git rev-parse HEAD; git status --porcelain; cat main.c");
    let before = look();
    assert_eq!(f.run("fetch gdb --quiet").ok().stderr, "");
    f.run("fetch gdb --depth 2").ok();
    assert_eq!(f.state("gdb"), "modified");

    let pin = f.advance_gdb();
    f.run("fetch gdb").exits(1).says("changed   main.c").says("untracked notes.txt").says(" My commit").says("--force");
    assert_eq!(look(), before);

    let forced = f.run("fetch gdb --force").ok();
    assert_eq!((f.head(GDB), f.inside(GDB, "ls"), f.state("gdb")), (pin, "main.c\nversion".into(), "at pin".into()));
    f.sh(forced.stderr.lines().find_map(|line| line.strip_prefix("  to get it back: ")).unwrap());
    assert_eq!(f.inside(GDB, "cat committed main.c notes.txt; git show HEAD~:main.c"), "c\nedit\nnotes\nstaged");
}

#[test]
fn a_clean_checkout_follows_the_pin_both_ways_and_keeps_ignored_files() {
    let f = Fixture::new();
    let first = f.pin(GDB);
    f.run("fetch gdb --full-history").ok();
    f.write("tools/gdb/source/.git/info/exclude", "*.o\n").write("tools/gdb/source/main.o", "mine");
    for pin in [f.advance_gdb(), first] {
        f.set_pin(GDB, &pin);
        assert_eq!(f.state("gdb"), "outdated");
        f.run("fetch gdb").ok();
        assert_eq!(f.head(GDB), pin);
    }
    f.upstream("gdb", "echo theirs > main.o; git add -A; git commit -qm Object");
    f.advance_gdb();
    f.run("fetch gdb").exits(1).says("main.o");
    f.run("fetch gdb --force").exits(1);
    assert_eq!(f.read("tools/gdb/source/main.o"), "mine");
}

#[test]
fn a_checkout_that_git_made_is_adopted_with_its_work() {
    let f = Fixture::new();
    f.sh("git config submodule.gdb.url $PWD/../remotes/org/gdb.git; git submodule update -q --init --checkout tools/gdb/source");
    f.inside(GDB, WORK);
    let head = f.head(GDB);
    f.run("fetch gdb --offline").ok();
    assert_eq!((f.head(GDB), f.read("tools/gdb/source/main.c")), (head, "edit\n".to_owned()));
    f.advance_gdb();
    f.run("fetch gdb --offline").exits(1).says("My commit");
}

#[test]
fn commits_that_were_rebased_onto_the_new_pin_stay() {
    let f = Fixture::new();
    f.run("fetch gdb").ok();
    let old = f.pin(GDB);
    f.inside(GDB, "echo c > committed; git add committed; git commit -qm 'My commit'");
    let new = f.advance_gdb();
    f.run("fetch gdb").exits(1).says("patches save");
    f.inside(GDB, &format!("git rebase -q --onto {new} {old}"));
    f.run("fetch gdb").ok();
    assert_eq!(f.inside(GDB, "cat version committed"), "3\nc");
}

#[test]
fn files_that_are_no_checkout_are_only_moved_aside_by_force() {
    let f = Fixture::new();
    f.write("tools/gdb/source/notes.txt", "mine");
    f.run("fetch gdb").exits(1).says("is not a git checkout").says("--source gdb=");
    f.run("fetch gdb --force").ok().says("saved in sources/.saved/gdb-1");
    assert_eq!((f.read("sources/.saved/gdb-1/notes.txt"), f.head(GDB)), ("mine".to_owned(), f.pin(GDB)));
}

#[test]
fn build_fetches_what_is_missing_and_then_builds_edits_without_a_word() {
    let f = Fixture::new();
    let script = "printf 'cmake_minimum_required(VERSION 3.10)\\nproject(gdb NONE)\\ninstall(FILES main.c DESTINATION share)\\n' \
                  > CMakeLists.txt; git add -A; git commit -qm Build";
    f.upstream("gdb", script);
    f.advance_gdb();
    f.run("build gdb").ok().says("fetching");
    f.inside(GDB, WORK);
    f.run("build gdb").ok().never_says("fetch");
    assert_eq!(f.read("build/dist/rocm/share/main.c"), "edit\n");
    assert_eq!(f.git.take_requests(), ["org/gdb.git"]);
}

#[test]
fn edits_that_are_hidden_from_git_status_are_listed_and_saved() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let f = Fixture::new();
        f.run("fetch gdb").ok();
        f.inside(GDB, &format!("git update-index {flag} main.c"));
        assert_eq!(f.state("gdb"), "at pin");
        f.inside(GDB, "echo mine > main.c");
        f.advance_gdb();
        f.run("fetch gdb").exits(1).says("changed   main.c");
        let forced = f.run("fetch gdb --force").ok();
        assert_eq!(f.read("tools/gdb/source/main.c"), "one\ntwo\nthree\n");
        f.sh(forced.stderr.lines().find_map(|line| line.strip_prefix("  to get it back: ")).unwrap());
        assert_eq!(f.read("tools/gdb/source/main.c"), "mine\n");
    }
}

#[test]
fn a_commit_that_was_the_pin_for_a_while_stays_on_a_branch() {
    let f = Fixture::new();
    f.run("fetch gdb").ok();
    f.inside(GDB, "echo mine > main.c; git commit -qam 'My commit'");
    f.set_pin(GDB, &f.head(GDB));
    f.run("fetch gdb").ok().says("push it");
    f.advance_gdb();
    f.run("fetch gdb").ok().never_says("push it");
    assert_eq!(f.inside(GDB, "git log -1 --branches --format=%s"), "My commit");
}

#[test]
fn a_failed_move_does_not_claim_later_deletions_and_empty_files() {
    let f = Fixture::new();
    f.run("fetch gdb").ok();
    f.inside(GDB, "mkdir -p .git/info; echo '*.o' > .git/info/exclude; echo mine > main.o");
    f.upstream("gdb", "echo theirs > main.o; git add -A; git commit -qm Object");
    f.advance_gdb();
    f.run("fetch gdb").exits(1).says("main.o");
    f.inside(GDB, "rm main.o main.c; touch __init__.py");
    f.run("fetch gdb").exits(1).says("changed   main.c").says("untracked __init__.py");
}

#[test]
fn work_in_a_nested_submodule_stops_its_parent_and_a_dropped_one_is_set_aside() {
    let f = Fixture::new();
    f.upstream(
        "gdb",
        "git config -f .gitmodules submodule.in.path inner; git config -f .gitmodules submodule.in.url ../lib.git
         link() { git update-index --add --cacheinfo 160000,$(git -C ../lib.git rev-parse $1),inner; git commit -qm $2; git tag $2; }
         git add .gitmodules; link main~ nested; link main moved
         git rm -q --cached inner; git rm -q .gitmodules; git commit -qm Drop; git tag dropped
         mkdir inner; echo copy > inner/main.c; git add inner; git commit -qm Copy; git tag copied",
    );
    f.run("pin gdb nested").ok();
    f.write("tools/gdb/source/inner/main.c", "mine");
    let head = f.head(GDB);
    for tag in ["moved", "dropped", "copied"] {
        f.run(&format!("pin gdb {tag}")).exits(1).says("gdb/inner").says("changed   main.c");
        assert_eq!(f.head(GDB), head);
    }
    f.run("pin gdb copied --force").ok().says("saved in sources/.saved/gdb-inner-1");
    assert_eq!(f.sh("cat tools/gdb/source/inner/main.c sources/.saved/gdb-inner-1/main.c"), "copy\nmine");
    f.run("pin gdb nested").ok();
    f.run("pin gdb dropped").ok();
    assert_eq!(f.state("gdb"), "at pin");
}

#[test]
fn a_bisection_stops_a_move_although_the_tree_is_clean() {
    let f = Fixture::new();
    f.run("fetch gdb --full-history").ok();
    f.inside(GDB, "git bisect start");
    let pin = f.advance_gdb();
    f.run("fetch gdb").exits(1).says("in the middle of a bisection");
    f.inside(GDB, "git bisect reset");
    f.run("fetch gdb").ok();
    assert_eq!(f.head(GDB), pin);
}
