//! The guide to virtual machines and the other ways to install, followed on a host of their own.

use std::fs;

use runprint_rig::Rig;

use crate::{
    github::GitHub,
    host::Host,
    support::{Shell, assert_says, guide, prepared, read},
};

const VMS: &str = "guides/virtual-machines";
const RUNNER: &str = "/home/ci/actions-runner";
const UNIT: &str = "actions.runner.acme.vm-1";
/// The kernel's numbers of `DAC_READ_SEARCH`, `NET_ADMIN`, `SYS_PTRACE`, `PERFMON` and `BPF`.
const CAPABILITIES: u64 = 1 << 2 | 1 << 12 | 1 << 19 | 1 << 38 | 1 << 39;
const WAIT: &str = "touch /tmp/waiting; until [ -e /tmp/go ]; do sleep 0.1; done";
const RECORD: &str = "sudo runprint record -- curl -s -o /dev/null http://first.test/";

/// Opens the address in setup.log, submits the form there, and goes where GitHub sends it.
const BROWSER: &str = r#"timeout 90 sh -c 'until grep -qs state= setup.log; do sleep 0.1; done'
    page=$(curl -sf "$(grep state= setup.log)")
    attribute() { sed -n "s/.* $1=\"\([^\"]*\).*/\1/p" <<<"$page" | sed 's/&quot;/"/g'; }
    back=$(curl -sf -o /dev/null -w '%{redirect_url}' --data-urlencode "manifest=$(attribute value)" "$(attribute action)")
    curl -sf "$back""#;

#[derive(Clone, Copy)]
enum Account {
    Token,
    App,
}

/// The whole guide to the services' package, which leaves `agent-token` in the home folder.
fn set_up_services(rig: &Rig, host: &Host, github: &GitHub, account: Account) {
    rig.dns.host("runprint.example.org", "198.51.100.40");
    let [install, certificate, settings, token] = guide(VMS, "Install the services");
    let api = github.api.api_url();
    let settings = settings.replace(
        "data-dir =",
        &format!("github-api-url = \"{api}\"\ndata-dir ="),
    );
    host.sh(&format!(
        "{install}systemctl is-active runprint\n{certificate}{settings}{token}"
    ));
    if let Account::App = account {
        github.api.install_app("acme");
        let [steps] = guide("deployment", "The GitHub App");
        let steps = steps.replace("--org", &format!("--github-api-url {api} --org"));
        host.sh(&format!(
            "sudo sed -i /^github-api-url/d /etc/runprint/services.toml
            ({steps}) >setup.log 2>&1 &\n{BROWSER}; wait $!"
        ));
    }
}

