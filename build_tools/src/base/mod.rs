//! Files, processes, trees, archives, ELF and the network. Nothing here knows what a component is.

pub mod archive;
pub mod depfile;
pub mod elf;
pub mod files;
pub mod hash;
pub mod journal;
pub mod libraries;
pub mod lock;
pub mod names;
pub mod net;
pub mod os;
pub mod parallel;
pub mod process;
pub mod report;
pub mod size;
pub mod toml_file;
pub mod tree;
pub mod version;
