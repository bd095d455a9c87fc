//! The options that decide a plan: the selection, and the ROCm base.

use std::path::PathBuf;

use anyhow::Result;
use build_tools::package::{self, BaseHints};
use build_tools::plan::{self, BaseChoice, Plan};
use build_tools::project::Project;
use clap::Args;

use crate::global::Global;
use crate::last_build;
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
    pub fn plan(&self, project: &Project, global: &Global) -> Result<Plan> {
        self.plan_with(project, global, BaseHints::default())
    }

    pub fn plan_with(&self, project: &Project, global: &Global, mut hints: BaseHints) -> Result<Plan> {
        hints.prefers_source |= global.layout(project).is_ok_and(|layout| last_build::was_on_source_base(&layout));
        plan::make_on(project, &self.select.selection()?, self.base(project, hints)?)
    }

    pub fn base<'a>(&'a self, project: &Project, mut hints: BaseHints<'a>) -> Result<Option<BaseChoice>> {
        hints.asked = self.rocm_base.as_deref().and_then(BaseChoice::named).or(hints.asked);
        hints.rocm_path = self.rocm_path.as_deref();
        package::choose_base(project, &self.select.selection()?, &hints)
    }
}
