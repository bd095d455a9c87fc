//! The options that decide a plan: the selection, and the ROCm base.

use std::path::PathBuf;

use anyhow::Result;
use build_tools::ops::{self, BaseChoice, Plan, Project, Setup};
use clap::Args;

use crate::global::Global;
use crate::select::Select;

#[derive(Args, Default, PartialEq)]
pub struct PlanFlags {
    #[command(flatten)]
    pub select: Select,
    /// Where comgr and the HSA runtime come from [default: an installed ROCm, else source]
    #[arg(long, value_name = "KIND", value_parser = BaseChoice::ALL.map(BaseChoice::name), ignore_case = true)]
    rocm_base: Option<String>,
    /// The ROCm installation to take comgr and the HSA runtime from [env: ROCM_PATH]
    #[arg(long, value_name = "DIR")]
    pub rocm_path: Option<PathBuf>,
}

impl PlanFlags {
    pub fn setup(&self, project: Project, global: &Global) -> Result<Setup> {
        let mut setup = Setup::new(project);
        (setup.selection, setup.build_dir) = (self.select.selection()?, global.build_dir.clone());
        setup.rocm_base = self.rocm_base.as_deref().and_then(BaseChoice::named);
        setup.host.rocm_path = self.rocm_path.clone();
        Ok(setup)
    }

    pub fn plan(&self, global: &Global) -> Result<(Project, Plan)> {
        let setup = self.setup(global.project()?, global)?;
        ops::plan(&setup).map(|plan| (setup.project, plan))
    }
}
