//! What a rename makes count is on the disk before it, and the name is after it.

use super::{built, project};
use crate::support::{BINARY, Run, Sandbox};

struct Trace(Vec<String>);

impl Trace {
    fn of(sandbox: &Sandbox, args: &str) -> Trace {
        let calls = "trace=/^(fsync|syncfs|rename(at2?)?|link(at)?|unlink(at)?)$";
        let strace = ["-fy", "-s", "999", "-o", "../trace", "-e", calls, "-e", "status=successful", BINARY];
        sandbox.command("strace").args(strace).args(args.split(' ')).run().ok();
        Trace(sandbox.read("../trace").lines().map(str::to_owned).collect())
    }

    /// The first call from `start` on that holds both texts.
    #[track_caller]
    fn find(&self, start: usize, call: &str, path: &str) -> usize {
        let found = self.0[start..].iter().position(|line| line.contains(call) && line.contains(path));
        start + found.unwrap_or_else(|| panic!("no {call} of {path} from line {start} on:\n{}", self.0.join("\n")))
    }

    /// Gives the positions of the rename to `file`, and of the sync of its folder.
    #[track_caller]
    fn named_durably(&self, file: &str) -> (usize, usize) {
        let renamed = self.find(0, "rename", &format!("{file}\""));
        let from = self.0[renamed].split('"').nth(1).unwrap();
        assert!(self.find(0, "fsync", &format!("<{from}>")) < renamed, "{file}");
        (renamed, self.find(renamed, "fsync", &format!("{}>", file.rsplit_once('/').unwrap().0)))
    }
}

#[test]
fn a_stores_archives_are_on_the_disk_before_their_record() {
    let sandbox = project();
    sandbox.build("--no-pack");
    for (args, store) in [("build", "/artifacts"), ("push --to ../new/store", "/new/store")] {
        let trace = Trace::of(&sandbox, args);
        let record = trace.named_durably(&format!("{store}/top_generic.json")).0;
        for archive in sandbox.sh("cd build/artifacts; ls top_*.tar.*").lines() {
            assert!(trace.named_durably(&format!("{store}/{archive}")).1 < record, "{archive}");
        }
    }
}

#[test]
fn an_install_syncs_its_files_then_its_journal_then_its_renames() {
    let sandbox = built();
    let install = "install --from build/artifacts --output-dir ../p";
    sandbox.run(install).ok();
    sandbox.write("parts/top/text", "new").build("");
    let trace = Trace::of(&sandbox, install);
    let (journal, journal_synced) = trace.named_durably("/p/.rockwright/work/journal");
    for file in ["/share/top>", "/state/installed.json>", "/state/files>", "/work/state>", "/p/.rockwright>"] {
        assert!(trace.find(0, "fsync", file) < journal, "{file}");
    }
    assert!(journal_synced < trace.find(0, "rename", "/p/share/top\""));
    let end = trace.find(0, "unlink", "/work/journal\"");
    let last = trace.0[..end].iter().rposition(|line| line.contains("rename")).unwrap();
    for folder in ["/p/share>", "/p/.rockwright>"] {
        assert!(trace.find(last, "fsync", folder) < end, "{folder}");
    }
    trace.find(end, "fsync", "/.rockwright/work>");

    sandbox.append("parts/top/Makefile.in", "\tcd $(out)/share; seq 1100 | xargs touch\n").build("");
    let trace = Trace::of(&sandbox, install);
    assert!(trace.find(0, "syncfs", "/work") < trace.find(0, "rename", "/work/journal\""));
}
