//! Lookups that are asked of nscd's or systemd-resolved's socket.

use memchr::memmem;

use super::parsed::host_name;

#[derive(Debug, PartialEq, Eq)]
pub enum LocalLookup {
    Name(String),
    /// A D-Bus message's header names its service and method, and its arguments come apart.
    Unread,
}

pub fn lookup(write: &[u8]) -> Option<LocalLookup> {
    if let Some(name) = nscd_lookup(write).or_else(|| varlink_lookup(write)) {
        return Some(LocalLookup::Name(name));
    }
    let mentions = |texts: &[&str]| {
        texts
            .iter()
            .any(|text| memmem::find(write, text.as_bytes()).is_some())
    };
    let is_lookup = mentions(&["org.freedesktop.resolve1", "io.systemd.Resolve."])
        && mentions(&["ResolveHostname", "ResolveRecord", "ResolveService"]);
    is_lookup.then_some(LocalLookup::Unread)
}

/// Version, type and the key's length, then the key.
fn nscd_lookup(write: &[u8]) -> Option<String> {
    const VERSION: u32 = 2;
    const HOST_LOOKUPS: [u32; 3] = [4, 5, 14];
    let (header, key) = write.split_at_checked(12)?;
    let [version, kind, _]: [u32; 3] = bytemuck::pod_read_unaligned(header);
    let name = key
        .split(|byte| *byte == 0)
        .next()
        .filter(|name| !name.is_empty())?;
    (version == VERSION && HOST_LOOKUPS.contains(&kind)).then(|| host_name(name))
}

fn varlink_lookup(write: &[u8]) -> Option<String> {
    let call: serde_json::Value = serde_json::from_slice(write.strip_suffix(b"\0")?).ok()?;
    call["method"]
        .as_str()?
        .strip_prefix("io.systemd.Resolve.")?;
    Some(host_name(call["parameters"]["name"].as_str()?.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_host_lookups_are_of_interest() {
        let nscd = |kind: u32| {
            let header = [2, kind, 7].map(u32::to_ne_bytes);
            lookup(&[header.as_flattened(), b"A.test\0"].concat())
        };
        assert_eq!(nscd(14), Some(LocalLookup::Name("a.test".into())));
        assert_eq!(nscd(0), None, "a user's name");
        let bus = lookup(b"l\x01org.freedesktop.resolve1\0ResolveHostname\0");
        assert_eq!(bus, Some(LocalLookup::Unread));
    }
}
