//! Gives fetched checkouts their remote's branches and tags, which a fetch of the pin leaves out.

use anyhow::{Result, ensure};

use super::git::link::TAG_CLASH;
use super::git::transfer::{self, Route};
use super::locate::{self, Upstream};
use super::session::Session;
use super::{FULL_HISTORY, FetchOptions, Git, folder};
use crate::base::names;
use crate::base::report::Report;
use crate::model::plan::Plan;
use crate::model::project::Project;

/// A tag of the developer's is not replaced.
const REFS: [&str; 2] = ["+refs/heads/*:refs/remotes/origin/*", "refs/tags/*:refs/tags/*"];

pub fn fetch(project: &Project, plan: &Plan, options: &FetchOptions, report: &dyn Report) -> Result<()> {
    let session = Session { project, channel: &plan.channel, options, report };
    let trees = locate::locate(&session, &plan.sources())?.trees;
    session.for_each(&Vec::from_iter(&trees), |tree| {
        let Upstream::Git(pin) = &tree.upstream else {
            report.note(&format!("{} is a tarball{}, so it has no branches", tree.name, plan.channel.mention()));
            return Ok(());
        };
        let (_workspace, git) = (folder::Workspace::acquire(&session, tree)?, Git::at(&tree.dir));
        report.step(&tree.name, "fetching branches and tags");
        // A mirror may lag behind.
        let route = match options.offline {
            true => Route::choose(&session, &tree.name, &git, &pin.url, pin, FULL_HISTORY)?,
            false => Route::direct(&session, &tree.name, &git, pin),
        };
        if let Err(error) = route.fetch(FULL_HISTORY, None, &REFS) {
            let said = format!("{error:#}");
            let clashes = Vec::from_iter(said.lines().filter(|line| line.contains(TAG_CLASH)));
            ensure!(!clashes.is_empty(), transfer::explain(&session, pin, error));
            let tags = clashes.iter().filter_map(|line| line.split_once("-> ")?.1.split(' ').next());
            report.warn(&format!(
                "{}: these tags of yours differ from the remote's, and stay:{}",
                tree.name,
                names::bullet_list(tags)
            ));
        }
        report.done(&tree.name, "has its branches and tags");
        Ok(())
    })
}
