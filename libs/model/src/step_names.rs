//! Replaces step names that the runner logged unexpanded with GitHub's final ones.
//!
//! The two lists share no ids and GitHub's times are too coarse, so they are aligned by
//! order and text. A name changes only where every alignment agrees.

use crate::v1::{Step, StepNameSource};

/// GitHub's own entries, which start no step's process.
const FRAME: [&str; 2] = ["Set up job", "Complete job"];

pub fn correct(steps: &mut [Step], final_names: &[String]) {
    let names = final_names.iter().map(String::as_str);
    let names: Vec<_> = names.filter(|name| !FRAME.contains(name)).collect();
    // A composite action's inner steps repeat its number and name.
    let key = |step: &Step| (step.number, step.name.clone());
    let mut logged: Vec<_> = steps.iter().filter(|s| !s.scaffolding).map(key).collect();
    logged.dedup();
    logged.retain(|(_, logged)| names.iter().any(|name| fits(logged, name)));

    let templates = || logged.iter().map(|(_, name)| name.as_str());
    let earliest = align(templates(), names.iter().copied());
    let latest = align(templates().rev(), names.iter().copied().rev());
    let (Some(earliest), Some(latest)) = (earliest, latest) else {
        return;
    };
    let candidates = earliest.into_iter().zip(latest.into_iter().rev());
    for (logged, (first, last)) in logged.iter().zip(candidates) {
        if first == last && first != logged.1 {
            for step in steps.iter_mut().filter(|step| key(step) == *logged) {
                first.clone_into(&mut step.name);
                step.set_name_source(StepNameSource::GithubApi);
            }
        }
    }
}

/// For each template, the first name that fits after the one before it.
fn align<'a, 'b>(
    templates: impl Iterator<Item = &'b str>,
    mut names: impl Iterator<Item = &'a str>,
) -> Option<Vec<&'a str>> {
    templates
        .map(|template| names.find(|name| fits(template, name)))
        .collect()
}

/// Whether `name` is `template` with any text for each `${{ … }}`.
fn fits(template: &str, name: &str) -> bool {
    let mut parts = template.split("${{");
    let Some(mut rest) = name.strip_prefix(parts.next().unwrap_or_default()) else {
        return false;
    };
    let literals = parts.map(|part| part.split_once("}}").map_or("", |(_, after)| after));
    let mut literals: Vec<_> = literals.collect();
    let Some(last) = literals.pop() else {
        return rest.is_empty();
    };
    for literal in literals {
        match rest.split_once(literal) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn corrected(logged: &[(u32, &str)], names: &[&str]) -> Vec<String> {
        let step = |&(number, name): &(u32, &str)| Step {
            number,
            name: name.to_owned(),
            ..Step::default()
        };
        let mut steps: Vec<_> = logged.iter().map(step).collect();
        let names = [&["Set up job"], names, &["Complete job"]].concat();
        let names: Vec<_> = names.into_iter().map(str::to_owned).collect();
        correct(&mut steps, &names);
        steps.into_iter().map(|step| step.name).collect()
    }

    #[test]
    fn a_template_takes_the_final_name_at_its_place() {
        let publish = "Publish ${{ steps.meta.outputs.v }} to ${{ env.to }}!";
        let logged = [(1, "${{ a }}"), (2, publish), (2, publish), (3, publish)];
        let names = ["Build", "Publish 1 to a!", "Publish 2 to b!"];
        let expected = [names[0], names[1], names[1], names[2]];
        assert_eq!(corrected(&logged, &names), expected);
    }

    #[test]
    fn a_step_that_github_does_not_list_disturbs_no_other() {
        let logged = [(0, ""), (1, "__run"), (2, "Test ${{ v }}")];
        assert_eq!(corrected(&logged, &["Test 2"]), ["", "__run", "Test 2"]);
    }

    #[test]
    fn a_doubtful_name_stays() {
        let logged = [(1, "Test ${{ v }}")];
        assert_eq!(corrected(&logged, &["Test 1", "Test 2"]), [logged[0].1]);
        assert_eq!(corrected(&logged, &["Lint"]), [logged[0].1]);
    }
}
