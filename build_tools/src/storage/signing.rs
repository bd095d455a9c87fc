//! Signatures in OpenSSH's format, which `ssh-keygen -Y verify` accepts. Each lies beside its file, as `<file>.sig`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use num_bigint::BigUint;
use ring::signature::{self as schemes, Ed25519KeyPair, RsaKeyPair, RsaPublicKeyComponents, UnparsedPublicKey};
use ssh_key::private::{KeypairData, RsaKeypair};
use ssh_key::public::KeyData;
use ssh_key::{Algorithm, HashAlg, LineEnding, Mpint, PrivateKey, PublicKey, Signature, SshSig};

use crate::base::{files, toml_file};

/// A signature holds only in its namespace, so one made for another purpose cannot be passed off as ours.
pub(crate) const RECORDS: &str = "rockwright";
pub(crate) const CACHE_ENTRIES: &str = "rockwright-cache";
const LARGEST_SIGNATURE: u64 = 64 << 10;
const MAKE_ONE: &str = "make one with `ssh-keygen -t ed25519 -N '' -f FILE`";

/// The key that signs what is written to a store, and those of which one must have signed what is read.
#[derive(Clone, Default)]
pub struct Keys {
    signer: Option<Arc<Signer>>,
    trusted: Vec<KeyData>,
}

struct Signer {
    public: KeyData,
    pair: Pair,
}

enum Pair {
    Ed25519(Ed25519KeyPair),
    Rsa(RsaKeyPair),
}

/// Why a file is not to be trusted.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Doubt {
    #[error("is not signed")]
    Unsigned,
    #[error("is signed with the key {0}, which is not trusted")]
    Stranger(String),
    #[error("does not match its signature, so one of the two was altered")]
    Altered,
}

pub(crate) fn name_beside(name: &str) -> String {
    format!("{name}.sig")
}

impl Keys {
    /// `signer` is an OpenSSH private key. Each of `trusted` holds public keys, one to a line.
    pub fn load(signer: Option<&Path>, trusted: &[PathBuf]) -> Result<Keys> {
        let mut keys = Keys { signer: signer.map(Signer::load).transpose()?.map(Arc::new), trusted: Vec::new() };
        for file in trusted {
            keys.trusted.extend(public_keys(file).with_context(|| format!("cannot trust {}", file.display()))?);
        }
        Ok(keys)
    }

    pub(crate) fn can_sign(&self) -> bool {
        self.signer.is_some()
    }

    pub(crate) fn is_wary(&self) -> bool {
        !self.trusted.is_empty()
    }

    pub(crate) fn trusting_the_signer(mut self) -> Keys {
        self.trusted.extend(self.signer.iter().map(|signer| signer.public.clone()));
        self
    }

    /// The trusted keys, as [`Keys::load`] reads them.
    pub(crate) fn trusted_lines(&self) -> Result<String> {
        self.trusted.iter().map(|key| Ok(PublicKey::new(key.clone(), "").to_openssh()? + "\n")).collect()
    }

    /// The same key and file always give the same text.
    pub(crate) fn sign(&self, namespace: &str, file: &Path) -> Result<Option<String>> {
        let Some(Signer { public, pair }) = self.signer.as_deref() else { return Ok(None) };
        let data = signed_data(namespace, HashAlg::Sha256, file)?;
        let signature = match pair {
            Pair::Ed25519(pair) => Signature::new(Algorithm::Ed25519, pair.sign(&data).as_ref())?,
            Pair::Rsa(pair) => {
                let mut bytes = vec![0; pair.public().modulus_len()];
                let signed = pair.sign(&schemes::RSA_PKCS1_SHA512, &ring::rand::SystemRandom::new(), &data, &mut bytes);
                signed.map_err(|_| anyhow!("the RSA key cannot sign; {MAKE_ONE}"))?;
                Signature::new(Algorithm::Rsa { hash: Some(HashAlg::Sha512) }, bytes)?
            }
        };
        Ok(Some(SshSig::new(public.clone(), namespace, HashAlg::Sha256, signature)?.to_pem(LineEnding::LF)?))
    }

    /// `None` if a trusted key has signed `file`.
    pub(crate) fn doubt(&self, namespace: &str, file: &Path, signature: Option<&Path>) -> Result<Option<Doubt>> {
        let Some(signature) = signature else { return Ok(Some(Doubt::Unsigned)) };
        let text = files::read_start(signature, LARGEST_SIGNATURE)?;
        let parsed = SshSig::from_pem(&text).ok().filter(|it| it.namespace() == namespace);
        let Some(parsed) = parsed else { return Ok(Some(Doubt::Altered)) };
        let key = parsed.public_key();
        Ok(match self.trusted.contains(key) {
            false => Some(Doubt::Stranger(key.fingerprint(HashAlg::Sha256).to_string())),
            true => (!holds(&parsed, &signed_data(namespace, parsed.hash_alg(), file)?)).then_some(Doubt::Altered),
        })
    }
}

