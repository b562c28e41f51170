//! A private certificate authority.

use std::{fs, path::Path};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};

pub struct Authority(pub(crate) CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, as PEM.
pub struct Issued {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.distinguished_name.push(DnType::CommonName, name);
        let key = KeyPair::generate().expect("make a key");
        Self(CertifiedIssuer::self_signed(params, key).expect("make an authority"))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// For a server or a client with these names and addresses.
    pub fn issue(&self, names: &[&str]) -> Issued {
        let names: Vec<_> = names.iter().map(|name| (*name).to_owned()).collect();
        let mut params = CertificateParams::new(names).expect("valid names");
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().expect("make a key");
        Issued {
            certificate: params.signed_by(&key, &self.0).expect("sign").pem(),
            key: key.serialize_pem(),
        }
    }
}

impl Issued {
    /// As `STEM.pem` and `STEM.key`.
    pub fn write(&self, stem: &Path) {
        fs::write(stem.with_extension("pem"), &self.certificate).expect("write a certificate");
        fs::write(stem.with_extension("key"), &self.key).expect("write a key");
    }
}
