//! The table of metrics names exactly those that the code keeps.

use std::{collections::BTreeSet, fs, path::Path};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn collect_kept(folder: &Path, names: &mut BTreeSet<String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() && !path.ends_with("tests") {
            collect_kept(&path, names);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let source = fs::read_to_string(&path).unwrap();
            let calls =
                ["counter!(", "gauge!(", "histogram!("].map(|call| source.split(call).skip(1));
            for arguments in calls.into_iter().flatten() {
                let name = arguments.trim_start().strip_prefix("\"runprint_");
                let name =
                    name.unwrap_or_else(|| panic!("spell the metric out in {}", path.display()));
                names.insert(name.split_once('"').unwrap().0.to_owned());
            }
        }
    }
}

#[test]
fn every_metric_has_its_row_and_every_row_its_metric() {
    let (root, mut kept) = (Path::new(ROOT), BTreeSet::new());
    for folder in [
        "agent",
        "api",
        "cli",
        "commenter",
        "ingest",
        "libs",
        "profiler",
    ] {
        collect_kept(&root.join(folder), &mut kept);
    }
    let page = fs::read_to_string(root.join("docs/metrics.md")).unwrap();
    let rows = page.split_once("\n## Metrics\n").unwrap().1.lines();
    let names = rows.filter_map(|row| row.strip_prefix("| `")?.split_once('`'));
    let listed: BTreeSet<_> = names.map(|(name, _)| name.to_owned()).collect();
    let odd: Vec<_> = kept.symmetric_difference(&listed).collect();
    assert!(
        odd.is_empty() && !kept.is_empty(),
        "docs/metrics.md and the code differ in {odd:?}"
    );
}
