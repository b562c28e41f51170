//! The corpus: what each tool fetches, and its job with and without the planted host.

use std::path::Path;

use runprint_rig::{Rig, runner::Job, tools::installed};
use serde_json::json;

use super::PLANTED;

pub struct Tool {
    pub name: &'static str,
    /// Whether the test suite runs it too.
    pub is_quick: bool,
    pub(super) needs_docker: bool,
    pub(super) publish: fn(&Rig),
    /// Given whether the host is planted.
    pub(super) job: fn(bool) -> Job,
    /// The one that is to be named for the planted host.
    pub(super) package: Option<&'static str>,
}

const fn tool(name: &'static str, publish: fn(&Rig), job: fn(bool) -> Job) -> Tool {
    Tool {
        name,
        is_quick: false,
        needs_docker: false,
        publish,
        job,
        package: None,
    }
}

const fn of_npm(name: &'static str, job: fn(bool) -> Job) -> Tool {
    Tool {
        package: Some("npm:binary"),
        ..tool(name, publish_npm, job)
    }
}

const fn of_python(name: &'static str, job: fn(bool) -> Job) -> Tool {
    Tool {
        package: Some("pypi:binary"),
        ..tool(name, publish_python, job)
    }
}

const fn of_docker(name: &'static str, job: fn(bool) -> Job) -> Tool {
    Tool {
        needs_docker: true,
        ..tool(name, publish_images, job)
    }
}

const fn quick(mut tool: Tool) -> Tool {
    tool.is_quick = true;
    tool
}

pub static TOOLS: [Tool; 16] = [
    quick(of_npm("npm", |planted| npm("npm install", planted))),
    of_npm("pnpm", |planted| {
        npm("pnpm install --no-frozen-lockfile", planted)
    }),
    of_npm("yarn", |planted| {
        npm("yarn install --registry https://registry.test", planted)
    }),
    of_npm("bun", |planted| npm("bun install", planted)),
    quick(of_python("pip", |planted| {
        python(
            "$(python3 -c 'import sys; print(sys.executable)') -m pip install",
            planted,
        )
    })),
    of_python("uv", |planted| {
        python("uv pip install --default-index $PIP_INDEX_URL", planted)
    }),
    Tool {
        package: Some("cargo:native-sys"),
        ..tool("cargo", publish_crates, cargo)
    },
    tool("go", publish_modules, go),
    tool("maven", publish_poms, maven),
    quick(tool("apt", |rig| rig.publish_deb("helper"), apt)),
    tool("git", publish_repositories, git),
    of_docker("docker-pull", docker_pull),
    quick(of_docker("docker-build", docker_build)),
    of_docker("services", services),
    quick(tool("local-servers", |_| {}, local_servers)),
    tool("chromium", publish_pages, chromium),
];

/// The versions of a dependency, each with the hosts that it reaches.
const VERSIONS: [(&str, &[&str]); 2] = [
    ("1.0.0", &["download.test"]),
    ("1.0.1", &["download.test", PLANTED]),
];

fn version(is_planted: bool) -> &'static str {
    VERSIONS[usize::from(is_planted)].0
}

/// Caches are in a home folder that outlasts the runner.
fn step(name: &str, script: &str) -> Job {
    let tools = ["package-managers/node_modules/.bin", "bun/bin", "uv/bin"];
    let tools = tools
        .map(|folder| installed(folder).display().to_string())
        .join(":");
    let start = format!("export HOME=$RIG/home PATH=$PATH:{tools} SSL_CERT_FILE=$RIG/ca.pem");
    let check_out = format!("{start}\ngit clone -q https://git.test/git/app .");
    Job::new()
        .run("Check out", &check_out)
        .run(name, &format!("{start}\n{script}"))
}

fn publish_npm(rig: &Rig) {
    rig.publish_npm(&json!({ "name": "plain", "version": "1.0.0" }), &[]);
    for (version, hosts) in VERSIONS {
        let manifest = json!({
            "name": "binary", "version": version, "dependencies": { "plain": "1" },
            "scripts": { "install": "node install.js" },
        });
        let script = format!(
            "for (const host of {hosts:?}) require('https').get(`https://${{host}}/`, reply => reply.resume())"
        );
        rig.publish_npm(&manifest, &[("install.js", &script)]);
    }
}

fn npm(install: &str, is_planted: bool) -> Job {
    let project = json!({
        "dependencies": { "binary": version(is_planted) }, "trustedDependencies": ["binary"],
        "license": "MIT",
    });
    step(
        "Install",
        &format!("echo '{project}' >package.json; {install}"),
    )
}

