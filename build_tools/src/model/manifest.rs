//! `artifact_manifest.txt`, the list of an artifact's basedirs. The format is TheRock's, and has no version field.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;

use crate::base::archive::{Kind, Member, Name, Reader};
use crate::base::files;

const FILE_NAME: &str = "artifact_manifest.txt";
const SIZE_LIMIT: u64 = 1 << 20;
const LONGEST_BASEDIR: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manifest {
    basedirs: IndexSet<Name>,
    /// Each basedir with a slash after it, so that those beneath one folder are neighbours.
    sorted: BTreeSet<Vec<u8>>,
}

/// A basedir must survive being a line of a manifest, and must not stand for the whole output.
pub(crate) fn parse_basedir(text: &[u8]) -> Result<Name> {
    ensure!(text.len() <= LONGEST_BASEDIR, "a basedir is longer than {LONGEST_BASEDIR} bytes; shorten it");
    let name = Name::parse(text)?;
    ensure!(!name.is_top(), "a basedir must name a folder below the root, such as `tools/hello/stage`");
    let plain = str::from_utf8(name.bytes()).is_ok_and(|text| {
        text.trim() == text && !text.contains(|letter: char| letter.is_control() || "\\\u{feff}".contains(letter))
    });
    ensure!(plain, "the basedir `{name}` must be UTF-8, with `/` between folders and no white space around it");
    ensure!(name.below(&Manifest::name()).is_none(), "a basedir cannot be called {FILE_NAME}");
    Ok(name)
}

impl Manifest {
    pub fn name() -> Name {
        Name::default().child(FILE_NAME.as_ref())
    }

    pub(crate) fn new(basedirs: impl IntoIterator<Item = Name>) -> Manifest {
        let basedirs: IndexSet<Name> = basedirs.into_iter().collect();
        Manifest { sorted: basedirs.iter().map(with_slash).collect(), basedirs }
    }

    pub fn parse(text: &[u8]) -> Result<Manifest> {
        ensure!(text.len() as u64 <= SIZE_LIMIT, too_large());
        ensure!(!text.contains(&0), "{FILE_NAME} is not UTF-8 text; save it as UTF-8");
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let lines = text.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
        let basedirs = lines.map(parse_basedir).collect::<Result<Vec<_>>>();
        basedirs.map(Manifest::new).with_context(|| format!("{FILE_NAME} has a bad line"))
    }

    /// The manifest of the artifact folder `dir`.
    pub fn load(dir: &Path) -> Result<Manifest> {
        let path = dir.join(FILE_NAME);
        ensure!(path.is_file(), "{} has no {FILE_NAME}; `artifact split` makes artifact folders", dir.display());
        Manifest::parse(&files::read_start(&path, SIZE_LIMIT + 1)?)
    }

    /// Advances `reader` to its manifest, and also tells whether other members came before it.
    pub fn seek(reader: &mut Reader) -> Result<(Manifest, bool)> {
        let mut passed_members = false;
        while let Some(Member { name, kind, .. }) = reader.next_member()? {
            if let Kind::File { size } = kind
                && name == Manifest::name()
            {
                ensure!(size <= SIZE_LIMIT, too_large());
                return Ok((Manifest::parse(&reader.read_to_vec(size)?)?, passed_members));
            }
            passed_members = true;
        }
        bail!("it has no {FILE_NAME}, so it is not an artifact; unpack it with tar")
    }

    pub fn text(&self) -> Vec<u8> {
        let lines: Vec<&[u8]> = self.basedirs.iter().map(Name::bytes).collect();
        [&lines.join(&b'\n')[..], b"\n"].concat()
    }

    pub fn basedirs(&self) -> impl Iterator<Item = &Name> {
        self.basedirs.iter()
    }

    /// The first line that `name` lies beneath, and its path from there.
    pub fn locate(&self, name: &Name) -> Option<(usize, Name)> {
        let line = name.ancestors().filter_map(|ancestor| self.basedirs.get_index_of(&ancestor)).min()?;
        Some((line, name.below(&self.basedirs[line])?))
    }

    /// Whether `name` is a basedir or a folder above one.
    pub fn leads_to_basedir(&self, name: &Name) -> bool {
        let prefix = with_slash(name);
        self.sorted.range(prefix.clone()..).next().is_some_and(|basedir| basedir.starts_with(&prefix))
    }
}

fn with_slash(name: &Name) -> Vec<u8> {
    [name.bytes(), b"/"].concat()
}

fn too_large() -> String {
    format!("{FILE_NAME} is larger than 1 MiB; it should only list basedirs")
}
