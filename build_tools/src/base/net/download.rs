//! Brings one file here: continued after a failure, checked, and then put in place by rename.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::FailureKind;
use super::http::{self, Response};
use crate::base::files;
use crate::base::hash::Digest;

pub struct Download<'a> {
    pub part: PathBuf,
    pub whole: PathBuf,
    pub proof: Proof<'a>,
}

/// What tells that the bytes we have belong to the file that we want.
pub enum Proof<'a> {
    Sha256(&'a str),
    /// The server's tag, which is kept in this file.
    ETag(PathBuf),
}

impl Download<'_> {
    /// Whether the file is here, without asking a server.
    pub fn is_done(&self) -> bool {
        matches!(self.proof, Proof::Sha256(expected) if Digest::check_file(&self.whole, expected).is_ok())
    }

    /// `transfer` continues `part`, or gives false if `whole` is current. A failed transfer leaves `part` for the next
    /// attempt; a wrong hash does not.
    pub fn attempt(&self, transfer: &dyn Fn() -> Result<bool>) -> Result<()> {
        let resumed = files::length(&self.part) > 0;
        if !transfer()? {
            return Ok(());
        }
        if let Proof::Sha256(expected) = self.proof
            && let Err(error) = Digest::check_file(&self.part, expected)
        {
            files::remove(&self.part)?;
            // The start may have come from another server, or from another version of the file.
            return if resumed { self.attempt(transfer) } else { Err(error) };
        }
        files::rename(&self.part, &self.whole)
    }

    /// A transfer for [`Download::attempt`]. `get` sends a header; an absent file is [`FailureKind::Refused`].
    pub fn by_http(
        &self,
        get: &dyn Fn(Option<http::Header>) -> Result<Response>,
        progress: &dyn Fn(&str),
    ) -> Result<bool> {
        let Download { part, whole, proof } = self;
        let tag_file = if let Proof::ETag(file) = proof { Some(file) } else { None };
        let tag = tag_file.and_then(|file| fs::read_to_string(file).ok());
        let offset = if tag_file.is_none() || tag.is_some() { files::length(part) } else { 0 };
        let unless_same = tag.clone().filter(|_| whole.exists() && !part.exists()).map(|tag| ("if-none-match", tag));
        let response = get(unless_same.clone().or(http::range_from(offset)))?;
        let new_tag = response.header("etag").filter(|tag| !tag.starts_with("W/"));
        let continues = response.header("content-range").is_some_and(|it| it.starts_with(&format!("bytes {offset}-")));
        let forget = || tag_file.into_iter().chain([part]).try_for_each(|file| files::remove(file));
        match response.status {
            404 => return Err(FailureKind::Refused.error(response.refusal())),
            304 if unless_same.is_some() => return Ok(false),
            200 => {
                // Another command may be about to read `whole`, so it stays. While there is a `part`, the tag is that one's.
                forget()?;
                files::write(part, "")?;
                tag_file.zip(new_tag).map(|(file, tag)| files::write(file, tag)).transpose()?;
            }
            206 if offset > 0 && continues && (tag.is_none() || tag.as_deref() == new_tag) => {}
            // We have it all, or more; the hash tells which.
            416 if offset > 0 && tag_file.is_none() => return Ok(true),
            206 | 304 | 416 if offset > 0 => return forget().and_then(|()| self.by_http(get, progress)),
            _ => return Err(response.refusal()),
        }
        response.save(part, progress).map(|()| true)
    }
}
