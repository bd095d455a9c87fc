//! What this machine can do for a test.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::Options;
use super::subject::Subject;
use crate::base::process::{self, Pending};
use crate::host::compiler::Compiler;
use crate::host::hip;
use crate::host::probes::Probes;
use crate::model::project::families::Family;
use crate::ops::machine::{Lack, Machine};

const PROBE_TIME: Duration = Duration::from_secs(30);
pub(super) const HIPCC: &str = "hipcc";

pub(super) struct Abilities {
    gpus: Result<Vec<String>, Lack>,
    tracing: Option<Lack>,
    /// Each compiler's command; empty if there is none, or no test uses it.
    pub cc: Vec<String>,
    pub cxx: Vec<String>,
}

impl Abilities {
    pub fn survey(subjects: &[&Subject], options: &Options) -> Result<Abilities> {
        let gpus = Pending::start(|| Ok(Machine::this().gpus()));
        let tracing = Pending::start(|| Ok(Machine::this().tracing()));
        let limit = options.timeout.map_or(PROBE_TIME, |limit| limit.min(PROBE_TIME));
        let stuck = |error: anyhow::Error| Err(Lack::new("gpu", error.to_string(), "see what `dmesg` says"));
        let gpus = gpus.finish("the GPU driver", limit).unwrap_or_else(stuck);
        let tracing = tracing.finish("the kernel", limit)?.filter(|lack| !lack.is_ordinary);
        let compiler = |cxx, placeholder, chosen: &Option<String>| -> Result<Vec<String>> {
            let is_used = subjects.iter().map(|subject| &subject.tests).any(|tests| {
                let by_suite = options.suite && tests.suite.as_ref().is_some_and(|suite| suite.uses(placeholder));
                by_suite || tests.smoke.iter().any(|smoke| smoke.uses(placeholder))
            });
            let found = if is_used { Compiler::find(cxx, chosen.as_deref(), &Probes::open()?)? } else { None };
            Ok(found.map(|it| [vec![it.program.display().to_string()], it.args].concat()).unwrap_or_default())
        };
        let (cc, cxx) = (compiler(false, "@cc@", &options.cc)?, compiler(true, "@cxx@", &options.cxx)?);
        process::check_interrupt()?;
        Ok(Abilities { gpus, tracing, cc, cxx })
    }

    /// `uses` tells whether the test holds a placeholder, since that of a compiler implies the need for it.
    pub fn check(&self, needs: &[String], uses: impl Fn(&str) -> bool) -> Result<(), Lack> {
        for need in needs {
            match need.as_str() {
                "gpu" => self.check_gpu(&[])?,
                "ptrace" => self.tracing.clone().map_or(Ok(()), Err)?,
                _ if which::which(need).is_ok() => {}
                _ => return Err(Lack::new(need, format!("{need} is not on the PATH"), "install it")),
            }
        }
        for (need, flag, language, command) in [("cc", "cc", "C", &self.cc), ("c++", "cxx", "C++", &self.cxx)] {
            if uses(&format!("@{flag}@")) && command.is_empty() {
                let remedy = format!("install one, or name it with --{flag}");
                return Err(Lack::new(need, format!("no {language} compiler is found"), remedy));
            }
        }
        Ok(())
    }

    /// What a smoke test runs as `hipcc` where the PATH has none: another HIP compiler, set for this machine's GPUs.
    pub fn hipcc_substitute(&self, tree: &Path) -> Option<Vec<String>> {
        let program = hip::program(Some(tree)).filter(|_| which::which(HIPCC).is_err())?;
        let options = hip::options(&program, self.gpus.as_deref().unwrap_or_default());
        Some([vec![program.display().to_string()], options].concat())
    }

    /// Another family's test is no lack, as long as one of them is for this machine.
    pub fn check_families(&self, families: &[Family]) -> Result<(), Lack> {
        let targets: Vec<String> = families.iter().flat_map(|family| family.targets.clone()).collect();
        self.check_gpu(&targets).map_err(|lack| Lack { need: "gpu".to_owned(), ..lack })
    }

    /// With no `targets`, any GPU will do. A target may carry features, as in `gfx90a:xnack-`.
    pub fn check_gpu(&self, targets: &[String]) -> Result<(), Lack> {
        let present = self.gpus.as_ref().map_err(Lack::clone)?;
        let is_present = |target: &String| present.iter().any(|gpu| target.split(':').next() == Some(gpu));
        if targets.is_empty() || targets.iter().any(is_present) {
            return Ok(());
        }
        Err(Lack::new("family", format!("it is built for another GPU than {}", present.join(", ")), "add its family"))
    }
}