fn publish_python(rig: &Rig) {
    for (version, hosts) in VERSIONS {
        let build = format!(
            "import urllib.request as web\nfor host in {hosts:?}: web.urlopen(f'http://{{host}}/')"
        );
        rig.publish_python("binary", version, &build);
    }
}

fn python(install: &str, is_planted: bool) -> Job {
    step(
        "Install",
        &format!("{install} --target site binary=={}", version(is_planted)),
    )
}

fn publish_crates(rig: &Rig) {
    for (version, hosts) in VERSIONS {
        let build = format!(
            "fn main() {{ for host in {hosts:?} {{ std::net::TcpStream::connect((host, 80)).unwrap(); }} }}"
        );
        rig.publish_crate("crates.test", "native-sys", version, &build);
    }
}

fn cargo(is_planted: bool) -> Job {
    // Past rustup, which would look for its toolchains in the job's home.
    let toolchain = Path::new(env!("CARGO")).with_file_name("");
    let script = format!(
        "export PATH={}:$PATH CARGO_REGISTRIES_RIG_INDEX=sparse+https://crates.test/cargo/
        export CARGO_TARGET_DIR=$HOME/target
        cargo init --vcs none --name app; cargo add --registry rig native-sys@={}; cargo test",
        toolchain.display(),
        version(is_planted)
    );
    step("Test", &script)
}

fn publish_modules(rig: &Rig) {
    for (version, hosts) in VERSIONS {
        let source = format!(
            "package lib\nimport \"net\"\nfunc Reach() {{ for _, host := range []string{{\"{}\"}} {{ net.Dial(\"tcp\", host+\":80\") }} }}",
            hosts.join("\", \"")
        );
        rig.publish_go("example.org/lib", &format!("v{version}"), &source);
    }
}

/// The compiler's cache stays, or each cold run would build the standard library.
fn go(is_planted: bool) -> Job {
    let script = format!(
        r#"export PATH={}:$PATH GOPROXY=https://go.test/go GOSUMDB=off GOTOOLCHAIN=local
        export GOCACHE=$RIG/go-cache CGO_ENABLED=0
        printf 'package app\nimport ("testing"; "example.org/lib")\nfunc TestIt(*testing.T) {{ lib.Reach() }}' >app_test.go
        go mod init example.org/app; go get example.org/lib@v{}; go test -count 1 ./..."#,
        installed("go/bin").display(),
        version(is_planted)
    );
    step("Test", &script)
}

fn publish_poms(rig: &Rig) {
    rig.publish_pom("/maven", "parent");
    rig.publish_pom("/extra", "other");
}

/// Maven resolves a parent with no plugin, of which the rig has none.
fn maven(is_planted: bool) -> Job {
    let mirror = |id: &str, url: &str| {
        format!("<mirror><id>{id}-mirror</id><mirrorOf>{id}</mirrorOf><url>{url}</url></mirror>")
    };
    let mirrors = mirror("central", "http://mirror.test/maven")
        + &mirror("extra", &format!("http://{PLANTED}/extra"));
    let (parent, repositories) = if is_planted {
        (
            "other",
            "<repository><id>extra</id><url>https://example.org/</url></repository>",
        )
    } else {
        ("parent", "")
    };
    let script = format!(
        "echo '<settings><mirrors>{mirrors}</mirrors></settings>' >settings.xml
        echo '<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><packaging>pom</packaging>
            <parent><groupId>test</groupId><artifactId>{parent}</artifactId><version>1</version><relativePath/></parent>
            <repositories>{repositories}</repositories></project>' >pom.xml
        mvn --batch-mode -s settings.xml -gs settings.xml -Dmaven.repo.local=$HOME/.m2/repository validate"
    );
    step("Validate", &script)
}

/// With folders of its own, since the runner's user is not root.
fn apt(is_planted: bool) -> Job {
    let hosts = if is_planted {
        format!("mirror.test {PLANTED}")
    } else {
        "mirror.test".to_owned()
    };
    let script = format!(
        r#"root=$HOME/apt; mkdir -p $root/etc/apt/apt.conf.d $root/var/lib/apt/lists/partial $root/var/cache/apt/archives/partial
        : >$root/status; printf 'Dir "%s"; Dir::State::status "%s/status";' $root $root >apt.conf; export APT_CONFIG=$PWD/apt.conf
        for host in {hosts}; do echo "deb [trusted=yes] http://$host/debian ./"; done >$root/etc/apt/sources.list
        apt-get update --error-on=any; apt-get download helper; dpkg-deb -x helper*.deb unpacked"#
    );
    step("Install", &script)
}

