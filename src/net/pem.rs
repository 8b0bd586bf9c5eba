//! Certificates and keys, from PEM files as people save them.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

#[derive(PartialEq, Eq)]
pub struct PemFile {
    path: PathBuf,
    text: String,
}

impl PemFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let shown = path.display();
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {shown}"))?;
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            bail!("{shown} is saved as UTF-16; save it as UTF-8");
        }
        // Files that were joined into a chain can each have brought a byte order mark.
        let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "");
        ensure!(
            text.contains("-----BEGIN "),
            "{shown} is not a PEM file; convert a DER or PFX file with openssl"
        );
        Ok(Self { path: path.into(), text })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn certificates(&self) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        let shown = self.path.display();
        let all = CertificateDer::pem_slice_iter(self.text.as_bytes());
        // The parser's errors quote the file, which may hold a key too.
        let Ok(all) = all.collect::<Result<Vec<_>, _>>() else {
            bail!("{shown} is cut short or damaged")
        };
        ensure!(!all.is_empty(), "{shown} has no certificate in it");
        Ok(all)
    }

    pub fn key(&self) -> anyhow::Result<PrivateKeyDer<'static>> {
        let shown = self.path.display();
        ensure!(
            !self.text.contains("BEGIN ENCRYPTED") && !self.text.contains("Proc-Type: 4,ENCRYPTED"),
            "the key in {shown} has a passphrase; remove it with openssl pkey"
        );
        ensure!(self.text.contains("PRIVATE KEY-----"), "{shown} has no private key in it");
        let key = PrivateKeyDer::from_pem_slice(self.text.as_bytes());
        key.ok().with_context(|| format!("{shown} is cut short or damaged"))
    }
}