fn holds(signature: &SshSig, data: &[u8]) -> bool {
    let bytes = signature.signature_bytes();
    match (signature.public_key(), signature.algorithm()) {
        (KeyData::Ed25519(key), Algorithm::Ed25519) => {
            UnparsedPublicKey::new(&schemes::ED25519, key.0).verify(data, bytes).is_ok()
        }
        (KeyData::Rsa(key), Algorithm::Rsa { hash: Some(HashAlg::Sha512) }) => {
            let key = RsaPublicKeyComponents { n: digits(key.n()), e: digits(key.e()) };
            key.verify(&schemes::RSA_PKCS1_2048_8192_SHA512, data, bytes).is_ok()
        }
        _ => false,
    }
}

fn signed_data(namespace: &str, hash: HashAlg, file: &Path) -> Result<Vec<u8>> {
    let algorithm = if hash == HashAlg::Sha256 { &ring::digest::SHA256 } else { &ring::digest::SHA512 };
    let (mut context, mut block) = (ring::digest::Context::new(algorithm), vec![0; 1 << 16]);
    let failure = || format!("cannot read {}", file.display());
    let mut reader = File::open(file).with_context(failure)?;
    while let count @ 1.. = reader.read(&mut block).with_context(failure)? {
        context.update(&block[..count]);
    }
    Ok(SshSig::signed_data_for_prehash(namespace, hash, context.finish().as_ref())?)
}

fn digits(number: &Mpint) -> &[u8] {
    number.as_bytes().strip_prefix(&[0]).unwrap_or(number.as_bytes())
}

/// A `.pub` file, `authorized_keys` or `allowed_signers`. Options that limit a key are refused, since we apply none.
fn public_keys(file: &Path) -> Result<Vec<KeyData>> {
    let (text, mut keys) = (toml_file::read_text(file)?, Vec::new());
    ensure!(!text.contains("PRIVATE KEY-----"), "it is a private key; name its public half, which ends in .pub");
    for (number, line) in
        (1..).zip(text.lines().map(str::trim)).filter(|(_, it)| !it.is_empty() && !it.starts_with('#'))
    {
        let words = Vec::from_iter(line.split_whitespace());
        let key_at = |start: usize| PublicKey::from_openssh(&words.get(start..start + 2)?.join(" ")).ok();
        let key = key_at(0).or_else(|| key_at(1).filter(|_| !words[0].contains('=') && words[0] != "cert-authority"));
        let key = key.with_context(|| format!("line {number} is no plain OpenSSH public key, as in a .pub file"))?;
        ensure!(key.key_data().is_ed25519() || key.key_data().is_rsa(), unsupported(&key.algorithm()));
        keys.push(key.key_data().clone());
    }
    ensure!(!keys.is_empty(), "it holds no key; name a file such as id_ed25519.pub");
    Ok(keys)
}

fn unsupported(algorithm: &Algorithm) -> String {
    format!("it is a key for {algorithm}, and only Ed25519 and RSA are supported; {MAKE_ONE}")
}

impl Signer {
    fn load(file: &Path) -> Result<Signer> {
        let read = || {
            // A secret that went through a CI setting often has other white space.
            let text = toml_file::read_text(file)?;
            let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty()));
            ensure!(!text.starts_with("ssh-"), "it is a public key; name its private half");
            let key = PrivateKey::from_openssh(lines.join("\n"));
            let key = key.map_err(|error| anyhow!("it is no OpenSSH private key ({error}); {MAKE_ONE}"))?;
            ensure!(
                !key.is_encrypted(),
                "it has a passphrase; remove that from a copy with `ssh-keygen -p -N '' -f COPY`"
            );
            let pair = match key.key_data() {
                KeypairData::Ed25519(pair) => {
                    Ed25519KeyPair::from_seed_and_public_key(&pair.private.to_bytes(), &pair.public.0)
                        .map(Pair::Ed25519)
                }
                KeypairData::Rsa(pair) => rsa_pair(pair)?.map(Pair::Rsa),
                _ => bail!(unsupported(&key.algorithm())),
            };
            let pair =
                pair.map_err(|error| anyhow!("the key is damaged or of an unusual size ({error}); {MAKE_ONE}"))?;
            Ok(Signer { public: key.public_key().key_data().clone(), pair })
        };
        read().with_context(|| format!("cannot sign with {}", file.display()))
    }
}

fn rsa_pair(pair: &RsaKeypair) -> Result<Result<RsaKeyPair, ring::error::KeyRejected>> {
    let (public, private) = (pair.public(), pair.private());
    let [d, p, q] = [private.d(), private.p(), private.q()].map(|it| BigUint::from_bytes_be(digits(it)));
    ensure!(p.bits() > 1 && q.bits() > 1, "the key is damaged; {MAKE_ONE}");
    // OpenSSH leaves these two out of its file.
    let [d_p, d_q] = [p, q].map(|prime| (&d % (prime - 1u8)).to_bytes_be());
    Ok(RsaKeyPair::from_components(&ring::rsa::KeyPairComponents {
        public_key: RsaPublicKeyComponents { n: digits(public.n()), e: digits(public.e()) },
        d: digits(private.d()),
        p: digits(private.p()),
        q: digits(private.q()),
        dP: &d_p[..],
        dQ: &d_q[..],
        qInv: digits(private.iqmp()),
    }))
}