#[test]
#[ignore = "needs built packages"]
fn the_debs_record_through_an_upgrade_and_a_reboot_and_then_leave_nothing() {
    let rig = Rig::start();
    let (github, mut host) = (GitHub::start(&rig), Host::unpack(&rig));
    let (upgraded, at_boot) = (github.queue("upgrade", WAIT), github.queue("boot", ":"));
    let runner = host.add_runner(&upgraded.job, RUNNER, UNIT);
    let later = host.add_runner(&at_boot.job, "/srv/ci/later", "actions.runner.acme.later");
    let env = "ACTIONS_RUNNER_HOOK_JOB_COMPLETED=/opt/clean-up.sh\n";
    fs::write(runner.root.join(".env"), env).unwrap();
    let theirs = "echo Cleaned up. >>\"$GITHUB_STEP_SUMMARY\"";
    fs::write(host.root.join("opt/clean-up.sh"), theirs).unwrap();
    host.boot();
    let install_service = |folder| format!("sudo sh -c 'cd {folder} && ./svc.sh install nobody'");
    host.sh(&install_service(RUNNER));

    set_up_services(&rig, &host, &github, Account::Token);
    assert_says(&host.sh(RECORD), "first.test");
    let [install, enrol] = guide(VMS, "Install the agent");
    assert_says(&host.sh(&install), "runprint-agent enrol");
    host.sh_fails("systemctl is-active runprint-agent");
    let output = host.sh(&enrol);
    assert_says(&output, "runprint-agent.service is recording");
    assert_says(&output, "/srv/ci/later: added the hook.");
    assert_says(&output, "added the hook, which also runs /opt/clean-up.sh");
    set_up_services(&rig, &host, &github, Account::Token);
    assert_says(&host.sh(&format!("{install}{enrol}")), "kept the hook");
    check_hardening(&host);
    let main_pid = || host.sh("systemctl show --value -p MainPID runprint-agent");
    let first = main_pid();
    assert_says(&host.sh("sudo runprint-agent enrol"), "kept the hook");
    assert_eq!(main_pid(), first);

    host.sh(&format!("sudo systemctl start {UNIT}"));
    host.wait_until("test -e /tmp/waiting");
    host.sh("mkdir next; for deb in *.deb; do
            sudo dpkg-deb --raw-extract $deb tree; sudo sed -i 's/^Version: .*/&+next/' tree/DEBIAN/control
            sudo dpkg-deb -Znone --build tree next; sudo rm -r tree
        done");
    let [upgrade] = guide(VMS, "Upgrade");
    host.sh(&format!("cd next; {upgrade}touch /tmp/go"));
    assert_ne!(main_pid(), first);
    let summary = upgraded.expect_recorded_on(&runner).step_summary;
    assert_says(&summary, "first.test");
    assert_says(&summary, "Cleaned up.");

    host.sh(&format!("sudo systemctl disable --now {UNIT}"));
    host.sh(&install_service("/srv/ci/later"));
    host.reboot();
    assert_says(
        &at_boot.expect_recorded_on(&later).step_summary,
        "second.test",
    );
    let moment = |property, unit| {
        let shown = host.sh(&format!(
            "systemctl show --value -p {property}TimestampMonotonic {unit}"
        ));
        shown.trim().parse::<u64>().unwrap()
    };
    let recording = moment("ActiveEnter", "runprint-agent");
    assert!(0 < recording && recording < moment("ExecMainStart", "actions.runner.acme.later"));

    host.sh("sudo systemctl stop actions.runner.acme.later");
    check_removal(&host);
    assert_eq!(read(runner.root.join(".env")), env);
}

fn check_hardening(host: &Host) {
    let units = "runprint-agent.service runprint.service";
    let complaints = host.sh(&format!("sudo systemd-analyze verify --man=no {units}"));
    assert!(!complaints.contains("runprint"), "{complaints}");
    let status = host.sh("cat /proc/$(systemctl show --value -p MainPID runprint-agent)/status");
    assert_says(&status, &format!("CapEff:\t{CAPABILITIES:016x}"));
    assert_says(&status, "Seccomp:\t2");
    host.sh(
        "sudo nsenter --mount --target $(systemctl show --value -p MainPID runprint-agent) \\
        findmnt --noheadings -o OPTIONS / | grep ^ro,",
    );
    assert_eq!(
        host.sh("cd /etc/runprint; stat -c '%n %U %G %a' agent-token agent.toml services.toml"),
        "agent-token root root 600\nagent.toml root root 600\nservices.toml root runprint 640\n"
    );
    for file in ["/etc/runprint/agent-token", "/var/lib/runprint/store.db"] {
        let output = host.sh_fails(&format!("sudo -u nobody cat {file}"));
        assert_says(&output, "Permission denied");
    }
}

fn check_removal(host: &Host) {
    host.sh("sudo apt remove --yes runprint-agent runprint");
    host.sh_fails("systemctl is-active runprint-agent runprint");
    assert_eq!(host.sh("sudo find /sys/fs/bpf/runprint -mindepth 1"), "");
    host.sh("sudo test ! -e /etc/runprint/runprint-hook.sh");

    // What removal keeps is enough to go on.
    host.sh("sudo apt install --yes ./next/*.deb; systemctl is-active runprint-agent");
    assert_says(&host.sh("sudo runprint-agent enrol"), "accepts the token");

    host.sh("sudo apt purge --yes runprint-agent runprint");
    let left = host.sh("sudo find /etc /run /usr /var /srv /home/ci -path '*runprint*' ! -path '/run/systemd/*' | sort");
    let operators_own = ["", "/cert.pem", "/github-token", "/key.pem"];
    let operators_own = operators_own.map(|file| format!("/etc/runprint{file}\n"));
    assert_eq!(left, operators_own.concat());
}

#[test]
#[ignore = "needs built packages"]
fn the_tarball_records_as_a_service_and_unenrolling_stops_it() {
    let rig = Rig::start();
    let (github, mut host) = (GitHub::start(&rig), Host::unpack(&rig));
    let queued = github.queue("tarball", ":");
    // In none of the usual places, so that only its service gives it away.
    let runner = host.add_runner(&queued.job, "/data/ci/runner", UNIT);
    host.boot();
    host.sh("sudo sh -c 'cd /data/ci/runner && ./svc.sh install nobody'");
    set_up_services(&rig, &host, &github, Account::App);
    let [install] = guide("deployment", "Other ways to install");
    let [_deb, enrol] = guide(VMS, "Install the agent");
    let output = host.sh(&format!("{install}{enrol}sudo systemctl start {UNIT}"));
    assert_says(&output, "/data/ci/runner: added the hook.");
    assert_says(
        &queued.expect_recorded_on(&runner).step_summary,
        "second.test",
    );

    host.sh("sudo runprint-agent unenrol");
    host.sh_fails("systemctl is-active runprint-agent || systemctl is-enabled runprint-agent");
    assert_eq!(host.sh("sudo find /sys/fs/bpf/runprint -mindepth 1"), "");
    host.sh_fails("ls /etc/runprint/agent.toml || ls /etc/runprint/agent-token");
    assert_eq!(read(runner.root.join(".env")), "");

    host.sh("echo untried | sudo runprint-agent enrol --offline --ingest https://later.test --token-file -
        systemctl is-enabled runprint-agent");
    host.sh_fails("systemctl is-active runprint-agent");
}

#[test]
#[ignore = "needs what cargo install built"]
fn what_cargo_installs_records_and_serves_with_no_checkout() {
    let rig = Rig::start();
    let (github, mut host) = (GitHub::start(&rig), Host::unpack(&rig));
    let queued = github.queue("cargo", ":");
    let runner = host.add_runner(&queued.job, RUNNER, UNIT);
    let (installed, root) = (prepared("INSTALLED"), host.root.display());
    rig.sh(&format!("cp -r {installed} {root}/home/admin/.cargo"));
    host.boot();

    let [install, run] = guide("deployment", "With cargo");
    let (built_already, install) = install.split_once('\n').unwrap();
    assert_eq!(
        built_already,
        "cargo install --locked --git URL runprint runprint-agent"
    );
    host.sh(install);
    assert_says(&host.sh(RECORD), "first.test");
    let api = github.api.api_url();
    host.sh(&format!("export RUNPRINT_GITHUB_API_URL={api}\n{run}"));
    host.wait_until("grep recording agent.log");
    host.sh(&format!(
        "sudo sh -c 'cd {RUNNER} && ./svc.sh install nobody && ./svc.sh start'"
    ));
    assert_says(
        &queued.expect_recorded_on(&runner).step_summary,
        "second.test",
    );
}
