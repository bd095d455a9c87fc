//! A quicker linker for a developer's own builds, in which GNU ld takes most of the time after an edit.

use anyhow::Result;

use crate::engine::unit::Job;

const QUICKEST_FIRST: [&str; 3] = ["mold", "lld", "gold"];

/// The flag that chooses it. What is shared is always linked as the compiler would.
pub fn quickest(job: &Job) -> Result<Option<String>> {
    let (host, variables) = (job.session.host, &job.flags.variables);
    let flags = variables.values().flat_map(|value| value.split_whitespace());
    let others = host.cxx.iter().chain([&host.c]).flat_map(|it| &it.args).chain(&job.flags.args);
    let flags = Vec::from_iter(flags.chain(others.map(String::as_str)));
    let is_chosen =
        flags.iter().any(|flag| ["-fuse-ld", "--ld-path", "LINKER_TYPE"].iter().any(|it| flag.contains(it)));
    let has_own_compiler = ["CC", "CXX"].iter().any(|name| job.recipe.env.contains_key(*name));
    if !job.recipe.any_linker || !job.is_personal() || is_chosen || has_own_compiler || !cfg!(target_os = "linux") {
        return Ok(None);
    }
    // Not every linker takes every compiler's intermediate code, or its sanitizers.
    let demands =
        Vec::from_iter(flags.into_iter().filter(|it| it.starts_with("-flto") || it.starts_with("-fsanitize=")));
    for name in QUICKEST_FIRST {
        let (Ok(program), flag) = (which::which(format!("ld.{name}")), format!("-fuse-ld={name}")) else { continue };
        let args = [&demands[..], &[&flag]].concat();
        let works = host.probes.ask(&("linker", &host.c.identity, &program, &args), |watched| {
            watched.push(program.clone());
            Ok(host.c.link(tempfile::tempdir()?.path(), "int main(void) { return 0; }\n", &args)?.is_ok())
        })?;
        if works {
            return Ok(Some(flag));
        }
    }
    Ok(None)
}