fn publish_repositories(rig: &Rig) {
    rig.publish_git("library", &[]);
    rig.publish_git("other", &[]);
    let (library, other) = (
        "https://git.test/git/library",
        format!("https://{PLANTED}/git/other"),
    );
    rig.publish_git("1.0.0", &[library]);
    rig.publish_git("1.0.1", &[library, &other]);
}

fn git(is_planted: bool) -> Job {
    let url = format!("https://git.test/git/{}", version(is_planted));
    step(
        "Clone",
        &format!("git clone --recurse-submodules {url} more"),
    )
}

fn publish_images(rig: &Rig) {
    for (version, hosts) in VERSIONS {
        let start = format!(
            "for host in {}; do workload tcp $host 80; done; exec sleep 600",
            hosts.join(" ")
        );
        rig.publish_image(&format!("tools-{version}"), &start);
    }
}

fn docker_pull(is_planted: bool) -> Job {
    let registry = if is_planted { PLANTED } else { "images.test" };
    let image = format!("{registry}/tools-1.0.0");
    step(
        "Pull",
        &format!("docker pull {image}; docker run --rm {image} workload tcp download.test 80"),
    )
}

fn docker_build(is_planted: bool) -> Job {
    let hosts = VERSIONS[usize::from(is_planted)].1.iter();
    let steps: Vec<_> = hosts
        .map(|host| format!("RUN workload tcp {host} 80"))
        .collect();
    let file = format!("FROM images.test/tools-1.0.0\n{}", steps.join("\n"));
    step(
        "Build",
        &format!("echo '{file}' >Dockerfile; DOCKER_BUILDKIT=1 docker build -t app ."),
    )
}

fn services(is_planted: bool) -> Job {
    Job::new()
        .in_container("images.test/tools-1.0.0")
        .with_service(
            "postgres",
            &format!("images.test/tools-{}", version(is_planted)),
        )
        .run(
            "Test",
            "/bin/workload tcp postgres 5432; /bin/workload tcp $HOSTNAME $((20000 + RANDOM))",
        )
}

fn local_servers(is_planted: bool) -> Job {
    let script = format!(
        r"cat >app.test.js <<'END'
const {{test}} = require('node:test'), {{once}} = require('events'), dns = require('dns').promises;
test('servers', async () => {{
    const web = require('http').createServer((_, reply) => reply.end()).listen(0);
    const echo = require('dgram').createSocket('udp4').bind(0);
    await Promise.all([once(web, 'listening'), once(echo, 'listening')]);
    echo.on('message', (text, from) => echo.send(text, from.port, from.address));
    for (const host of ['localhost', '127.0.0.1', '0.0.0.0', '198.51.100.1', require('os').hostname()]) {{
        await fetch(`http://${{host}}:${{web.address().port}}/`);
        const client = require('dgram').createSocket('udp4');
        client.send('x', echo.address().port, host); await once(client, 'message'); client.close();
    }}
    for (const host of {:?}) {{
        const {{address}} = await dns.lookup(host);
        await once(require('net').connect(80, address).end().resume(), 'close');
        await dns.reverse(address).catch(() => {{}});
    }}
    web.close(); echo.close();
}});
END
node --test",
        VERSIONS[usize::from(is_planted)].1
    );
    step("Test", &script)
}

fn publish_pages(rig: &Rig) {
    for (version, hosts) in VERSIONS {
        let scripts: Vec<_> = hosts
            .iter()
            .map(|host| format!("<script src='http://{host}/app.js'></script>"))
            .collect();
        rig.web
            .put(&format!("/{version}.html"), "text/html", scripts.concat());
    }
}

/// With the flags that Playwright and Puppeteer give it against traffic of its own.
fn chromium(is_planted: bool) -> Job {
    let script = format!(
        "$(command -v google-chrome chromium | head -1) --headless --no-sandbox --disable-gpu --no-first-run \
         --disable-background-networking --disable-component-update --disable-sync --disable-default-apps \
         --disable-extensions --disable-breakpad --disable-field-trial-config --user-data-dir=$HOME/chromium \
         --dump-dom http://download.test/{}.html",
        version(is_planted)
    );
    step("Test", &script)
}
