//! The paths and names of d18d3d4, for programs that were written against it. `sources` and `host` are layers too, so
//! they stand in `lib.rs`. `.ci/compat` checks all of them.

pub mod archive;
mod session;

pub use crate::base::{depfile, elf, files, hash, names, os, process, report, size, toml_file, tree, version};
pub use crate::engine::relocate;
pub use crate::model::project;
pub use crate::outputs::timeline;
pub use crate::storage::{artifact, cache, store};

pub mod plan {
    pub use crate::model::plan::*;

    /// The plan on an imported ROCm base.
    pub fn make(project: &crate::model::project::Project, selection: &Selection) -> anyhow::Result<Plan> {
        make_on(project, selection, None)
    }
}

pub mod net {
    pub use crate::base::net::{RetryPolicy as Patience, *};
    pub use crate::base::parallel::try_map as side_by_side;
}

pub mod build {
    pub use crate::compat::session::Supply;
    pub use crate::engine::*;
}

pub mod package {
    pub use crate::base::libraries;
    pub use crate::model::record::{ArchiveRecord, Provenance, Record};
    pub use crate::outputs::*;
    pub use crate::storage::catalog::{BareArchive, Catalog};
    pub use crate::storage::publish::{Published, publish};
}

pub mod prefix {
    pub use crate::install::{Request as Wishes, *};
}

pub mod ci {
    pub use crate::ops::ci::{Logs, actions, summary};

    pub mod matrix {
        use anyhow::Result;

        use crate::model::plan::Selection;
        pub use crate::ops::ci::matrix::*;
        use crate::ops::{Project, Report};

        /// The matrix on an imported ROCm base.
        pub fn make(
            project: &Project,
            select: &dyn Fn() -> Result<Selection>,
            request: &Request,
            report: &dyn Report,
        ) -> Result<Matrix> {
            make_on(project, &select()?, None, false, request, report)
        }
    }
}

pub mod diagnose {
    pub use crate::ops::machine::disk;
    pub use crate::ops::{doctor, testing};
}
