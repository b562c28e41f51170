//! Validation against GitHub's API description and webhook schemas.

use std::{
    collections::{BTreeMap, HashMap},
    env, fs,
    path::PathBuf,
    sync::{Arc, LazyLock, Mutex},
};

use jsonschema::Validator;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::routes::Route;

const FOLDER: &str = "github-schemas-24.0.0-12.1.0";
const BODY: &str = "/content/application~1json/schema";

pub(crate) struct Schemas {
    rest: LazyLock<Document>,
    webhooks: LazyLock<Document>,
}

/// Entries stay unparsed until they are needed: a test uses a few of many thousands.
#[derive(Deserialize)]
struct Document {
    #[serde(alias = "webhooks")]
    paths: HashMap<String, Box<RawValue>>,
    components: HashMap<String, HashMap<String, Box<RawValue>>>,
    #[serde(skip)]
    entries: Mutex<HashMap<String, Arc<Value>>>,
    #[serde(skip)]
    validators: Mutex<HashMap<String, Arc<Validator>>>,
}

fn folder() -> PathBuf {
    let home = || PathBuf::from(env::var_os("HOME").unwrap_or_default()).join(".cache/runprint");
    let tools = env::var_os("RUNPRINT_TOOLS").map_or_else(home, PathBuf::from);
    tools.join(FOLDER)
}

impl Schemas {
    pub fn installed() -> &'static Self {
        static SCHEMAS: Schemas = Schemas {
            rest: LazyLock::new(|| Document::read("rest.json")),
            webhooks: LazyLock::new(|| Document::read("webhooks.json")),
        };
        let folder = folder();
        let cure = "run scripts/install-github-schemas.sh";
        assert!(folder.is_dir(), "no {}: {cure}", folder.display());
        // Read now, so that no request waits for it.
        LazyLock::force(&SCHEMAS.rest);
        &SCHEMAS
    }

    pub fn check_request(
        &self,
        route: &Route,
        query: &BTreeMap<String, String>,
        body: &Value,
    ) -> Vec<String> {
        let (entry, name) = (self.rest.entry(route.path), route.operation);
        let operation = &entry[route.method.to_lowercase()];
        if operation["operationId"] != name {
            return vec![format!("{name} is not {} {}", route.method, route.path)];
        }
        let mut found = Vec::new();
        for (key, text) in query {
            let declared = operation["parameters"].as_array().into_iter().flatten();
            let mut declared = declared.map(|parameter| self.rest.resolve(parameter));
            let Some(parameter) = declared.find(|p| p["in"] == "query" && p["name"] == **key)
            else {
                found.push(format!("{name} has no parameter {key}"));
                continue;
            };
            let schema = &parameter["schema"];
            let value = match serde_json::from_str(text) {
                Ok(value) if schema["type"] != "string" => value,
                // Described as a time, and documented to take the search syntax's comparisons.
                _ if key == "created" => json!(text.trim_start_matches(['<', '>', '='])),
                _ => json!(text),
            };
            found.extend(self.rest.check(&format!("{name} ?{key}"), schema, &value));
        }
        let request = &operation["requestBody"];
        match request.pointer(BODY) {
            Some(schema) if !body.is_null() || request["required"] == true => {
                found.extend(self.rest.check(&format!("{name} request"), schema, body));
            }
            None if !body.is_null() => found.push(format!("{name} takes no body")),
            _ => {}
        }
        found
    }

    pub fn check_reply(&self, route: &Route, status: u16, body: Option<&Value>) -> Vec<String> {
        let entry = self.rest.entry(route.path);
        let responses = &entry[route.method.to_lowercase()]["responses"];
        let response = self.rest.resolve(&responses[status.to_string()]);
        let label = format!("{} {status}", route.operation);
        match (response.pointer(BODY), body) {
            (Some(schema), _) => self.rest.check(&label, schema, body.unwrap_or_default()),
            // The description lists few of the errors that any operation can give.
            (None, Some(body)) if status >= 300 => {
                let schema = json!({"$ref": "#/components/schemas/basic-error"});
                self.rest.check("an error", &schema, body)
            }
            (None, None) if status >= 300 || !response.is_null() => Vec::new(),
            (None, _) => vec![format!("{label} is not described")],
        }
    }

    pub fn check_delivery(&self, event: &str, action: &str, payload: &Value) -> Vec<String> {
        let name = format!("{event}-{action}").replace('_', "-");
        let entry = self.webhooks.entry(&name);
        match entry["post"]["requestBody"].pointer(BODY) {
            Some(schema) => self.webhooks.check(&name, schema, payload),
            None => vec![format!("{name} is not described")],
        }
    }
}

