//! GitHub Enterprise Server with a private CA, behind a proxy that wants a password.

use std::{net::SocketAddr, sync::Arc};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use runprint_fake_github::FakeGitHub;
use runprint_github::{Client, Endpoints, HttpTransport};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{TlsAcceptor, rustls};

const HOST: &str = "github.corp.test";

/// Serves TLS in front of `plain`. Returns its address and its CA's certificate.
async fn tls_front(plain: SocketAddr) -> (SocketAddr, String) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let name = &mut authority.distinguished_name;
    name.push(DnType::CommonName, "Corporate CA");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new([HOST.to_owned()]).unwrap();
    let chain = vec![leaf.signed_by(&key, &authority).unwrap().der().clone()];
    #[allow(
        deprecated,
        reason = "ring is the provider that the client is built with"
    )]
    let config = rustls::ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(chain, key.serialize_der().try_into().unwrap());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let address = serve(move |client| {
        let handshake = acceptor.accept(client);
        async move {
            let mut client = handshake.await?;
            copy_bidirectional(&mut client, &mut TcpStream::connect(plain).await?).await
        }
    });
    (address.await, authority.pem())
}

/// Only this proxy knows where [`HOST`] is.
async fn proxy(front: SocketAddr) -> SocketAddr {
    let tunnel = move |mut client: TcpStream| async move {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(client.read_u8().await?.into());
        }
        assert!(head.starts_with(&format!("CONNECT {HOST}:443 ")), "{head}");
        // "me:secret"
        if !head.contains("Basic bWU6c2VjcmV0") {
            client.write_all(b"HTTP/1.1 407 Who\r\n\r\n").await?;
            return Ok((0, 0));
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        copy_bidirectional(&mut client, &mut TcpStream::connect(front).await?).await
    };
    serve(tunnel).await
}

async fn serve<F>(handle: impl Fn(TcpStream) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output = std::io::Result<(u64, u64)>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(handle(client));
        }
    });
    address
}

#[tokio::test]
async fn an_enterprise_server_is_reached_through_a_proxy_with_a_private_ca() {
    runprint_rig::net::isolate();
    let github = FakeGitHub::new().enterprise().checking_schemas();
    let server = github.listen("127.0.0.1:0");
    github.set_url(&format!("https://{HOST}"));
    let pull = github.repository("acme/shop").open_pull_request("bump");
    let (front, authority) = tls_front(server.address()).await;
    let proxy = proxy(front).await;

    let comment = async |password: &str, authority: Option<&str>| {
        let endpoints = Endpoints::new(Some(&github.url()), None).unwrap();
        let proxy = format!("http://me:{password}@{proxy}");
        let transport = HttpTransport::new(&endpoints, Some(&proxy), authority.map(str::as_bytes));
        let client = Client::new(endpoints, crate::install_app(&github), transport.unwrap());
        let client = client.with_retry_pause(std::time::Duration::ZERO);
        let shop = client.repository("acme/shop".parse().unwrap());
        let posted = shop.create_comment(pull.number(), "hello").await;
        posted.map_err(|error| error.to_string())
    };

    let error = comment("secret", None).await.unwrap_err();
    assert!(error.contains("UnknownIssuer"), "{error}");
    let error = comment("wrong", Some(&authority)).await.unwrap_err();
    assert!(error.contains("proxy auth"), "{error}");
    assert!(!error.contains("wrong"), "{error}");
    assert!(github.requests().is_empty());

    comment("secret", Some(&authority)).await.unwrap();
    assert_eq!(pull.comments()[0].author, "runprint[bot]");
    assert_eq!(github.violations(), [""; 0]);
}

#[test]
fn a_ca_file_without_a_certificate_is_refused() {
    let endpoints = Endpoints::new(Some("https://github.test"), None).unwrap();
    let error = HttpTransport::new(&endpoints, None, Some(b"hello")).err();
    let expected = "the CA file holds no PEM certificate";
    assert_eq!(error.unwrap().to_string(), expected);
}
