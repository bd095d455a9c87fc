//! What a command line needs beside the commands: reading what people type, wording for them, and stopping on Ctrl-C.

pub use crate::base::files::{create_dir, expand_home, user_path, write as write_file};
pub use crate::base::process::{catch_interrupts, check_interrupt, exit_code, shell_line, shell_words};
pub use crate::base::report::duration_text;
pub use crate::base::toml_file::parse as parse_toml;
pub use crate::base::{names, size};
pub use crate::engine::shown;
pub use crate::host::resources::default_jobs;
pub use crate::model::project::settings as settings_file;
pub use crate::model::project::topology::feature_spelling;
