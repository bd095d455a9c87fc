//! Names as people type them and as messages show them.

mod quoting;
mod typos;
mod usage;

pub use self::quoting::{MOST_BULLETS, bullet_list, clipped, escape_markup};
pub use self::typos::{check_known, nearest, unknown};
pub use self::usage::{UsageError, parse_switch, split_choice, split_list, split_lists, usage};
