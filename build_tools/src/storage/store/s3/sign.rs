//! AWS Signature Version 4, in headers, so that no URL holds a credential.

use std::time::{SystemTime, UNIX_EPOCH};

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::profile::Credentials;
use crate::base::hash::Digest;
use crate::base::net::http::Request;
use crate::storage::store::address;

/// The URL's path and query must be encoded, and the query sorted. The server checks the body against its signed hash.
pub fn sign(request: &mut Request, keys: &Credentials, region: &str, now: SystemTime) {
    let (origin, target) = address::split_origin(&request.url);
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let host = origin.rsplit('/').next().unwrap_or_default().to_owned();
    let (time, body) = (timestamp(now), Digest::of(&*request.body).to_string());
    let headers = &mut request.headers;
    headers.extend([("host", host), ("x-amz-content-sha256", body.clone()), ("x-amz-date", time.clone())]);
    headers.extend(keys.token.clone().map(|token| ("x-amz-security-token", token)));
    headers.sort();

    let lines: String = headers.iter().map(|(name, value)| format!("{name}:{}\n", value.trim())).collect();
    let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let canonical = format!("{}\n/{path}\n{query}\n{lines}\n{names}\n{body}", request.method);
    let scope = format!("{}/{region}/s3/aws4_request", &time[..8]);
    let to_sign = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", Digest::of(canonical));
    let signature =
        scope.split('/').chain([&*to_sign]).fold(format!("AWS4{}", keys.secret).into_bytes(), |key, text| {
            let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes a key of any length");
            mac.chain_update(text).finalize().into_bytes().to_vec()
        });
    let signature = hex::encode(signature);
    let value =
        format!("AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={names}, Signature={signature}", keys.id);
    headers.push(("authorization", value));
}

/// `YYYYMMDDTHHMMSSZ`
pub fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time.max(UNIX_EPOCH)).to_string().replace(['-', ':'], "")
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_example_in_s3s_documentation_gets_its_signature() {
        let (id, secret) = ("AKIAIOSFODNN7EXAMPLE".to_owned(), "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY".to_owned());
        let keys = Credentials { id, secret, token: None, origin: String::new() };
        let mut request =
            Request::get("https://examplebucket.s3.amazonaws.com/test.txt", [("range", "bytes=0-9".into())]);
        sign(&mut request, &keys, "us-east-1", UNIX_EPOCH + Duration::from_secs(1_369_353_600));
        let (_, value) = request.headers.last().unwrap();
        assert!(value.ends_with("=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"), "{value}");
    }

    #[test]
    fn dates_are_right_around_leap_days() {
        for (seconds, text) in [
            (951_782_400, "20000229T000000Z"),
            (1_735_689_599, "20241231T235959Z"),
            (4_107_542_400, "21000301T000000Z"),
        ] {
            assert_eq!(timestamp(UNIX_EPOCH + Duration::from_secs(seconds)), text);
        }
    }
}
