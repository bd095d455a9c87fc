//! Decides whether a tool may write to a path.

use std::path::Path;
use std::sync::atomic::Ordering;

use super::zones::{Zone, is_in};
use super::{Observer, Seen};
use crate::base::os;
use crate::base::process::trace::{Answer, Process, Use};
use crate::engine::layout;

impl Observer<'_> {
    pub(super) fn write(&self, seen: &mut Seen, process: &Process, what: Use, path: &Path) -> Answer {
        let follows = matches!(what, Use::Overwrite | Use::Change);
        let (path, zone) = self.place(seen, path, follows);
        let id = || os::file_id(&path.symlink_metadata().ok()?);
        // A link may come or go with its folder, or as a second name.
        let moves_links = || path.symlink_metadata().is_ok_and(|it| !it.is_file());
        if what == Use::CreateLink
            || (matches!(what, Use::Remove | Use::Move | Use::Replace | Use::Hardlink) && moves_links())
        {
            (seen.places, seen.folders) = Default::default();
        }
        if what == Use::Hardlink {
            seen.linked.extend(
                id().filter(|_| matches!(zone, Zone::Host | Zone::Given)).map(|id| (id, layout::resolve(&path))),
            );
            return Answer::Allow;
        }
        if let Some(original) =
            (follows && !seen.linked.is_empty()).then(id).flatten().and_then(|id| seen.linked.get(&id))
        {
            seen.refused.insert(original.clone());
            return Answer::ReadOnly;
        }
        let is_in_vain = || match path.symlink_metadata() {
            Ok(_) => matches!(what, Use::Create | Use::CreateLink),
            Err(_) => matches!(what, Use::Remove | Use::Move),
        };
        if zone == Zone::Own {
            if is_in(&path, &self.view) && !is_in_vain() {
                seen.has_written_view = true;
                self.job.source.iter().for_each(|source| source.is_view_written.store(true, Ordering::Relaxed));
            }
            return Answer::Allow;
        }
        if is_in_vain() || (self.is_launcher(process) && !is_in(&path, &self.view)) {
            return Answer::Allow;
        }
        let real = match (follows, path.parent().zip(path.file_name())) {
            (false, Some((folder, name))) => layout::resolve(folder).join(name),
            _ => layout::resolve(&path),
        };
        match self.zones.zone(&real) {
            Zone::Own => {}
            Zone::Scratch if what == Use::Change && path.symlink_metadata().is_err() => seen.outside.begins(&path),
            Zone::Scratch => {
                // A folder that was there keeps what it held, and so does a link to one, unless it is replaced.
                let is_folder = path.is_dir() && !(what == Use::Replace && path.is_symlink());
                if what == Use::Move && is_folder && !path.is_symlink() {
                    seen.outside.moves_folder(&path);
                }
                seen.outside.writes(&path, !matches!(what, Use::Change | Use::ChangeLink) && !is_folder)
            }
            _ if path.iter().any(|part| part == "__pycache__") => return Answer::ReadOnly,
            _ => {
                seen.refused.insert(real);
                return Answer::ReadOnly;
            }
        }
        Answer::Allow
    }
}
