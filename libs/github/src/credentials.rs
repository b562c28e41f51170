//! Who Runprint is to GitHub.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::Timestamp;
use ring::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use secrecy::SecretString;
use serde_json::json;

use crate::error::ConfigError;

pub enum Credentials {
    /// Enough to turn a manifest's code into an App.
    None,
    /// A user's token.
    Token(SecretString),
    App(Box<AppKey>),
}

impl Credentials {
    /// Space around the token, as a file leaves it, is dropped.
    pub fn token(token: &str) -> Result<Self, ConfigError> {
        let token = token.trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let cause = "the GitHub token is empty or holds characters that no token has";
            return Err(ConfigError(cause.to_owned()));
        }
        Ok(Self::Token(token.into()))
    }

    /// `pem` is the App's RSA key, in PKCS#1 as GitHub gives it or in PKCS#8.
    pub fn app(id: u64, pem: &[u8]) -> Result<Self, ConfigError> {
        let pair = match PrivateKeyDer::from_pem_slice(pem) {
            Ok(PrivateKeyDer::Pkcs1(der)) => RsaKeyPair::from_der(der.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(der)) => RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok(),
            _ => None,
        };
        let cause = "the App's key is not an unencrypted RSA private key in PEM";
        let pair = pair.ok_or_else(|| ConfigError(cause.to_owned()))?;
        Ok(Self::App(Box::new(AppKey { id, pair })))
    }
}

pub struct AppKey {
    pub(crate) id: u64,
    pair: RsaKeyPair,
}

impl AppKey {
    pub(crate) fn jwt(&self, now: Timestamp) -> SecretString {
        // GitHub allows ten minutes. A minute on each side is for a clock that is off.
        let now = now.as_second();
        let claims = json!({"iss": self.id, "iat": now - 60, "exp": now + 540});
        let header = URL_SAFE_NO_PAD.encode(r#"{"alg":"RS256","typ":"JWT"}"#);
        let signed = format!("{header}.{}", URL_SAFE_NO_PAD.encode(claims.to_string()));
        let mut signature = vec![0; self.pair.public().modulus_len()];
        let random = SystemRandom::new();
        self.pair
            .sign(
                &RSA_PKCS1_SHA256,
                &random,
                signed.as_bytes(),
                &mut signature,
            )
            .expect("the buffer is as long as the modulus");
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)).into()
    }
}
