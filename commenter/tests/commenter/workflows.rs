//! Adding the action to workflow files as people write them.

use runprint_commenter::workflows::{Action, add_action, reporting};

const STEP: &str = "- uses: acme/runprint/action@v1";
/// A line with `+` at its start is one that must be added.
const WORKFLOW: &str = r#"# Ünïcode first.
name: "CI [main]"
on: [push, pull_request]
jobs:
  usual:
    runs-on: ubuntu-latest
    steps:   # keep me
+      STEP

      # Checks out.
      - uses: actions/checkout@v5
      - run: |
          steps:
            - not one
  flush:
    "steps": &shared
+    STEP
    -
      run: make
  alias:
    steps: *shared
  called: {uses: ./.github/workflows/other.yml}
  flow:
    steps: [{run: make}]
  contained:
    container: images.example.org/builder
    steps:
      - run: make
  mac:
    runs-on: [macOS-15]
    steps:
      - run: make"#;

fn action() -> Action {
    " - uses: acme/runprint/action@v1 # pasted".parse().unwrap()
}

#[test]
fn only_the_one_line_is_added_however_the_file_was_saved() {
    let before: Vec<_> = WORKFLOW.lines().filter(|it| !it.starts_with('+')).collect();
    let after = WORKFLOW.replace("\n+", "\n").replace("STEP", STEP);
    for (start, end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let edited =
            add_action("ci.yml", &(start.to_owned() + &before.join(end)), &action()).unwrap();
        assert_eq!(edited.text, start.to_owned() + &after.replace('\n', end));
        assert_eq!(edited.name.unwrap(), "CI [main]");
        let remarks = edited
            .remarks
            .iter()
            .map(|it| it.split(',').next().unwrap());
        assert_eq!(
            remarks.collect::<Vec<_>>(),
            [
                "usual: added the action",
                "flush: added the action",
                "flow: left out",
                "contained: left out",
                "mac: left out"
            ]
        );
        assert_eq!(
            add_action("ci.yml", &edited.text, &action()).unwrap().text,
            edited.text
        );
    }
}

#[test]
fn what_is_no_workflow_or_no_action_is_refused_with_its_cause() {
    for (text, cause) in [
        ("", "empty"),
        ("on: push", "no jobs"),
        ("jobs:\n  a: [\n", "not valid YAML"),
    ] {
        let error = add_action("ci.yml", text, &action()).err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
    for text in [
        "acme/runprint@v1",
        "acme/runprint/action",
        "acme/runprint/action@${{ x }}",
    ] {
        assert!(text.parse::<Action>().is_err(), "{text}");
    }
}

#[test]
fn the_reporting_workflow_names_each_workflow_and_keeps_what_was_edited() {
    let name = |text| add_action("a.yml", text, &action()).unwrap().name;
    assert_eq!(
        name("on: push\njobs: {}").unwrap(),
        ".github/workflows/a.yml"
    );
    assert_eq!(name("on: {workflow_call: {}}\njobs: {}"), None);
    let edited = reporting(None, &["CI".into()].into(), &action()).unwrap() + "# mine\n";
    let text = reporting(
        Some(&edited),
        &["C++ \"all\"".into(), "Docs".into()].into(),
        &action(),
    )
    .unwrap();
    assert_eq!(
        text,
        edited.replace(r#"["CI"]"#, r#"["C\\+\\+ \"all\"", "Docs"]"#)
    );
    assert!(text.contains("- uses: acme/runprint/action/report@v1\n"));
}
