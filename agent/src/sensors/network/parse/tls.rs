//! The server name in a TLS `ClientHello`.

use tls_parser::{
    TlsExtension, TlsExtensionType, parse_tls_extension_sni_content, parse_tls_extension_unknown,
    parse_tls_handshake_client_hello,
};
use zeroize::Zeroizing;

use super::parsed::{Parsed, host_name};

const HANDSHAKE_RECORD: [u8; 2] = [0x16, 3];
const CLIENT_HELLO: u8 = 1;

/// `Found(None)` is a whole hello that names no server.
pub fn server_name(stream: &[u8]) -> Parsed<Option<String>> {
    // A hello may be spread over any number of records, which filters are known to miss.
    let mut handshake = Zeroizing::new(Vec::with_capacity(stream.len()));
    let mut rest = stream;
    loop {
        if !rest
            .iter()
            .zip(HANDSHAKE_RECORD)
            .all(|(seen, wanted)| *seen == wanted)
        {
            return Parsed::NotThisProtocol;
        }
        let Some((&[_, _, _, high, low], body)) = rest.split_first_chunk() else {
            return Parsed::NeedMore;
        };
        let length = usize::from(u16::from_be_bytes([high, low]));
        let Some((fragment, following)) = body.split_at_checked(length) else {
            return Parsed::NeedMore;
        };
        handshake.extend_from_slice(fragment);
        rest = following;
        match handshake.as_slice() {
            [kind, ..] if *kind != CLIENT_HELLO => return Parsed::NotThisProtocol,
            [_, a, b, c, body @ ..] => {
                let length = u32::from_be_bytes([0, *a, *b, *c]) as usize;
                if let Some(hello) = body.get(..length) {
                    return name_in(hello);
                }
            }
            _ => {}
        }
    }
}

fn name_in(hello: &[u8]) -> Parsed<Option<String>> {
    let Ok((_, hello)) = parse_tls_handshake_client_hello(hello) else {
        return Parsed::NotThisProtocol;
    };
    // Other extensions stay unopened, so that one which the parser rejects hides nothing.
    let mut rest = hello.ext.unwrap_or_default();
    while let Ok((following, TlsExtension::Unknown(kind, data))) = parse_tls_extension_unknown(rest)
    {
        if kind == TlsExtensionType::ServerName
            && let Ok((_, TlsExtension::SNI(names))) = parse_tls_extension_sni_content(data)
        {
            return Parsed::Found(names.first().map(|(_, name)| host_name(name)));
        }
        rest = following;
    }
    Parsed::Found(None)
}
