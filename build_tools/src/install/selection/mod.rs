//! From a store and a request to the archives that are to be installed.

pub mod choose;
pub mod gpu;
pub mod inventory;
pub mod shipping;
pub mod therock;
