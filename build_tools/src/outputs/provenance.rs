//! Which sources an artifact was made from, and whether this project still has the same.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;

use crate::engine::{Session, Staged};
use crate::model::plan::{Origin, PlannedBuild};
use crate::model::project::recipe::SourceRef;
use crate::model::record::Provenance;
use crate::sources;

/// By the name of each build that ran.
pub(super) fn of(session: &Session, component: &str, staged: &Staged) -> Result<BTreeMap<String, Provenance>> {
    let mut found = BTreeMap::new();
    for (build, content) in &staged.sources {
        let planned = &session.plan.components[component].builds[build];
        let mut source = Provenance { content: content.to_string(), ..Provenance::default() };
        source.version = planned.recipe.version.as_ref().and_then(|it| it.on(&session.plan.channel.name));
        source.license = planned.recipe.license.clone();
        if let Some(SourceRef::Named { name, .. }) = &planned.recipe.source {
            source.source = Some(name.clone());
        }
        let folder = match &planned.origin {
            Some(Origin::Managed(name)) => {
                let pinned = pinned(session, name)?;
                (source.pin, source.file, source.url) = (pinned.pin, pinned.file, pinned.url);
                (source.patches, source.patch_files) = pinned.applied;
                pinned.folder
            }
            Some(Origin::Folder(folder)) => Some(folder.clone()),
            None => None,
        };
        if let Some(folder) = folder {
            (source.commit, source.dirty) = session.revision(component, build, &folder, *content)?;
            // The project's own commit would change every record, also of what that commit leaves alone.
            let root = &session.project.root;
            let mut own_folders = folder.ancestors().take_while(|dir| dir != root);
            source.commit.take_if(|_| folder.starts_with(root) && !own_folders.any(|dir| dir.join(".git").exists()));
        }
        found.insert(build.clone(), source);
    }
    Ok(found)
}

fn pinned(session: &Session, source: &str) -> Result<sources::Pinned> {
    sources::pinned_with(session.project, &session.plan.channel, source, session.fetch)
}

/// How `builds` differ from what was `recorded`. A source that is not on disk is not fetched for this.
pub(super) fn difference(
    session: &Session,
    component: &str,
    builds: &IndexMap<String, PlannedBuild>,
    recorded: &BTreeMap<String, Provenance>,
) -> Result<Option<String>> {
    for (name, planned) in builds {
        let Some(then) = recorded.get(name) else { continue };
        let folder = match &planned.origin {
            Some(Origin::Managed(source)) => {
                let now = pinned(session, source)?;
                // A commit that was never fetched here may be abbreviated.
                let has_other_pin = !then.pin.is_empty() && !then.pin.starts_with(&now.pin);
                if has_other_pin && !now.copies.contains(&then.pin) {
                    return Ok(Some(format!("{source} at {:.12}, and the pin is now {:.12}", then.pin, now.pin)));
                }
                if !then.pin.is_empty() && now.patches != then.patches {
                    return Ok(Some(format!("{source} with other patches")));
                }
                // Two copies hold different files, so there only an edit counts.
                if has_other_pin && !now.is_edited()? { None } else { now.folder }
            }
            Some(Origin::Folder(folder)) => Some(folder.clone()).filter(|folder| folder.is_dir()),
            None => None,
        };
        if let Some(folder) = folder
            && session.read_source(component, name, &planned.recipe, &folder)?.digest.to_string() != then.content
        {
            return Ok(Some(format!("other files than are now in {}", crate::engine::shown(&folder))));
        }
    }
    Ok(None)
}
