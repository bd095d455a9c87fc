//! `install`, `verify`, `owns`, `rollback` and `uninstall`.

mod changes;
mod crashes;
mod fixture;
mod select;
mod therock;
mod verify;
