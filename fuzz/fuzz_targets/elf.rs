//! No file makes the ELF reader panic, hang or run out of memory.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    build_tools::elf::parse(bytes);
});
