//! The HIP compiler, and which GPU targets it can build for.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::probes::Probes;
use super::{Host, environment};
use crate::base::libraries::library_dirs;
use crate::base::process::{Cmd, shell_line};
use crate::base::report::Report;
use crate::base::{elf, files, os};
use crate::model::plan::Plan;

const KERNEL: &str = "#include <hip/hip_runtime.h>\n__global__ void kernel() {}\n\
                      int main() { hipLaunchKernelGGL(kernel, 1, 1, 0, 0); }\n";

/// The options by which hipcc tells clang where HIP is.
const PLACES: [&str; 5] =
    ["--rocm-path=", "--hip-path=", "--hip-version=", "--hip-device-lib-path=", "--rocm-device-lib-path="];

pub(crate) const REMEDY: &str = "put hipcc or amdclang++ on the PATH";

pub struct Hip {
    /// `hipcc`, or `amdclang++` where there is none.
    pub hipcc: PathBuf,
    pub root: PathBuf,
    /// Holds `FindHIP.cmake`.
    pub cmake_dir: PathBuf,
    pub identity: String,
    /// The libraries that a HIP program needs.
    pub sonames: Vec<String>,
    /// `None` if the compiler does not say what it runs.
    pub(crate) clang: Option<Clang>,
}

/// What does the compiler's work.
#[derive(Serialize, Deserialize)]
pub(crate) struct Clang {
    pub driver: PathBuf,
    /// Without these, the driver may not find HIP.
    pub options: Vec<String>,
    /// The program in LLVM's own `bin` folder.
    pub binary: PathBuf,
}

/// The compiler in `base`, else on the PATH. hipcc comes first, since `FindHIP.cmake` works with no other.
pub(crate) fn program(base: Option<&Path>) -> Option<PathBuf> {
    let in_base = ["bin/hipcc", "bin/amdclang++", "lib/llvm/bin/amdclang++", "llvm/bin/amdclang++"];
    let in_base = base.into_iter().flat_map(|base| in_base.map(|name| base.join(name)));
    in_base.chain(["hipcc", "amdclang++"].map(PathBuf::from)).find_map(|name| which::which(name).ok())
}

fn is_hipcc(program: &Path) -> bool {
    program.file_stem().is_some_and(|name| name == "hipcc")
}

/// The options that make `program` compile the `.cpp` files after them for `targets`.
pub(crate) fn options(program: &Path, targets: &[impl AsRef<str>]) -> Vec<String> {
    let language = if is_hipcc(program) { &[][..] } else { &["--hip-link", "-x", "hip"] };
    let targets = targets.iter().map(|target| format!("--offload-arch={}", target.as_ref()));
    language.iter().map(|word| word.to_string()).chain(targets).collect()
}

/// A command that builds the program `probe` in `dir`.
fn probe(program: &Path, target: &str, dir: &Path) -> Result<Cmd<'static>> {
    files::write(&dir.join("probe.cpp"), KERNEL)?;
    let command = environment::clean(Cmd::new(program)).dir(dir).env("HIP_PLATFORM", "amd");
    Ok(command.args(options(program, &[target])).args(["probe.cpp", "-o", "probe"]).timeout(Duration::from_secs(300)))
}

impl Clang {
    /// Reads the commands that `program` would run.
    fn behind(program: &Path, probes: &Probes) -> Result<Option<Clang>> {
        probes.ask(&("hip's clang", program), |watched| {
            let scratch = tempfile::tempdir()?;
            // Any target keeps hipcc from asking this machine's GPU.
            let output = probe(program, "gfx90a", scratch.path())?.arg("-###").env("HIPCC_VERBOSE", "1").output()?;
            let clang = Clang::parse(program, &format!("{}\n{}", output.stdout, output.stderr));
            if let Some(clang) = &clang {
                watched.extend([program, &clang.driver, &clang.binary].map(Path::to_owned));
            }
            Ok(clang)
        })
    }

    fn parse(program: &Path, said: &str) -> Option<Clang> {
        let commands = || said.lines().filter_map(shlex::split);
        let binary = commands().find(|words| words.get(1).is_some_and(|word| word == "-cc1"))?.remove(0).into();
        if !is_hipcc(program) {
            return Some(Clang { driver: program.to_owned(), options: Vec::new(), binary });
        }
        let words = commands().find(|words| words.first().is_some_and(|word| word == "hipcc-cmd:"))?;
        let options = words.iter().filter(|word| PLACES.iter().any(|place| word.starts_with(place)));
        Some(Clang { driver: words.get(1)?.into(), options: options.cloned().collect(), binary })
    }
}

/// A file of the CMake packages in `root`.
pub(crate) fn cmake_file(root: &Path, name: &str) -> Option<PathBuf> {
    library_dirs(root).into_iter().map(|dir| dir.join("cmake").join(name)).find(|file| file.exists())
}

/// Writes a script that runs `words` with its own arguments after them.
pub(crate) fn write_wrapper(script: &Path, words: impl IntoIterator<Item = String>) -> Result<()> {
    files::write(script, format!("#!/bin/sh\nexec {} \"$@\"\n", shell_line(words)))?;
    Ok(os::set_executable(script, true)?)
}

impl Hip {
    /// The base's own compiler, else the one on the PATH.
    pub fn find(base: Option<&Path>, probes: &Probes) -> Result<Option<Hip>> {
        let Some(hipcc) = program(base) else { return Ok(None) };
        let real = hipcc.canonicalize()?;
        // amdclang++ really lies in lib/llvm/bin.
        let root = real.ancestors().find(|dir| dir.join("include/hip/hip_runtime.h").exists());
        let root = root.or(real.ancestors().nth(2)).unwrap_or(Path::new("/")).to_owned();
        let cmake_dir = cmake_file(&root, "hip/FindHIP.cmake").and_then(|file| Some(file.parent()?.to_owned()));
        let cmake_dir = cmake_dir.unwrap_or(root.join("cmake"));
        let clang = Clang::behind(&hipcc, probes)?;
        let mut identity = format!("{} {}", real.display(), probes.digest(&real)?.short());
        if let Some(clang) = &clang {
            identity += &format!(" {}", probes.digest(&clang.binary)?.short());
        }
        Ok(Some(Hip { hipcc, root, cmake_dir, identity, sonames: Vec::new(), clang }))
    }

    pub(crate) fn name(&self) -> &'static str {
        if is_hipcc(&self.hipcc) { "hipcc" } else { "amdclang++" }
    }

    /// Links a kernel for `target`, and gives the compiler's complaint if that fails.
    pub fn obstacle(&mut self, target: &str, probes: &Probes) -> Result<Option<String>> {
        let outcome: Result<Vec<String>, String> = probes.ask(&("hip", &self.identity, target), |watched| {
            let scratch = tempfile::tempdir()?;
            let output = probe(&self.hipcc, target, scratch.path())?.output()?;
            let complaint = output.stderr.lines().find(|line| line.contains("error")).unwrap_or("it failed");
            // Any other failure may be mended without a change to the compiler itself.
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
                skips.push((name.clone(), format!("no HIP compiler is found; {REMEDY}")));
                continue;
            };
            let mut reasons = Vec::new();
            'families: for family in std::mem::take(&mut component.families) {
                for target in &family.targets {
                    if let Some(complaint) = hip.obstacle(target, &self.probes)? {
                        let reason = format!("{} cannot build for {target} ({complaint})", hip.name());
                        reasons.push((family.name.clone(), reason));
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
