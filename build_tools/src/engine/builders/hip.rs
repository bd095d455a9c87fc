//! What a build with `hip = true` is told about the HIP compiler.

use anyhow::Result;

use super::werror;
use crate::base::{files, os};
use crate::engine::build_env::{BuildEnv, text};
use crate::engine::unit::Job;
use crate::host::hip::Hip;
use crate::host::{hip, rocm};

/// HIP's libraries run with their own HSA runtime, which may be newer than the one that the linker sees.
const OWN_RUNTIME: &str = "-Wl,--allow-shlib-undefined";

fn compiler<'a>(job: &Job<'a>) -> Option<&'a Hip> {
    job.session.host.hip.as_ref().filter(|_| job.recipe.hip)
}

pub fn placeholders(job: &Job) -> Vec<(&'static str, Option<String>)> {
    let hip = compiler(job);
    vec![
        ("hipcc", hip.map(|hip| text(&hip.hipcc))),
        ("hip_root", hip.map(|hip| text(&hip.root))),
        ("hip_cmake_dir", hip.map(|hip| text(&hip.cmake_dir))),
    ]
}

pub fn variables(job: &Job, compile_flags: &str, link_flags: &str) -> Vec<(&'static str, String)> {
    let Some(hip) = compiler(job) else { return Vec::new() };
    // CMake loads HIP's packages before it knows the name of a distribution's library folder.
    let packages = rocm::library_dirs(&hip.root).map(|dir| text(&dir.join("cmake"))).join(":");
    let mut variables = vec![
        ("HIPFLAGS", compile_flags.to_owned()),
        // FindHIP.cmake calls hipcc without the usual flags.
        ("HIPCC_COMPILE_FLAGS_APPEND", compile_flags.to_owned()),
        ("HIPCC_LINK_FLAGS_APPEND", format!("{link_flags} {OWN_RUNTIME}")),
        // Unlike the setting of this name, it comes after the dependencies and reaches CMake's trial builds.
        ("CMAKE_PREFIX_PATH", format!("{}:{packages}", text(&hip.root))),
    ];
    // FindHIP.cmake would link with a clang in /opt/rocm.
    variables.extend(hip.clang.as_ref().and_then(|clang| Some(("HIP_CLANG_PATH", text(clang.driver.parent()?)))));
    variables
}

/// Sets up CMake's HIP language, which refuses hipcc, through a small folder laid out as CMake expects ROCm to be.
pub fn cmake_settings(env: &BuildEnv) -> Result<Vec<String>> {
    let Some(Hip { root, clang: Some(clang), .. }) = compiler(env.unit.job) else { return Ok(Vec::new()) };
    let dir = env.unit.dir.join("hip");
    files::reset_dir(&dir)?;
    // A script, because a project's own commands call CMAKE_HIP_COMPILER without any flags.
    let script = dir.join("bin/clang++");
    hip::write_wrapper(&script, [text(&clang.driver)].into_iter().chain(clang.options.iter().cloned()))?;
    // HIP's package looks for clang's runtime library beside the compiler.
    files::create_dir(&dir.join("lib"))?;
    os::symlink(&clang.binary.with_file_name("../lib/clang"), &dir.join("lib/clang"))?;
    let mut settings = vec![
        format!("CMAKE_HIP_COMPILER={}", text(&script)),
        "CMAKE_HIP_PLATFORM=amd".to_owned(),
        format!("CMAKE_EXE_LINKER_FLAGS={} {OWN_RUNTIME}", env.get("LDFLAGS")),
    ];
    settings.extend(werror::launcher(env.unit.job).map(|path| format!("CMAKE_HIP_COMPILER_LAUNCHER={path}")));
    // CMake 3.25 looks for this package only in `lib`, where distributions do not put it.
    let name = "hip-lang/hip-lang-config.cmake";
    if let Some(package) = hip::cmake_file(root, name) {
        // A distribution's package also names /usr/include, which as `-isystem` would hide math.h from libstdc++.
        let implicit = "list(APPEND CMAKE_HIP_IMPLICIT_INCLUDE_DIRECTORIES /usr/include)";
        files::write(&dir.join("lib/cmake").join(name), format!("include([[{}]])\n{implicit}\n", text(&package)))?;
        settings.push(format!("CMAKE_HIP_COMPILER_ROCM_ROOT={}", text(&dir)));
    }
    // Otherwise CMake asks this machine's GPU.
    settings.extend(env.unit.family.map(|family| format!("CMAKE_HIP_ARCHITECTURES={}", family.targets.join(";"))));
    Ok(settings)
}
