//! What a build with `hip = true` is told about the HIP compiler.

use super::shell::text;
use super::unit::Job;

pub fn placeholders(job: &Job) -> Vec<(&'static str, Option<String>)> {
    let hip = job.session.host.hip.as_ref().filter(|_| job.recipe.hip);
    vec![
        ("hipcc", hip.map(|hip| text(&hip.hipcc))),
        ("hip_root", hip.map(|hip| text(&hip.root))),
        ("hip_cmake_dir", hip.map(|hip| text(&hip.cmake_dir))),
    ]
}

pub fn variables(job: &Job, compile_flags: &str, link_flags: &str) -> Vec<(&'static str, String)> {
    if !job.recipe.hip {
        return Vec::new();
    }
    // FindHIP.cmake calls hipcc without the usual flags.
    vec![("HIPCC_COMPILE_FLAGS_APPEND", compile_flags.to_owned()), ("HIPCC_LINK_FLAGS_APPEND", link_flags.to_owned())]
}
