//! What a write to a local daemon's socket asks of it.

use memchr::memmem;

use super::cgroups::is_hex;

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
    /// The first bytes of a connection, in a protocol that we do not know.
    Unknown,
}

impl Request {
    /// `None` if the write is no HTTP request.
    pub fn parse(write: &[u8]) -> Option<Self> {
        // gRPC, which is BuildKit's own API, says nothing that we can read.
        if write.starts_with(b"PRI * HTTP/2") {
            return Some(Self::Remote);
        }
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

/// Whether a request's word for a container is its id or a prefix of that, rather than its name.
pub fn is_id(container: &str) -> bool {
    const SHORTEST_ID: usize = 12;
    container.len() >= SHORTEST_ID && is_hex(container)
}

/// Whether a D-Bus message asks systemd to start something.
pub fn starts_service(write: &[u8]) -> bool {
    let mentions = |text: &str| memmem::find(write, text.as_bytes()).is_some();
    mentions("org.freedesktop.systemd1")
        && ["Start", "Restart", "EnqueueUnitJob"]
            .into_iter()
            .any(mentions)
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
            ("PRI * HTTP/2.0", Some(Request::Remote)),
            ("{}", None),
        ];
        for (write, expected) in cases {
            assert_eq!(Request::parse(write.as_bytes()), expected, "{write}");
        }
    }

    #[test]
    fn only_a_start_is_of_interest_in_systemd() {
        let asks = |method| {
            starts_service(format!("l\x01org.freedesktop.systemd1\0{method}\0").as_bytes())
        };
        assert!(asks("StartTransientUnit") && !asks("GetAll"));
    }
}
