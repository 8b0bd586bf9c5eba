//! A certificate authority of a test's own.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use super::process::scratch_folder;

/// Its folder has `ca.pem`, and a `.pem` and a `.key` for each of `server` and `client`.
pub struct Authority(TempDir);

impl Authority {
    pub fn new(name: &str) -> Self {
        let folder = scratch_folder();
        let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
        let mut own = CertificateParams::default();
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        own.distinguished_name.push(DnType::CommonName, name);
        let issuer = CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap();
        write("ca.pem", issuer.pem());
        for (holder, host) in [("server", "127.0.0.1"), ("client", "client")] {
            let (key, wanted) =
                (KeyPair::generate().unwrap(), CertificateParams::new([host.into()]));
            write(
                &format!("{holder}.pem"),
                wanted.unwrap().signed_by(&key, &issuer).unwrap().pem(),
            );
            write(&format!("{holder}.key"), key.serialize_pem());
        }
        Self(folder)
    }

    pub fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    /// By a rename, so that a running server never reads half of it.
    pub fn replace(&self, file: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path("draft"), contents).unwrap();
        fs::rename(self.path("draft"), self.path(file)).unwrap();
    }
}
