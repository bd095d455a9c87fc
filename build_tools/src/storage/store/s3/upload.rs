//! Puts a file into a bucket, in one request or in parts. Either way it appears whole or not at all.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Bucket, Call, SHA256_HEADER, listing};
use crate::base::hash::{Digest, Hasher};
use crate::base::net::FailureKind;
use crate::base::net::http::Response;
use crate::base::parallel::locked;
use crate::base::{parallel, size};
use crate::storage::store::{IfTaken, Link, address};

/// S3 wants at least 5 MiB in each part but the last, and at most 10,000 parts.
const PART_SIZE: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;

/// Reads a file once from start to end, so that what is sent is what was hashed.
struct Parts<'a> {
    path: &'a Path,
    file: File,
    size: u64,
    count: u64,
    hasher: Hasher,
}

impl Parts<'_> {
    /// With its number, from 1.
    fn next(&mut self) -> Result<(u64, Arc<Vec<u8>>)> {
        let mut bytes = Vec::new();
        let read = (&self.file).take(self.size).read_to_end(&mut bytes);
        read.with_context(|| format!("cannot read {}", self.path.display()))?;
        self.hasher.update(&bytes);
        self.count += 1;
        Ok((self.count, Arc::new(bytes)))
    }

    fn check(self, digest: Digest) -> Result<()> {
        let path = self.path.display();
        ensure!(self.hasher.finish() == digest, "{path} changed while it was being read; run the command again");
        Ok(())
    }
}

impl Bucket {
    /// Gives false if the server turned it away because of another upload to that key.
    pub fn upload(&self, key: &str, path: &Path, digest: Digest, taken: IfTaken, link: Link) -> Result<bool> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let length = file.metadata()?.len();
        let size = PART_SIZE.max(length.div_ceil(MOST_PARTS));
        let mut parts = Parts { path, file, size, count: 0, hasher: Hasher::default() };
        let call = Call { key: Some(key), headers: vec![(SHA256_HEADER, digest.to_string())], ..Call::default() };
        if length <= size {
            let call = Call { method: "PUT", body: parts.next()?.1, expected: &[412, 501], ..call };
            parts.check(digest)?;
            return link.retry(key, || Ok(self.commit(&call, taken, link)?.status == 200));
        }

        let begin = Call { method: "POST", query: "uploads=".to_owned(), ..call };
        let answer = link.retry(key, || self.send(&begin, link)?.text())?;
        let id = listing::field(&answer, "InitiateMultipartUploadResult", "UploadId");
        let upload = Multipart { bucket: self, key, id: id.context("the server began no multipart upload")?, link };
        let done = upload.send_parts(parts, length, digest).and_then(|tags| upload.complete(&tags, taken));
        if !matches!(done, Ok(true)) {
            upload.abort();
        }
        done
    }

    /// One attempt at the request that makes an object appear.
    fn commit(&self, call: &Call, taken: IfTaken, link: Link) -> Result<Response> {
        if taken == IfTaken::Keep {
            let mut unless_taken = call.clone();
            unless_taken.headers.push(("if-none-match", "*".to_owned()));
            let response = self.send(&unless_taken, link)?;
            // Without conditional writes, the caller's look beforehand has to do.
            if response.status != 501 {
                return Ok(response);
            }
        }
        self.send(&Call { expected: &[], ..call.clone() }, link)
    }
}

struct Multipart<'a> {
    bucket: &'a Bucket,
    key: &'a str,
    id: String,
    link: Link<'a>,
}

impl Multipart<'_> {
    fn call(&self, method: &'static str, more: &[(&str, &str)]) -> Call<'_> {
        let query = address::encode_query(&[more, &[("uploadId", &self.id)]].concat());
        Call { method, key: Some(self.key), query, ..Call::default() }
    }

    /// Gives each part's number and ETag, in order.
    fn send_parts(&self, parts: Parts, length: u64, digest: Digest) -> Result<Vec<(u64, String)>> {
        let (size, parts) = (parts.size, Mutex::new(parts));
        let mut tags = parallel::try_map(&vec![(); length.div_ceil(size) as usize], PARTS_AT_ONCE, |()| {
            let (number, body) = locked(&parts).next()?;
            let call = Call { body, ..self.call("PUT", &[("partNumber", &number.to_string())]) };
            let response = self.link.retry(self.key, || self.bucket.send(&call, self.link))?;
            self.link.report.activity(self.key, &size::text(length.min(number * size)));
            Ok((number, response.header("etag").context("the server gave a part no ETag")?.to_owned()))
        })?;
        parts.into_inner().unwrap_or_else(PoisonError::into_inner).check(digest)?;
        tags.sort();
        Ok(tags)
    }

    fn complete(&self, tags: &[(u64, String)], taken: IfTaken) -> Result<bool> {
        let part = |(number, tag): &(u64, String)| {
            let tag = tag.replace('&', "&amp;").replace('<', "&lt;");
            format!("<Part><PartNumber>{number}</PartNumber><ETag>{tag}</ETag></Part>")
        };
        let list =
            format!("<CompleteMultipartUpload>{}</CompleteMultipartUpload>", tags.iter().map(part).collect::<String>());
        // 404: an attempt whose answer was lost has completed it. 409: it met another, and must begin again.
        let call =
            Call { body: Arc::new(list.into_bytes()), expected: &[404, 409, 412, 501], ..self.call("POST", &[]) };
        self.link.retry(self.key, || {
            let response = self.bucket.commit(&call, taken, self.link)?;
            if response.status != 200 {
                return Ok(false);
            }
            // S3 answers 200 before it knows, and tells the truth in the body.
            let body = response.text()?;
            match listing::field(&body, "Error", "Code").as_deref() {
                _ if listing::is(&body, "CompleteMultipartUploadResult") => Ok(true),
                Some("PreconditionFailed" | "ConditionalRequestConflict") => Ok(false),
                _ => {
                    Err(self.bucket.refusal((FailureKind::Passing, "the server did not join the parts".into()), &body))
                }
            }
        })
    }

    /// The parts of an upload that is left open cost storage.
    fn abort(&self) {
        let call = Call { expected: &[204, 404], ..self.call("DELETE", &[]) };
        let mut link = self.link;
        link.retry_policy.stall = link.retry_policy.stall.min(Duration::from_secs(10));
        if link.retry(self.key, || self.bucket.send(&call, link)).is_err() {
            let (key, report) = (self.key, self.link.report);
            report.warn(&format!("{key}: its unfinished parts stay until the bucket's lifecycle rule removes them"));
        }
    }
}
