//! Files and memory, from the comparison to every view.

use runprint_diff::{Aliases, Head};
use runprint_model::v1::*;
use runprint_policy::{Detail, Outcome, Policy, suggest_policy};
use runprint_render::{Masks, Options, Public, execution_summary, terminal};

use crate::{
    build::*,
    review::{after_push, agreed, news, on},
};

/// Each line is `PROGRAM[+PACKAGE] KEY NAME [PATH [WRITER[+PACKAGE]]]`.
fn watched(lines: &[&str]) -> Profile {
    let lineage = |who: &str| {
        let (program, package) = who.split_at(who.find('+').unwrap_or(who.len()));
        let line = format!("Install: bash {program} > a.test {package}");
        job("", &[line.trim_end()]).associations.remove(0).lineage
    };
    let mut profile = job("test", &[REGISTRY]);
    profile.capture.as_mut().unwrap().sensors = (1..=5).collect();
    for line in lines {
        let words: Vec<_> = line.split(' ').collect();
        let kinds = ["", "read", "memory_of", "environment_of", "wrote", "ran"];
        profile.accesses.push(Access {
            kind: kinds
                .iter()
                .position(|it| *it == words[1])
                .unwrap()
                .try_into()
                .unwrap(),
            lineage: lineage(words[0]),
            name: words[2].into(),
            path: words.get(3).copied().unwrap_or_default().into(),
            way: AccessWay::Opened.into(),
            writer: words.get(4).and_then(|it| lineage(it)),
            first_at: None,
        });
    }
    profile
}

fn against(now: &[&str], before: &[&str]) -> Head {
    head([on(&watched(now), &[&watched(before)])])
}

#[test]
fn they_compare_by_name_program_and_package_and_never_by_path() {
    let before = [
        "node read npm /a/.npmrc",
        "python3.11 wrote python-startup /a/tool-1.2.pth",
        "app-1a2b3c4d5e ran app-1a2b3c4d5e /a x86_64-linux-gnu-ld.bfd",
        "esbuild ran esbuild /a node",
    ];
    for (line, is_new) in [
        ("node read npm /b/.npmrc", false),
        ("node+left-pad read npm /a/.npmrc", true),
        ("cat read npm /a/.npmrc", true),
        ("node read aws /a/.aws/credentials", true),
        ("python3.12 wrote python-startup /b/tool-1.3.pth", false),
        ("python3.12 wrote python-startup /a/other.pth", true),
        ("other+ring ran other /b rust-lld", false),
        ("other ran other /b ld.bfd+left-pad", true),
        ("app-9f8e7d6c5b ran app-9f8e7d6c5b /b tar", false),
        ("esbuild ran esbuild /b curl+left-pad", true),
        ("helper ran helper /b node", true),
    ] {
        let outcome = if is_new { Outcome::Hold } else { Outcome::Pass };
        assert_eq!(agreed(&against(&[line], &before), ""), outcome, "{line}");
    }
}

#[test]
fn an_older_baseline_makes_nothing_new_but_the_workers_memory_always_is() {
    let (usual, theft) = ("node read npm /a/.npmrc", "python3 memory_of Runner.Worker");
    let older = job("test", &[REGISTRY]);
    let upgraded = head([on(&watched(&[usual]), &[&older])]);
    assert_eq!(agreed(&upgraded, ""), Outcome::Pass);
    assert!(review(&upgraded).contains("Nothing new, compared with the last run on <code>main</code> · files and memory not compared"));

    for base in [older, watched(&[theft])] {
        let head = head([after_push(
            &watched(&[theft]),
            on(&watched(&[theft]), &[&base]),
        )]);
        assert_eq!(agreed(&head, ""), Outcome::Hold);
        assert!(
            news(&head)[0].ends_with("already in `ccccccc`")
                && !review(&head).contains("no change")
        );
        assert_eq!(
            agreed(&head, "[[allow]]\nmemory_of = 'Runner.Worker'"),
            Outcome::Pass
        );
    }
}

#[test]
fn a_rule_allows_only_the_kind_that_it_names() {
    let head = against(&["cat+left-pad read aws /a/.aws/credentials"], &[]);
    for (rule, outcome) in [
        ("read = 'aws'", Outcome::Pass),
        (
            "read = ['ssh', 'a*']\npackage = 'left-pad'\ndestination = 'a.test'",
            Outcome::Pass,
        ),
        ("read = 'aws'\nprocess = 'node'", Outcome::Hold),
        ("read = 'ssh'", Outcome::Hold),
        ("wrote = '*'", Outcome::Hold),
        ("destination = '**'", Outcome::Hold),
    ] {
        assert_eq!(
            agreed(&head, &format!("[[allow]]\n{rule}")),
            outcome,
            "{rule}"
        );
    }
    let error = Policy::parse(b"\n[[allow]]\njob = 'test'")
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("line 2, column 1: missing field `destination`, `read`"),
        "{error}"
    );
}

#[test]
fn a_suggested_policy_allows_all_of_it_but_the_workers_memory() {
    let mut lines = vec![
        "cat read aws /a",
        "sed wrote source a.c",
        "ps environment_of Runner.Worker",
        "x-1a2b3c4d5e ran x-1a2b3c4d5e /a curl",
    ];
    for outcome in [Outcome::Pass, Outcome::Hold] {
        let rules = suggest_policy(&[watched(&lines)], Detail::Package, &Aliases::default());
        assert_eq!(agreed(&against(&lines, &[]), &rules), outcome, "{rules}");
        lines.push("gdb memory_of Runner.Worker");
    }
}

#[test]
fn every_view_has_the_particulars_as_masked_and_inert_text() {
    let path = "/db.corp.test/`<b>\n";
    let mut now = watched(&[
        &format!("cat read aws {path}"),
        "cat read ssh /b",
        "<i> ran <i> /c curl+left-pad",
    ]);
    let script = Script {
        program: "node".into(),
        path: path.into(),
        package: None,
    };
    now.accesses[0].lineage.as_mut().unwrap().script = Some(script);
    let masks = Masks::new(&["corp.test"], b"made up", &options().aliases).unwrap();
    let head = Public::new(head([on(&now, &[&watched(&[])])]), &masks);
    assert_eq!(news(&head).len(), 2);
    assert!(
        news(&head)[1].starts_with("`cat` read credentials: **`aws`**, **`ssh`** · `/"),
        "{:?}",
        news(&head)
    );
    let (job, aliases) = (&head.jobs[0], Aliases::default());
    for view in [
        runprint_render::render(&head, &Options::default()).into_inner(),
        judge(&head, "").markdown(),
        execution_summary(&job.latest[0]),
        terminal::profile_tree(&job.latest[0]),
        terminal::changes(&job.comparison(&aliases, |_| ProfileSummary::default())),
    ] {
        for part in [
            "aws",
            "masked.invalid",
            "written by",
            "curl of npm:left-pad@1.0.0",
            "under ",
            "opened",
        ] {
            assert!(view.contains(part), "{part}\n{view}");
        }
        assert!(
            !view.contains("db.corp") && !view.contains("`<b>") && !view.contains("<i> "),
            "{view}"
        );
    }
}
