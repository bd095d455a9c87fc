//! `install`, `verify`, `owns`, `rollback` and `uninstall`.

mod changes;
mod crashes;
mod fixture;
mod records;
mod remote;
mod rewritten;
mod select;
mod therock;
mod verify;
