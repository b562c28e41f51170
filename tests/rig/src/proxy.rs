//! A forward proxy at every address of the rig. It looks names up in the zone itself, so
//! its clients send no DNS for them.

use std::net::Ipv6Addr;

use tokio::{
    io::{self, AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    runtime::Runtime,
};

use crate::dns::Dns;

pub const PORT: u16 = 3128;

pub(crate) fn start(runtime: &Runtime, dns: Dns) {
    let listener = runtime
        .block_on(TcpListener::bind((Ipv6Addr::UNSPECIFIED, PORT)))
        .expect("bind");
    runtime.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, dns.clone()));
        }
    });
}

async fn relay(client: TcpStream, dns: Dns) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if client.read_line(&mut head).await? == 0 {
            return Ok(());
        }
    }
    let target = head
        .strip_prefix("CONNECT ")
        .and_then(|rest| rest.split(' ').next()?.rsplit_once(':'));
    let mut server = if let Some((host, port)) = target {
        let address = dns.address_of(host).ok_or(io::ErrorKind::NotFound)?;
        let server =
            TcpStream::connect((address, port.parse::<u16>().map_err(io::Error::other)?)).await?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        server
    } else {
        // Every host is the same web server, and it takes absolute URLs.
        let mut server = TcpStream::connect("127.0.0.1:80").await?;
        server.write_all(head.as_bytes()).await?;
        server
    };
    io::copy_bidirectional(&mut client, &mut server)
        .await
        .map(drop)
}
