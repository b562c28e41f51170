//! Pages that repeat what the code says.

use std::{fs, path::Path, process::Command};

use runprint_rig::tools;

use crate::support::{guide, in_checkout, outcome, read};

#[test]
fn the_settings_reference_is_current() {
    let mut command = Command::new(in_checkout("packaging/settings-page.sh"));
    let (succeeded, page) = outcome(command.arg(tools::build_folder()));
    assert!(succeeded, "{page}");
    let committed = read(in_checkout("docs/settings.md"));
    let new = page.lines().find(|line| !committed.contains(line));
    assert!(
        page == committed,
        "docs/settings.md is out of date: run `make settings`. Its first lack: {new:?}"
    );
}

#[test]
fn runprint_says_where_the_agent_comes_from() {
    let (_, help) = outcome(Command::new(tools::built("runprint")).arg("--help"));
    assert!(help.contains("cargo install --locked --git URL runprint-agent"));
}

/// The Rust files below the folder, with each string that goes on in the next line joined up.
fn source_in(folder: &Path) -> String {
    let entries = fs::read_dir(folder).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let text = |path: std::path::PathBuf| match path.extension() {
        Some(extension) if extension == "rs" => {
            read(&path).split("\\\n").map(str::trim_start).collect()
        }
        None if path.is_dir() && !path.ends_with("tests") => source_in(&path),
        _ => String::new(),
    };
    paths.map(text).collect()
}

#[test]
fn troubleshooting_quotes_what_the_programs_say() {
    let folders = ["agent", "api", "cli", "commenter", "ingest", "libs"];
    let source = folders.map(|name| source_in(&in_checkout(name))).concat();
    let page = read(in_checkout("docs/troubleshooting.md"));
    let first_cells = page
        .lines()
        .filter_map(|row| row.strip_prefix("| ")?.split(" | ").next());
    let quotes = first_cells.flat_map(|cell| cell.split('"').skip(1).step_by(2));
    let parts: Vec<_> = quotes.flat_map(|quote| quote.split('…')).collect();
    assert!(parts.len() > 20);
    let unknown = parts.iter().filter(|part| !source.contains(part.trim()));
    assert_eq!(unknown.collect::<Vec<_>>(), [] as [&&str; 0]);
}

/// As GitHub makes them from headings.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        let kept = words.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
        kept.replace(' ', "-")
    };
    headings.map(anchor).collect()
}

fn manual() -> Vec<std::path::PathBuf> {
    let folders = ["", "docs", "docs/guides"].map(|it| fs::read_dir(in_checkout(it)).unwrap());
    let paths = folders
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    paths
        .filter(|page| page.extension().is_some_and(|it| it == "md"))
        .collect()
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let pages = manual();
    let (mut checked, mut broken) = (0, Vec::new());
    for page in &pages {
        let text = read(page);
        let prose: String = text.split("```").step_by(2).collect();
        let links = prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split_once(')'));
        // Neither a URL nor a placeholder.
        for (link, _) in links.filter(|(link, _)| !link.contains([':', '<'])) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_anchor = || anchors(&read(&target)).iter().any(|found| found == anchor);
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.display()));
            }
            checked += 1;
        }
    }
    assert!(broken.is_empty() && checked > 50, "{broken:#?}");
}

#[test]
fn the_cargo_guide_works_or_says_why_and_never_costs_the_token() {
    runprint_rig::net::isolate();
    let home = tempfile::tempdir().unwrap();
    let [_install, start] = guide("deployment", "With cargo");
    // The agent's part needs root, and is run by `make test-install`.
    let script =
        format!("sudo() {{ echo \"would run $*\" >>sudo.log; }}\n{start}\nkill $(jobs -p); wait");
    let path = format!("{}:/usr/bin:/bin", tools::build_folder().display());
    let run = || {
        let mut bash = Command::new("bash");
        bash.env_clear()
            .env("PATH", &path)
            .env("RUNPRINT_GITHUB_API_URL", "http://127.0.0.1:9");
        outcome(bash.current_dir(&home).args(["-c", &script])).1
    };
    let said = run();
    assert!(said.contains("github-token: No such file"), "{said}");
    assert!(!home.path().join("sudo.log").exists());
    let token = read(home.path().join("agent-token"));
    fs::write(home.path().join("github-token"), "a-made-up-token").unwrap();
    for _ in 0..2 {
        let said = run();
        assert!(
            read(home.path().join("sudo.log")).contains("enrol"),
            "{said}"
        );
        fs::remove_file(home.path().join("sudo.log")).unwrap();
    }
    assert!(token.len() > 16 && read(home.path().join("agent-token")) == token);
}
