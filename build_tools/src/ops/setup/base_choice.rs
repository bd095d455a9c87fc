//! Which ROCm base a command takes, from its flags and from what the machine or a store has.

use anyhow::{Result, ensure};

use super::Setup;
use crate::base::names;
use crate::base::report::Silent;
use crate::host::rocm;
use crate::host::rocm::Search;
use crate::model::plan::{BaseChoice, Wish, base};
use crate::storage::store::Store;

/// `None` leaves it to the host: an installed base, or else conda-forge's.
/// `store` is where dependencies come from. `prefers_source` passes over a conda base that an earlier run made.
pub fn choose(setup: &Setup, store: Option<&Store>, prefers_source: bool) -> Result<Option<BaseChoice>> {
    let Setup { project, selection, host, .. } = setup;
    if let Some(asked) = setup.rocm_base {
        let problem = format!(
            "--rocm-base {} and --rocm-path name two bases; drop one of the two, which may be a setting (see `settings`)",
            asked.name()
        );
        ensure!(asked == BaseChoice::Installed || host.rocm_path.is_none(), names::usage(problem));
        return Ok(Some(asked));
    }
    let topology = &project.topology;
    let Some((imported, artifact)) = base::replaceable(topology).find(|(_, it)| it.supports(selection.platform)) else {
        return Ok(None);
    };
    selection.check_names(topology)?;
    let (wish, parts) = (selection.wish(topology, imported)?, &artifact.from_source);
    if matches!(wish, Wish::Named | Wish::Refused(_)) || host.rocm_path.is_some() {
        return Ok(None);
    }
    if setup.sealed || parts.iter().any(|part| matches!(selection.wish(topology, part), Ok(Wish::Named))) {
        return Ok(Some(BaseChoice::Source));
    }
    let mut from_source = None;
    if let Some(store) = store.filter(|_| wish == Wish::Indifferent) {
        // Whatever is wrong with the store is told when its artifacts are taken.
        let keys = store.list().unwrap_or_default();
        let holds = |name: &String| keys.iter().any(|key| key.starts_with(&format!("{name}_")));
        from_source = Some(parts.iter().any(holds)).filter(|has_parts| *has_parts != holds(imported));
    }
    if from_source.is_none() && rocm::path_variable().is_none() {
        let channel = project.channels.get(selection.channel.as_deref())?;
        let only = prefers_source.then_some(BaseChoice::Installed);
        from_source = Some(Search::installed(project, &channel)?.only(only).choose(None, &Silent)?.is_err());
    }
    Ok((from_source == Some(true)).then_some(BaseChoice::Source))
}
