//! The HIP compiler, and which GPU targets it can build for.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::probes::Probes;
use super::{Host, environment};
use crate::plan::Plan;
use crate::process::Cmd;
use crate::report::Report;
use crate::{elf, files};

const KERNEL: &str = "#include <hip/hip_runtime.h>\n__global__ void kernel() {}\n\
                      int main() { hipLaunchKernelGGL(kernel, 1, 1, 0, 0); }\n";

pub struct Hip {
    pub hipcc: PathBuf,
    pub root: PathBuf,
    /// Holds `FindHIP.cmake`.
    pub cmake_dir: PathBuf,
    pub identity: String,
    /// The libraries that a HIP program needs.
    pub sonames: Vec<String>,
}

impl Hip {
    /// The base's own compiler, else the one on the PATH.
    pub fn find(base: Option<&Path>, probes: &Probes) -> Result<Option<Hip>> {
        let mut candidates = base.map(|base| base.join("bin/hipcc")).into_iter().chain([PathBuf::from("hipcc")]);
        let Some(hipcc) = candidates.find_map(|name| which::which(name).ok()) else { return Ok(None) };
        let real = hipcc.canonicalize()?;
        let root = real.ancestors().nth(2).unwrap_or(Path::new("/")).to_owned();
        let mut cmake_dirs = super::rocm::library_dirs(&root).into_iter().map(|dir| dir.join("cmake/hip"));
        let cmake_dir = cmake_dirs.find(|dir| dir.join("FindHIP.cmake").exists()).unwrap_or(root.join("cmake"));
        let identity = format!("{} {}", real.display(), probes.digest(&real)?.short());
        Ok(Some(Hip { hipcc, root, cmake_dir, identity, sonames: Vec::new() }))
    }

    /// Links a kernel for `target`, and gives the compiler's complaint if that fails.
    pub fn obstacle(&mut self, target: &str, probes: &Probes) -> Result<Option<String>> {
        let outcome: Result<Vec<String>, String> = probes.ask(&("hip", &self.identity, target), |watched| {
            let scratch = tempfile::tempdir()?;
            files::write(&scratch.path().join("probe.cpp"), KERNEL)?;
            let command = environment::clean(Cmd::new(&self.hipcc)).dir(scratch.path()).env("HIP_PLATFORM", "amd");
            let command = command.arg(format!("--offload-arch={target}")).args(["probe.cpp", "-o", "probe"]);
            let output = command.timeout(Duration::from_secs(300)).output()?;
            let complaint = output.stderr.lines().find(|line| line.contains("error")).unwrap_or("it failed");
            // Any other failure may be mended without a change to hipcc itself.
            if output.status.success() || complaint.contains(target) {
                watched.push(self.hipcc.clone());
            }
            if !output.status.success() {
                return Ok(Err(complaint.rsplit("error: ").next().unwrap_or(complaint).to_owned()));
            }
            Ok(Ok(elf::read(&scratch.path().join("probe"))?.unwrap_or_default().needed))
        })?;
        Ok(outcome.map(|sonames| self.sonames = sonames).err())
    }
}

impl Host {
    pub(super) fn keep_buildable_families(&mut self, plan: &mut Plan, report: &dyn Report) -> Result<()> {
        let mut skips = Vec::new();
        for (name, component) in plan.components.iter_mut() {
            if !component.builds.values().any(|build| build.recipe.hip) {
                continue;
            }
            let Some(hip) = &mut self.hip else {
                skips.push((name.clone(), "no HIP compiler is found; put hipcc on the PATH".to_owned()));
                continue;
            };
            let mut reasons = Vec::new();
            'families: for family in std::mem::take(&mut component.families) {
                for target in &family.targets {
                    if let Some(complaint) = hip.obstacle(target, &self.probes)? {
                        reasons.push((family.name.clone(), format!("hipcc cannot build for {target} ({complaint})")));
                        continue 'families;
                    }
                }
                component.families.push(family);
            }
            if !reasons.is_empty() && (component.families.is_empty() || component.named) {
                let reasons: Vec<String> = reasons.into_iter().map(|(_, reason)| reason).collect();
                skips.push((name.clone(), reasons.join("; ") + "; choose other targets with --amdgpu-families"));
            } else {
                reasons
                    .iter()
                    .for_each(|(family, reason)| report.note(&format!("skipping {name} for {family}: {reason}")));
            }
        }
        skips.iter().try_for_each(|(name, reason)| plan.skip(name, reason))
    }
}