impl Document {
    fn read(file: &str) -> Self {
        let text = fs::read_to_string(folder().join(file)).expect("read GitHub's schemas");
        serde_json::from_str(&text).expect("parse GitHub's schemas")
    }

    fn entry(&self, name: &str) -> Arc<Value> {
        let parse = || Arc::new(self.paths.get(name).map_or(Value::Null, |raw| parse(raw)));
        let mut entries = self.entries.lock().expect("no panic while parsing");
        Arc::clone(entries.entry(name.to_owned()).or_insert_with(parse))
    }

    fn resolve(&self, value: &Value) -> Value {
        let Some(reference) = value["$ref"].as_str() else {
            return value.clone();
        };
        let path: Vec<_> = reference.split('/').collect();
        parse(&self.components[path[2]][path[3]])
    }

    fn check(&self, label: &str, schema: &Value, value: &Value) -> Vec<String> {
        let mut validators = self.validators.lock().expect("no panic while compiling");
        let entry = validators.entry(label.to_owned());
        let validator = Arc::clone(entry.or_insert_with(|| Arc::new(self.compile(schema))));
        drop(validators);
        if validator.is_valid(value) {
            return Vec::new();
        }
        let errors = validator.iter_errors(value);
        errors
            .map(|error| {
                format!(
                    "{label} at {}: {:.300}",
                    error.instance_path,
                    error.to_string()
                )
            })
            .collect()
    }

    fn compile(&self, schema: &Value) -> Validator {
        let mut schema = schema.clone();
        self.inline(&mut schema);
        let options = jsonschema::draft202012::options().should_validate_formats(true);
        options.build(&schema).expect("a valid schema")
    }

    /// Replaces references, and turns the `nullable` of version 3.0 into JSON Schema.
    fn inline(&self, schema: &mut Value) {
        if schema["$ref"].is_string() {
            *schema = self.resolve(schema);
        }
        match schema {
            Value::Array(items) => items.iter_mut().for_each(|item| self.inline(item)),
            Value::Object(fields) => {
                fields.remove("example");
                fields.remove("examples");
                fields.values_mut().for_each(|field| self.inline(field));
                if fields.remove("nullable") == Some(json!(true)) {
                    *schema = json!({"if": {"type": "null"}, "else": schema.take()});
                }
            }
            _ => {}
        }
    }
}

fn parse(raw: &RawValue) -> Value {
    serde_json::from_str(raw.get()).expect("valid JSON")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{FakeGitHub, routes::ROUTES};

    fn route(operation: &str) -> &'static Route {
        let mut routes = ROUTES.iter();
        routes.find(|route| route.operation == operation).unwrap()
    }

    #[test]
    fn departures_from_the_schemas_are_found() {
        let schemas = Schemas::installed();
        let query = |key: &str, value: &str| [(key.to_owned(), value.to_owned())].into();
        let jobs = route("actions/list-jobs-for-workflow-run");
        let request = |query| schemas.check_request(jobs, &query, &Value::Null);
        assert_eq!(request(query("filter", "all")), [""; 0]);
        assert_eq!(request(query("filter", "every")).len(), 1);
        assert_eq!(request(query("attempt", "1")).len(), 1);

        let create = route("issues/create-comment");
        let found = schemas.check_request(create, &BTreeMap::new(), &json!({"text": "a"}));
        assert!(found[0].contains("\"body\" is a required"), "{found:?}");
        let found = schemas.check_reply(create, 201, Some(&json!({"id": null})));
        assert!(found.iter().any(|text| text.contains("/id")), "{found:?}");
        let found = schemas.check_delivery("workflow_job", "queued", &json!({}));
        assert!(found.iter().any(|text| text.contains("\"workflow_job\"")));
    }

    #[test]
    fn every_kind_of_delivery_fits_its_schema() {
        let github = FakeGitHub::new().checking_schemas();
        github.sign_webhooks("made up");
        github.install_app("acme");
        let repo = github.repository("acme/shop");
        for pull in [
            repo.open_pull_request("bump"),
            repo.open_fork_pull_request("stranger", "main"),
        ] {
            pull.push();
            let run = pull.start_run("CI");
            let job = run.job("build").start("vm-1");
            job.fail(&["Install"]);
            run.job("lint").skip();
            let deploy = run.job("deploy");
            deploy.await_approval();
            deploy.cancel();
            run.complete();
            run.rerun_job(&job).cancel();
            run.require_approval();
            let comment = pull.comment_as("runprint[bot]", "one");
            pull.edit_comment(comment, "two");
            pull.delete_comment(comment);
            pull.close();
            pull.reopen();
            pull.merge();
        }
        assert_eq!(github.violations(), [""; 0]);
        assert_eq!(github.take_deliveries().len(), 50);
    }
}
