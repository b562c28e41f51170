//! What a write to a local daemon's socket asks of it.

use super::host_name;

/// To a daemon with Docker's API, or one like it.
#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    Start(String),
    Exec(String),
    /// The daemon itself will fetch an image, or log in to do so.
    Pull,
    /// The daemon itself may reach the network in some other way.
    Remote,
    Local,
}

impl Request {
    /// `None` if the write is no HTTP request.
    pub fn parse(write: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(write);
        let (method, target) = text.split_once(" /")?;
        if !["GET", "HEAD", "POST", "PUT", "DELETE"].contains(&method) {
            return None;
        }
        // A path that is cut short or encoded may be any other.
        let Some((path, _)) = target
            .split_once([' ', '?'])
            .filter(|(path, _)| !path.contains('%'))
        else {
            return Some(Self::Remote);
        };
        let is_version = |part: &&str| {
            part.strip_prefix('v')
                .is_some_and(|rest| rest.starts_with(char::is_numeric))
        };
        let parts: Vec<_> = path
            .split('/')
            .skip_while(is_version)
            .skip_while(|part| *part == "libpod")
            .collect();
        Some(match (method, parts.as_slice()) {
            ("POST", ["containers", id, "start" | "restart"]) => Self::Start((*id).to_owned()),
            ("POST", ["containers", id, "exec"]) => Self::Exec((*id).to_owned()),
            ("POST", ["images", "create" | "pull"] | ["auth"]) => Self::Pull,
            (_, ["images", "search"] | ["distribution" | "find", ..]) => Self::Remote,
            (
                "POST",
                [
                    "containers" | "exec" | "networks" | "volumes" | "commit",
                    ..,
                ]
                | ["images" | "build", "load" | "prune"]
                | ["images", .., "tag"],
            )
            | ("GET" | "HEAD" | "PUT" | "DELETE", _) => Self::Local,
            _ => Self::Remote,
        })
    }
}

/// To systemd, its resolver, a message bus or nscd.
#[derive(Debug, PartialEq, Eq)]
pub enum ServiceRequest {
    Lookup(String),
    /// The resolver was asked for a name that we did not see.
    UnreadLookup,
    /// systemd was asked to start something.
    Systemd,
}

impl ServiceRequest {
    pub fn parse(write: &[u8]) -> Option<Self> {
        let mentions = |text: &[u8]| write.windows(text.len()).any(|part| part == text);
        if let Some(name) = nscd_lookup(write).or_else(|| varlink_lookup(write)) {
            return Some(Self::Lookup(name));
        }
        // A D-Bus message's header names its service and method; its arguments come apart.
        let asks_resolver =
            mentions(b"org.freedesktop.resolve1") || mentions(b"io.systemd.Resolve.");
        if asks_resolver
            && [&b"ResolveHostname"[..], b"ResolveRecord", b"ResolveService"]
                .into_iter()
                .any(mentions)
        {
            return Some(Self::UnreadLookup);
        }
        let starts = [&b"Start"[..], b"Restart", b"EnqueueUnitJob"]
            .into_iter()
            .any(mentions);
        (starts && mentions(b"org.freedesktop.systemd1")).then_some(Self::Systemd)
    }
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
    fn requests_are_sorted_by_what_the_daemon_will_do() {
        let cases = [
            (
                "POST /v1.41/containers/db/start HTTP/1.1",
                Some(Request::Start("db".into())),
            ),
            (
                "POST /v4.0.0/libpod/containers/db/exec?x",
                Some(Request::Exec("db".into())),
            ),
            (
                "POST /images/create?fromImage=a.test/b",
                Some(Request::Pull),
            ),
            (
                "POST /v1.41/images/a.test/b/push?tag=c",
                Some(Request::Remote),
            ),
            (
                "GET /v1.41/distribution/a.test/b/json ",
                Some(Request::Remote),
            ),
            ("POST /v1.41/build?t=x", Some(Request::Remote)),
            ("POST /something/new ", Some(Request::Remote)),
            ("GET /images/%73earch ", Some(Request::Remote)),
            ("GET /images/se", Some(Request::Remote)),
            ("POST /volumes/create ", Some(Request::Local)),
            ("POST /images/a.test/b/tag?repo=c", Some(Request::Local)),
            ("HEAD /_ping HTTP/1.1", Some(Request::Local)),
            ("PRI * HTTP/2.0", None),
        ];
        for (write, expected) in cases {
            assert_eq!(Request::parse(write.as_bytes()), expected, "{write}");
        }
    }

    #[test]
    fn only_host_lookups_and_starts_are_of_interest() {
        let nscd = |kind: u32| {
            [
                &[2, kind, 7].map(u32::to_ne_bytes).concat()[..],
                b"A.test\0",
            ]
            .concat()
        };
        assert_eq!(
            ServiceRequest::parse(&nscd(14)),
            Some(ServiceRequest::Lookup("a.test".into()))
        );
        assert_eq!(ServiceRequest::parse(&nscd(0)), None, "a user's name");
        let bus =
            |text: &str| ServiceRequest::parse(format!("l\x01org.freedesktop.{text}\0").as_bytes());
        assert_eq!(
            bus("resolve1\0ResolveHostname"),
            Some(ServiceRequest::UnreadLookup)
        );
        assert_eq!(
            bus("systemd1\0StartTransientUnit"),
            Some(ServiceRequest::Systemd)
        );
        assert_eq!(bus("systemd1\0GetAll"), None);
    }
}
