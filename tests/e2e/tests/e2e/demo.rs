//! The demo, as a person at a terminal meets it.

use std::{fs::File, io::Read, process::Command};

use nix::{
    pty::openpty,
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use runprint_rig::{browser::Browser, net, tools};

#[test]
fn on_a_terminal_one_address_leads_to_every_page_with_no_sign_in() {
    if !runprint_rig::can_load_probes() {
        return;
    }
    net::isolate();
    let terminal = openpty(None, None).unwrap();
    let mut demo = Command::new(tools::built("runprint-demo"))
        .stdout(terminal.slave.try_clone().unwrap())
        .stderr(terminal.slave)
        .spawn()
        .unwrap();
    let (mut screen, mut shown) = (File::from(terminal.master), Vec::new());
    while !shown.ends_with(b"Ctrl-C") {
        let mut byte = [0];
        let read = screen.read_exact(&mut byte);
        assert!(read.is_ok(), "{}", String::from_utf8_lossy(&shown));
        shown.extend(byte);
    }
    let shown = String::from_utf8(shown).unwrap();
    let clicked = std::panic::catch_unwind(|| click_through(&shown));
    kill(Pid::from_raw(demo.id().cast_signed()), Signal::SIGINT).unwrap();
    assert!(demo.wait().unwrap().success() && clicked.is_ok(), "{shown}");
}

fn click_through(shown: &str) {
    assert!(shown.contains("* npm:tiny-color@2.0.1 reached collector[.]test"));
    let addresses: Vec<_> = shown
        .split_whitespace()
        .filter(|it| it.contains("://"))
        .collect();
    let [address] = addresses[..] else {
        panic!("{addresses:?}")
    };
    let browser = Browser::start();
    let tab = browser.tab();
    tab.goto(address);
    assert!(tab.text("#comment").contains("2 new findings"));
    assert_eq!(tab.count("#comment .plus"), 2);
    tab.set_viewport(912, 800);
    tab.screenshot("demo");
    tab.set_viewport(1200, 800);

    let links = tab.eval("[...document.links].map(it => it.href)");
    for link in links.as_array().unwrap() {
        tab.goto(link.as_str().unwrap());
        assert_eq!(
            tab.eval("performance.getEntriesByType('navigation')[0].responseStatus"),
            200,
            "{link}"
        );
    }
    for (link, said) in [
        ("#report", "collector[.]test added npm:tiny-color@2.0.1"),
        ("#search", "npm:tiny-color@2.0.1"),
        ("#walkthrough", "chart-kit 1.4.1 is a patch release"),
        ("#alerts", "curl reached uploads[.]test"),
    ] {
        tab.goto(address);
        tab.follow(link);
        assert!(tab.text("main").contains(said), "{}", tab.text("main"));
        assert!(!tab.text("body").contains("Sign in to"));
        tab.screenshot(&format!("demo-{}", &link[1..]));
    }
    tab.follow("main a[href*='/alerts/']");
    tab.click("[name=reason]");
    tab.type_text("Our coverage service");
    tab.follow("form:has([name=reason]) button");
    assert!(tab.text("main").contains("Our coverage service"));
    assert_eq!(tab.problems(), [""; 0]);
}
