//! An accepted manifest names only folders below the output, and reads back as itself.
#![no_main]

use build_tools::artifact::Manifest;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Ok(manifest) = Manifest::parse(text) else { return };
    assert!(Manifest::parse(&manifest.text()).unwrap().basedirs().eq(manifest.basedirs()));
    for basedir in manifest.basedirs() {
        assert!(!basedir.is_top() && build_tools::files::is_inner_path(basedir.path()));
        let member = basedir.child("file".as_ref());
        let (line, below) = manifest.locate(&member).unwrap();
        assert_eq!(manifest.basedirs().nth(line).unwrap().join(&below), member);
    }
});
