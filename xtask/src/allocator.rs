//! Turns a failed allocation into an error message. Rust would abort, and a kill needs no cleaning, so we just end.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

struct Explaining;

#[global_allocator]
static ALLOCATOR: Explaining = Explaining;

fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        let _ = std::io::stderr().write_all(b"error: out of memory; lower -j, or raise this user's limit on memory\n");
        std::process::exit(1);
    }
    memory
}

// SAFETY: each call goes unchanged to the system's allocator.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Explaining {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}
