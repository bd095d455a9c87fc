//! Moves debug information into `.build-id/`, where the `dbg` component and rocgdb look for it.

use anyhow::Result;

use crate::base::tree::Folder;
use crate::base::{elf, files};
use crate::engine::build_env::BuildEnv;

pub fn split(env: &BuildEnv, step: &str, folder: Folder) -> Result<Folder> {
    let objcopy = Some(env.get("OBJCOPY")).filter(|name| !name.is_empty()).unwrap_or("objcopy".to_owned());
    let distinct =
        folder.snapshot.files().filter(|(name, file)| file.first_name.as_ref().is_none_or(|first| first == *name));
    for (name, _) in distinct {
        let path = folder.path(name);
        let Some(id) = elf::debug_build_id(&path)? else { continue };
        let debug_file = folder.path(&format!(".build-id/{}/{}.debug", &id[..2], &id[2..]));
        files::create_parent(&debug_file)?;
        env.run(step, env.command(&objcopy).arg("--only-keep-debug").arg(&path).arg(&debug_file))?;
        crate::base::os::set_executable(&debug_file, false)?;
        let stripped = files::temp_beside(&path)?.into_temp_path();
        env.run(step, env.command(&objcopy).arg("--strip-debug").arg(&path).arg(&stripped))?;
        // Writing through the old name keeps its hardlinks.
        std::fs::write(&path, files::read(&stripped)?)?;
    }
    folder.rescan()
}
