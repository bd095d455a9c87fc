//! Buffers that are used again, because faulting in fresh pages costs about as much as decompressing into them.

use std::sync::{Arc, Mutex};

use crate::base::parallel::locked;

#[derive(Clone, Default)]
pub(super) struct Spares(Arc<Mutex<Vec<Vec<u8>>>>);

impl Spares {
    /// The smallest that has `room`, or else a new one in the place of the largest.
    pub fn take(&self, room: usize) -> Vec<u8> {
        let mut buffers = locked(&self.0);
        buffers.sort_by_key(Vec::len);
        match buffers.iter().position(|buffer| buffer.len() >= room) {
            Some(index) => buffers.remove(index),
            None => {
                buffers.pop();
                vec![0; room]
            }
        }
    }

    pub fn put(&self, buffer: Vec<u8>) {
        locked(&self.0).push(buffer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spares_are_never_more_than_were_in_use_at_once() {
        let spares = Spares::default();
        for rooms in [[1, 2], [30, 3], [4, 50], [60, 70], [5, 6]] {
            let buffers = rooms.map(|room| spares.take(room));
            assert!(buffers.iter().zip(rooms).all(|(buffer, room)| buffer.len() >= room));
            buffers.into_iter().for_each(|buffer| spares.put(buffer));
        }
        assert_eq!(Vec::from_iter(locked(&spares.0).iter().map(Vec::len)), [60, 70]);
    }
}
